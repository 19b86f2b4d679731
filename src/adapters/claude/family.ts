import type { SDKTaskNotificationMessage, SDKTaskStartedMessage } from "@anthropic-ai/claude-agent-sdk";
import { type Context, type ExternalAgent, SealboxError } from "../../index.ts";

interface Member {
  /** For a sub-agent that a limit kept out of the tree, its parent's. */
  readonly ctx: Context;
  agent?: ExternalAgent | undefined;
  /** Set once it must do no more. Resolves when Claude has been told. */
  stopped?: Promise<unknown>;
}

/** Mirrors Claude's sub-agents as a tree of agents. */
export class Family {
  readonly #top: Context;
  readonly #members = new Map<string, Member>();
  readonly #stopTask: (id: string) => Promise<unknown>;

  constructor(top: Context, stopTask: (id: string) => Promise<unknown>) {
    this.#top = top;
    this.#stopTask = stopTask;
  }

  /** Work of an agent that Claude never announced is the top agent's. */
  contextOf(id: string | undefined): Context {
    return this.#members.get(id ?? "")?.ctx ?? this.#top;
  }

  stopped(id: string | undefined): Promise<unknown> | undefined {
    return this.#members.get(id ?? "")?.stopped;
  }

  start(task: SDKTaskStartedMessage): void {
    const { task_id, task_type, subagent_type, description, parent_task_id } = task;
    // Shell commands in the background are tasks too.
    if (!(subagent_type || task_type === "local_agent") || this.#members.get(task_id)?.agent) return;
    const parent = this.contextOf(parent_task_id);
    let agent: ExternalAgent | undefined;
    try {
      agent = parent.external.agent({ type: subagent_type, label: description });
    } catch (error) {
      parent.progress(`A sub-agent was refused. ${(error as Error).message}`);
    }
    const member: Member = { ctx: agent?.ctx ?? parent, agent };
    this.#members.set(task_id, member);
    const stop = (): void => {
      member.stopped = this.#stopTask(task_id);
    };
    if (!agent || agent.ctx.signal.aborted) stop();
    else agent.ctx.signal.addEventListener("abort", () => member.agent && stop(), { once: true });
  }

  end({ task_id, status, summary }: SDKTaskNotificationMessage): void {
    const member = this.#members.get(task_id);
    if (!member) return;
    const { agent } = member;
    member.agent = undefined;
    if (status === "completed") agent?.complete(summary);
    else if (status === "stopped") agent?.cancel("Claude stopped it.");
    else agent?.fail(new SealboxError("agent_failed", `Claude's sub-agent failed: ${summary}`));
  }
}
