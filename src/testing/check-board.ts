import type { Message, MessageOf } from "../mailbox/schema.ts";
import { BoardFold, findCycle } from "../views/board.ts";

/** Checks each change of a task against the rules of the board. */
export class BoardChecker {
  readonly #fold = new BoardFold((id) => id);
  readonly #isAbove: (agentId: string, other: string) => boolean;

  constructor(isAbove: (agentId: string, other: string) => boolean) {
    this.#isAbove = isAbove;
  }

  check(message: Message): string | undefined {
    const problem = message.kind === "task_changed" ? this.#problemOf(message) : undefined;
    this.#fold.apply(message);
    return problem;
  }

  #problemOf({ agent_id, board, task }: MessageOf<"task_changed">): string | undefined {
    const { id, status, owner, blocked_by } = task;
    const tasks = this.#fold.get(board)?.tasks;
    const before = tasks?.get(id);
    if ((status === "pending") !== (owner === undefined))
      return `Task "${id}" is ${status} and has ${owner === undefined ? "no" : "an"} owner.`;
    if (findCycle([id], (other) => (other === id ? blocked_by : tasks?.get(other)?.blocked_by)))
      return `Task "${id}" is in a cycle of blockers.`;
    if (before?.status === "in_progress") {
      const holder = before.owner as string;
      const isTaken = owner !== undefined && owner !== holder;
      return isTaken || (agent_id !== holder && !this.#isAbove(agent_id, holder))
        ? `Agent "${agent_id}" changes task "${id}", which belongs to "${holder}".`
        : undefined;
    }
    if (status !== "in_progress" || !before) return undefined;
    if (owner !== agent_id) return `Agent "${agent_id}" claims task "${id}" for "${owner}".`;
    const isBlocked = blocked_by.some((other) => /pending|in_progress/.test(tasks?.get(other)?.status ?? ""));
    return before.status !== "pending" || isBlocked
      ? `Task "${id}" is claimed while it is ${isBlocked ? "blocked" : before.status}.`
      : undefined;
  }
}
