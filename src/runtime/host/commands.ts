import { answerAs, dismissAs, revoke } from "../../inbox/answering.ts";
import { lateAnswer, refusal } from "../../inbox/refusals.ts";
import type { AnswerResult } from "../../inbox/types.ts";
import type { SendOptions } from "../../mailbox/attachment-schema.ts";
import type { PostOptions } from "../../mailbox/posted-event.ts";
import { SealboxError } from "../../util/errors.ts";
import { isRecord } from "../../util/json.ts";
import { restoreValue } from "../../util/stored-value.ts";
import type { WaitOptions } from "../../util/wait.ts";
import type { Person } from "../../views/terms.ts";
import { Handle } from "../api/handle.ts";
import { setBudget } from "../budgets/change.ts";
import { openNotice } from "../journal/asking.ts";
import { outsideJournal } from "../journal/frame.ts";
import { checkMayControl, checkMayWait } from "../kernel/access.ts";
import { Agent } from "../kernel/agent.ts";
import { checkCycle } from "../kernel/deadlock.ts";
import type { Registry } from "../kernel/parts/registry.ts";
import type { Budget } from "../kernel/parts/types.ts";
import type { Session } from "../kernel/session.ts";
import type { EnqueueOptions, SpawnOptions } from "../kernel/types.ts";
import { hasAttachments, referenceProblem } from "../verbs/attachments.ts";
import { latestTry } from "../verbs/children.ts";
import { post } from "../verbs/events.ts";
import { idForKey } from "../verbs/keys.ts";
import { checkMailText } from "../verbs/mail.ts";
import { resumeSubtree } from "../verbs/resume.ts";
import { checkParent } from "../verbs/spawn.ts";
import type { AgentRecord } from "./agent-record.ts";
import { enqueue, type Identity, readEnqueued, resumeByWorker, spawnByName } from "./enqueue.ts";
import { readRecord, retry } from "./retry.ts";

export interface Actor {
  readonly agent: string;
  /** By default, the session that the command goes to. */
  readonly session?: string | undefined;
}

/** What a client asks of a session's owner. It is JSON, and part of the stored format while it waits. */
export type Command = { readonly as?: Actor | undefined } & (
  | (Person & { readonly op: "answer"; readonly id: string; readonly answer: unknown })
  | (Person & { readonly op: "dismiss"; readonly id: string })
  | { readonly op: "revoke"; readonly id: string }
  /** Only the command line sets `file`, and only an owner that it started loads one. */
  | (Identity & {
      readonly op: "spawn";
      readonly name: string;
      readonly options?: SpawnOptions | undefined;
      readonly encoded_input?: string | undefined;
      readonly file?: string;
    })
  | (Identity & {
      readonly op: "enqueue";
      readonly name: string;
      readonly options?: EnqueueOptions | undefined;
      /** Who put the schedule that this is a run of. Like `options.by`, they may not allow its calls. */
      readonly put_by?: string | undefined;
      readonly encoded_input?: string | undefined;
    })
  | { readonly op: "retry"; readonly agent: string; readonly budget?: Budget | undefined }
  | {
      readonly op: "send";
      readonly agent: string;
      readonly text: string;
      readonly asks?: boolean;
      readonly key?: string | undefined;
      readonly attachments?: SendOptions["attachments"];
      readonly replaces?: string | undefined;
      readonly tools?: SendOptions["tools"];
      readonly by?: string | undefined;
    }
  | (PostOptions & { readonly op: "post"; readonly topic: string; readonly data?: unknown })
  | { readonly op: "cancel_mail"; readonly agent: string; readonly mail: string }
  | { readonly op: "cancel"; readonly agent: string; readonly reason?: string | undefined }
  | {
      readonly op: "budget";
      readonly agent: string;
      readonly budget: Budget;
      readonly by?: string | undefined;
    }
  | {
      readonly op: "resume";
      readonly agent: string;
      readonly input?: unknown;
      readonly by?: string | undefined;
    }
  /** An agent's wait from outside its body, which frees its slot and can be part of a cycle. */
  | {
      readonly op: "wait";
      readonly agent: string;
      readonly mail?: string | undefined;
      readonly timeout_ms?: number | undefined;
    }
  /** A notification from the host, unless one with this title is pending. */
  | { readonly op: "notify"; readonly title: string; readonly body: string }
  | { readonly op: "close"; readonly reason: string }
);

