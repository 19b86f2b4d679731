import type { Message, MessageOf } from "../mailbox/schema.ts";
import type { LoggedTask } from "../mailbox/task-schema.ts";
import { Listeners, type View } from "./listeners.ts";

export interface Task extends LoggedTask {
  /** One of `blocked_by` is not finished. */
  readonly blocked: boolean;
  /** The agent that ended while it had this task, which is pending again. */
  readonly returned_by?: string | undefined;
}

/** The tasks of one tree. */
export interface Board {
  /** The id of the agent at the top of the tree. A retry of that agent keeps the board and its id. */
  readonly id: string;
  /** That agent, or its latest retry. */
  readonly agent_id: string;
  /** How many tasks were ever added. */
  readonly added: number;
  /** Oldest first. Of the finished ones, the last 1,000 to be added. */
  readonly tasks: readonly Task[];
}

export interface BoardSnapshot {
  readonly boards: readonly Board[];
}

export interface BoardView extends View<BoardSnapshot> {
  /** The tasks of the tree that this agent is in, oldest first. */
  tasks(agentId: string): readonly Task[];
}

const KEPT_FINISHED = 1000;
const NO_TASKS: readonly Task[] = [];

export function isFinished({ status }: Pick<LoggedTask, "status">): boolean {
  return status === "completed" || status === "cancelled";
}

/** The tasks along a cycle of blockers, with the first repeated at the end, if one can be reached from these. */
export function findCycle(
  ids: Iterable<string>,
  blockersOf: (id: string) => readonly string[] | undefined,
): string[] | undefined {
  const [path, cleared] = [new Set<string>(), new Set<string>()];
  const visit = (id: string): string[] | undefined => {
    if (cleared.has(id)) return undefined;
    if (path.has(id)) return [...path, id].slice([...path].indexOf(id));
    path.add(id);
    for (const blocker of blockersOf(id) ?? []) {
      const cycle = visit(blocker);
      if (cycle) return cycle;
    }
    path.delete(id);
    cleared.add(id);
    return undefined;
  };
  for (const id of ids) {
    const cycle = visit(id);
    if (cycle) return cycle;
  }
  return undefined;
}

interface BoardState {
  readonly id: string;
  agentId: string;
  added: number;
  readonly tasks: Map<string, Task>;
  built?: Board | undefined;
}

/**
 * When an agent ends, its unfinished tasks become pending again. A retry of that agent gets back those that nobody has
 * claimed since. Both follow from the agent's own messages, with no `task_changed`, so no way of ending can leave them out.
 */
export class BoardFold {
  readonly listeners = new Listeners();
  readonly #boards = new Map<string, BoardState>();
  /** By the agent at the top, and by each agent that has claimed a task. */
  readonly #byAgent = new Map<string, BoardState>();
  readonly #topOf: (agentId: string) => string;
  #snapshot: BoardSnapshot | undefined;

  readonly view: BoardView = {
    subscribe: this.listeners.subscribe,
    tasks: (agentId) => {
      const board = this.#byAgent.get(this.#topOf(agentId));
      return board ? this.#build(board).tasks : NO_TASKS;
    },
    snapshot: () => {
      this.#snapshot ??= { boards: Array.from(this.#boards.values(), (board) => this.#build(board)) };
      return this.#snapshot;
    },
  };

  constructor(topOf: (agentId: string) => string) {
    this.#topOf = topOf;
  }

  get size(): number {
    let size = 0;
    for (const { tasks } of this.#boards.values()) size += tasks.size;
    return size;
  }

  get(id: string): { readonly added: number; readonly tasks: ReadonlyMap<string, Task> } | undefined {
    return this.#boards.get(id);
  }

  restore({ boards }: BoardSnapshot): void {
    for (const { id, agent_id, added, tasks } of boards) {
      const board = this.#open(id, agent_id);
      board.added = added;
      for (const task of tasks) this.#put(board, task);
    }
  }

  apply(message: Message): void {
    if (message.kind === "task_changed") this.#change(message);
    else if (this.#boards.size === 0) return;
    else if (message.kind === "child_spawned" && message.retry_of !== undefined)
      this.#handOver(message.retry_of, message.child_id);
    else if (message.kind === "completed" || message.kind === "failed" || message.kind === "cancelled")
      this.#giveBack(message.agent_id);
  }

  /** The tree has dropped this agent's card, and a board goes with the agent at its top. */
  drop(agentId: string): void {
    const board = this.#byAgent.get(agentId);
    this.#byAgent.delete(agentId);
    if (board?.agentId !== agentId) return;
    this.#boards.delete(board.id);
    this.#touch(board);
  }

  #open(id: string, agentId: string): BoardState {
    const board = { id, agentId, added: 0, tasks: new Map() };
    this.#boards.set(id, board);
    this.#byAgent.set(id, board).set(agentId, board);
    return board;
  }

  #change({ board: id, agent_id, task }: MessageOf<"task_changed">): void {
    const board = this.#boards.get(id) ?? this.#open(id, this.#topOf(agent_id));
    const before = board.tasks.get(task.id);
    const isBlocked = ({ blocked_by }: LoggedTask): boolean =>
      blocked_by.some((blocker) => board.tasks.has(blocker) && !isFinished(board.tasks.get(blocker) as Task));
    if (!before) board.added++;
    this.#put(board, { ...task, blocked: isBlocked(task) });
    if (before && isFinished(before) === isFinished(task)) return;
    const finished: string[] = [];
    for (const other of board.tasks.values()) {
      if (isFinished(other)) finished.push(other.id);
      if (other.blocked_by.includes(task.id)) this.#put(board, { ...other, blocked: isBlocked(other) });
    }
    for (const old of finished.filter((other) => other !== task.id).slice(0, 1 - KEPT_FINISHED))
      board.tasks.delete(old);
  }

  #giveBack(agentId: string): void {
    const board = this.#byAgent.get(agentId);
    if (!board) return;
    for (const { owner, ...task } of board.tasks.values()) {
      if (owner === agentId && task.status === "in_progress")
        this.#put(board, { ...task, status: "pending", returned_by: agentId });
    }
  }

  #handOver(from: string, to: string): void {
    const board = this.#byAgent.get(from);
    if (!board) return;
    this.#byAgent.set(to, board);
    if (board.agentId === from) board.agentId = to;
    this.#touch(board);
    for (const { returned_by, ...task } of board.tasks.values())
      if (returned_by === from) this.#put(board, { ...task, status: "in_progress", owner: to });
  }

  #put(board: BoardState, task: Task): void {
    const agentId = task.status === "in_progress" ? task.owner : task.returned_by;
    if (agentId !== undefined) this.#byAgent.set(agentId, board);
    board.tasks.set(task.id, task);
    this.#touch(board);
  }

  #touch(board: BoardState): void {
    board.built = this.#snapshot = undefined;
    this.listeners.changed = true;
  }

  #build(board: BoardState): Board {
    const { id, agentId, added, tasks } = board;
    board.built ??= { id, agent_id: agentId, added, tasks: [...tasks.values()] };
    return board.built;
  }
}
