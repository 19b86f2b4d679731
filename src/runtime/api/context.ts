import type { AgentInbox, PermitSpec, RequestSpec } from "../../inbox/types.ts";
import type { Tags } from "../../mailbox/schema.ts";
import { reading, requireText } from "../../util/arguments.ts";
import { handled, SealboxError } from "../../util/errors.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { converse } from "../budgets/conversation.ts";
import { budgetStatus } from "../budgets/use.ts";
import { holdFor } from "../journal/frame.ts";
import type { Journal } from "../journal/journal.ts";
import { limit } from "../journal/limit.ts";
import { performNow } from "../journal/perform.ts";
import type { Agent } from "../kernel/agent.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import type { SpawnOptions } from "../kernel/types.ts";
import { permit } from "../verbs/approvals.ts";
import { attach, readAttachmentAs } from "../verbs/attachments.ts";
import { checkpoint } from "../verbs/checkpoint.ts";
import { waitFor } from "../verbs/events.ts";
import { map, race } from "../verbs/fan-out.ts";
import { interrupt } from "../verbs/interrupt.ts";
import { receive, takeMail } from "../verbs/mail.ts";
import { nestedAgent } from "../verbs/nested.ts";
import { outcomes } from "../verbs/outcomes.ts";
import { readyAs } from "../verbs/ready.ts";
import { beginModelCall } from "../verbs/record.ts";
import { emitCustom, progress, todo } from "../verbs/reports.ts";
import { notify, request } from "../verbs/requests.ts";
import { bodyReturned, bodyThrew } from "../verbs/run-body.ts";
import { EXTERNAL, type Spawnable, spawn } from "../verbs/spawn.ts";
import { count, operation, recall, sleep, step } from "../verbs/steps.ts";
import { type Tasks, tasksFor } from "../verbs/tasks.ts";
import { teamFor } from "../verbs/team.ts";
import { streamText } from "../verbs/text.ts";
import { externalTool, tool } from "../verbs/tools.ts";
import type { MapOptions } from "../verbs/types.ts";
import { recordUsage } from "../verbs/usage.ts";
import { Handle, handleFor } from "./handle.ts";
import { inboxOf } from "./inbox.ts";
import type { Context, External, ExternalAgent } from "./types.ts";

/**
 * Each method is a getter that binds on use. So a body may destructure its context, and an agent
 * pays nothing for the methods that it never calls.
 */
export class AgentContext implements Context {
  readonly id: string;
  readonly input: unknown;
  readonly #agent: Agent;

  constructor(agent: Agent) {
    this.id = agent.id;
    this.input = agent.body.input;
    this.#agent = agent;
  }

  get session(): string {
    return this.#agent.session.name;
  }

  get scope(): string {
    return this.#agent.session.persistence?.scope ?? "default";
  }

  get tags(): Tags {
    return this.#agent.tags ?? {};
  }

  get signal(): AbortSignal {
    return this.#agent.status.signal;
  }