/** How an owner differs from a plain runtime. */
export interface Owner {
  /** It has none of the agents' code, and is there only to apply commands. */
  readonly temporary?: boolean;
  /** Registers an agent of a file, and gives the name that it now has. */
  readonly load?: ((file: string, name: string, registry: Registry) => Promise<string>) | undefined;
  close(reason: string): Promise<void>;
}

export function agentOf(session: Session, id: string): Agent {
  const agent = session.agents.get(id);
  if (agent) return agent;
  throw new SealboxError(
    "not_found",
    `Session "${session.name}" has no agent "${id}". Look at its tree for the ids.`,
  );
}

export function actorOf(session: Session, as: Actor | undefined): Agent {
  if (!as) return session.host;
  if ((as.session ?? session.name) === session.name) return agentOf(session, as.agent);
  // An agent of another session has the rights of one in another tree.
  const { host } = session;
  return new Agent(session, `${as.session}/${as.agent}`, host, host.layer, {}, { external: true });
}

/** An input that JSON cannot hold comes beside the options. */
function optionsOf({
  options,
  encoded_input: encoded,
}: Extract<Command, { op: "spawn" | "enqueue" }>): SpawnOptions | undefined {
  return encoded === undefined ? options : { ...options, input: restoreValue({ encoded }) };
}

/** `stored` is what `readEnqueued` gave. */
export function applyEnqueue(
  actor: Agent,
  command: Extract<Command, { op: "enqueue" }>,
  stored: AgentRecord | undefined,
): string {
  const id = enqueue(actor, command.name, optionsOf(command), command, stored);
  if (command.put_by === undefined) return id;
  const agent = agentOf(actor.session, id);
  agent.addStarter(command.put_by);
  actor.session.persistence?.saveAgent(agent);
  return id;
}

function needsOwner(session: Session, owner: Owner, what: string): void {
  if (!owner.temporary) return;
  throw new SealboxError(
    "no_owner",
    `No process is running session "${session.name}", so nobody can ${what}. Open it with openRuntime first, or enqueue agents for a worker.`,
  );
}

/** A rule for a schedule that is gone would stay listed, and hold for no run. */
async function scheduleProblem(
  { requestManager, persistence }: Session,
  answer: unknown,
): Promise<Error | undefined> {
  const { schedule } = requestManager;
  if (!schedule || !persistence || !isRecord(answer) || answer.remember !== "schedule") return undefined;
  const [found] = await persistence.store.schedules.find(persistence.scope, {
    name: schedule.name,
    limit: 1,
  });
  if (isRecord(found?.data) && found.data.id === schedule.id) return undefined;
  return new SealboxError("invalid", `Schedule "${schedule.name}" has been deleted. Allow the call once.`);
}

/** The id of the mail or event that an earlier command with the same key left, if there was one. */
async function earlierWithKey(session: Session, command: Command): Promise<string | undefined> {
  if ((command.op !== "post" && command.op !== "send") || command.key === undefined) return undefined;
  const { persistence, agents } = session;
  if (command.op === "post") {
    const id = idForKey(session, "event", command.topic, command.key);
    return (await persistence?.hasEvent(id)) ? id : undefined;
  }
  const id = idForKey(session, "mail", command.agent, command.key);
  return agents.get(command.agent)?.mail.hasHad(id) || (await persistence?.loadMail(id)) ? id : undefined;
}

/**
 * Does what a command needs to await, and returns the step that applies it. That step changes the
 * session at once, so its effects and its result fall into the same commit.
 */