  get restored(): unknown {
    return (this.#agent.journal as Journal | undefined)?.rounds.readRestored();
  }

  get version(): number {
    return this.#agent.body.version ?? 1;
  }

  get inbox(): AgentInbox {
    return inboxOf(this.#agent);
  }

  get tasks(): Tasks {
    return tasksFor(this.#agent);
  }

  get spawn(): Context["spawn"] {
    return (body: Spawnable, options?: SpawnOptions) =>
      new Handle<never>(this.#agent, spawn(this.#agent, body, options));
  }

  get map(): Context["map"] {
    return (inputs: Iterable<unknown>, body: Spawnable, options?: MapOptions) =>
      handled(map(this.#agent, inputs, body, options)) as never;
  }

  get race(): Context["race"] {
    const start = async (name: string | undefined, handles: unknown): Promise<unknown> => {
      const entrants = reading("The list of handles", () =>
        Array.isArray(handles) ? Array.from(handles, Handle.targetOf) : [],
      );
      if (entrants.length === 0)
        throw new SealboxError(
          "invalid",
          "ctx.race takes a list of one or more handles, with or without a name before that.",
        );
      return race(this.#agent, name, entrants);
    };
    return (first: unknown, second?: unknown) =>
      handled(second !== undefined ? start(first as string, second) : start(undefined, first)) as never;
  }

  get step(): Context["step"] {
    return (name, run, options) => {
      try {
        return handled(step(this.#agent, name, run, options)) as never;
      } catch (error) {
        return handled(Promise.reject(error));
      }
    };
  }

  get sleep(): Context["sleep"] {
    return (first: unknown, second?: unknown, third?: unknown) =>
      handled(
        typeof first === "string"
          ? sleep(this.#agent, first, second, third)
          : sleep(this.#agent, undefined, first, second),
      );
  }

  get agent(): Context["agent"] {
    return (id) => handleFor(this.#agent, id);
  }

  get progress(): Context["progress"] {
    return (status) => progress(this.#agent, status);
  }

  get text(): Context["text"] {
    return (delta, options) => streamText(this.#agent, delta, options);
  }

  get todo(): Context["todo"] {
    return (items) => todo(this.#agent, items);
  }

  get usage(): Context["usage"] {
    return (report) => void recordUsage(this.#agent, report);
  }

  get ready(): Context["ready"] {
    return (options) => handled(readyAs(this.#agent, options));
  }

  get budget(): Context["budget"] {
    return () => performNow(this.#agent, { kind: "budget" }, () => budgetStatus(this.#agent));
  }

  get emit(): Context["emit"] {
    return (name, data) => emitCustom(this.#agent, name, data);
  }

  get tool(): Context["tool"] {
    return (name, input, run, options) =>
      handled(tool(this.#agent, name, input, run as never, options)) as never;
  }

  get permit(): Context["permit"] {
    return (spec: PermitSpec) => handled(permit(this.#agent, spec)) as never;
  }

  get request(): Context["request"] {
    return (spec: RequestSpec) => handled(request(this.#agent, spec)) as never;
  }

  get notify(): Context["notify"] {
    return (title, body) => notify(this.#agent, title, body);
  }

  get outcomes(): Context["outcomes"] {
    return (options) => outcomes(this.#agent, options) as never;
  }

  get receive(): Context["receive"] {
    return (options) => receive(this.#agent, options);
  }

  get takeMail(): Context["takeMail"] {
    return (options) => takeMail(this.#agent, options);
  }

  get waitFor(): Context["waitFor"] {
    return (topic, options) => handled(waitFor(this.#agent, topic, options)) as never;
  }

  get interrupt(): Context["interrupt"] {
    return (reason: string, options?: WaitOptions) =>
      handled(interrupt(this.#agent, reason, options)) as never;
  }

  get attach(): Context["attach"] {
    return (name, data, options) => handled(attach(this.#agent, name, data, options));
  }

  get attachment(): Context["attachment"] {
    return (id) => handled(readAttachmentAs(this.#agent, id));
  }

  get checkpoint(): Context["checkpoint"] {
    return (data) => handled(checkpoint(this.#agent, data));
  }

  get external(): External {
    const agent = this.#agent;
    return {
      get team() {
        return teamFor(agent);
      },
      tool: (name, options) => externalTool(this.#agent, name, options),
      recording: this.#agent.session.recorder !== undefined,
      model: (spec) => beginModelCall(this.#agent, spec),
      usage: (report) => recordUsage(this.#agent, report, { isNew: true }),
      limit: (name, options) =>
        handled(limit(this.#agent, name, options).then(({ release }) => ({ release }))),
      operation: (name, run, options) => handled(operation(this.#agent, name, run, options)) as never,
      converse: () => converse(this.#agent),
      count: () => count(this.#agent),
      recall: (id) => handled(recall(this.#agent, id)),
      oldReplies: () => (this.#agent.journal as Journal | undefined)?.rounds.oldReplies,
      hold: (why) => {
        requireText(why, "The reason for a hold");
        holdFor(this.#agent, why);
      },
      agent: (options) => externalAgent(spawn(this.#agent, EXTERNAL, options)),
      nested: (key, options) => externalAgent(nestedAgent(this.#agent, key, options)),
    };
  }
}

function externalAgent(child: Agent): ExternalAgent {
  return {
    ctx: new AgentContext(child),
    complete: (value) => bodyReturned(child, value),
    fail: (error) => bodyThrew(child, error),
    cancel: (reason) => cancelAgent(child, reason),
  };
}