export async function prepareCommand(
  session: Session,
  owner: Owner,
  command: Command,
): Promise<() => unknown> {
  const name =
    command.op === "spawn" && command.file && owner.load
      ? await owner.load(command.file, command.name, session.registry)
      : undefined;
  const forgotten =
    (command.op === "answer" || command.op === "dismiss") && !session.requests.view.get(command.id);
  const stored = forgotten ? await session.findRequest(command.id) : undefined;
  const failed = command.op === "retry" ? latestTry(agentOf(session, command.agent)) : undefined;
  const record = failed && (await readRecord(failed));
  const enqueued = command.op === "enqueue" ? await readEnqueued(session, command.options?.id) : undefined;
  const repeated = "key" in command && command.key !== undefined && (await earlierWithKey(session, command));
  const carrier = command.op === "answer" ? command.answer : command;
  const problem =
    (hasAttachments(carrier) && (await referenceProblem(session, carrier.attachments))) ||
    (command.op === "answer" &&
      session.requestManager.schedule &&
      (await scheduleProblem(session, command.answer)));
  const apply = (actor: Agent): unknown => {
    const settle = (id: string, act: () => AnswerResult): AnswerResult =>
      stored ? lateAnswer(id, stored) : act();
    switch (command.op) {
      case "answer":
        return settle(command.id, () =>
          answerAs(session.requestManager, actor, command.id, command.answer, command),
        );
      case "dismiss":
        return settle(command.id, () => dismissAs(session.requestManager, actor, command.id, command));
      case "revoke":
        return revoke(session.requestManager, command.id);
      case "spawn":
        if (session.principal(actor.id) !== actor) {
          throw new SealboxError("forbidden", `Agent "${actor.id}" can spawn only in its own session.`);
        }
        checkParent(actor);
        needsOwner(session, owner, "run a new agent");
        if (command.name === "" && name === undefined) {
          throw new SealboxError(
            "invalid",
            `The owner of session "${session.name}" loads no files. Name one of its registered agents with --agent.`,
          );
        }
        return spawnByName(actor, name ?? command.name, optionsOf(command), command);
      case "enqueue":
        return applyEnqueue(actor, command, enqueued);
      case "retry":
        return retry(actor, agentOf(session, command.agent), failed as Agent, record, command.budget);
      case "post":
        return repeated || post(actor, command.topic, command.data, command);
      case "send": {
        if (repeated) return repeated;
        const target = agentOf(session, command.agent);
        // An ask of an agent that has ended sends nothing, and the client reads the outcome.
        if (command.asks && target.ended) return checkMailText(target, command.text);
        if (command.asks) checkCycle(actor, target, "reply");
        return new Handle(actor, target).send(command.text, {
          attachments: command.attachments,
          key: command.key,
          replaces: command.replaces,
          tools: command.tools,
          by: command.by,
        });
      }
      case "cancel_mail":
        return new Handle(actor, agentOf(session, command.agent)).cancelMail(command.mail);
      case "cancel":
        return new Handle(actor, agentOf(session, command.agent)).cancel(command.reason);
      case "budget": {
        const target = session.principal(command.agent) ?? agentOf(session, command.agent);
        return setBudget(actor, target, command.budget, command.by);
      }
      case "resume": {
        const target = agentOf(session, command.agent);
        checkMayControl(actor, target, "resume");
        if (target.status.state.tag === "parked") {
          if (command.by && command.input !== undefined) target.addStarter(command.by);
          if (resumeByWorker(target, command.input, owner.temporary === true)) return true;
          needsOwner(session, owner, "resume its agents");
        }
        return resumeSubtree(target, { input: command.input });
      }
      case "wait":
        return command.mail === undefined ? checkMayWait(actor, agentOf(session, command.agent)) : undefined;
      case "notify": {
        const isPending = [...session.requests.pending.values()].some(({ title }) => title === command.title);
        return isPending ? undefined : openNotice(session.host, command.title, command.body);
      }
      case "close":
        return void owner.close(command.reason).catch(session.report);
      default:
        throw new SealboxError(
          "invalid",
          "The session's owner does not know this command. Upgrade its sealbox.",
        );
    }
  };
  return () => {
    if (problem && command.op === "answer") return refusal("invalid", problem.message);
    if (problem) throw problem;
    const actor = actorOf(session, command.as);
    return outsideJournal(actor, () => apply(actor));
  };
}

/** Keeps a client's wait open inside the session, so that it frees the actor's slot and counts toward deadlocks. */
export function holdWait(
  session: Session,
  command: Extract<Command, { op: "wait" }>,
  options: WaitOptions,
): Promise<unknown> {
  const actor = actorOf(session, command.as);
  const handle = new Handle(actor, agentOf(session, command.agent));
  return outsideJournal<Promise<unknown>>(actor, () =>
    command.mail === undefined ? handle.wait(options) : handle.waitReply(command.mail, options),
  );
}
