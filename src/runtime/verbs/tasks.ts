import * as z from "zod/mini";
import { type LoggedTask, type TaskStatus, taskStatusSchema } from "../../mailbox/task-schema.ts";
import { requireText } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { validate } from "../../util/validate.ts";
import { findCycle, isFinished, type Task } from "../../views/board.ts";
import { ifFailed } from "../journal/entry.ts";
import { performNow } from "../journal/perform.ts";
import { topOf } from "../kernel/access.ts";
import type { Agent } from "../kernel/agent.ts";
import { report } from "./reports.ts";

export interface NewTask {
  /** Up to 100 characters. By default its number on the board. */
  readonly id?: string | undefined;
  /** Up to 500 characters. */
  readonly title: string;
  /** Up to 8,000 characters. */
  readonly description?: string | undefined;
  /** Ids of tasks on the board, or in the same call. */
  readonly blockedBy?: readonly string[] | undefined;
}

export interface TaskChange {
  /** `pending` gives the task back, and `in_progress` claims it. */
  readonly status?: TaskStatus | undefined;
  /** What came of it, in up to 8,000 characters. */
  readonly result?: string | undefined;
  readonly title?: string | undefined;
  readonly description?: string | undefined;
  /** Replaces the list. */
  readonly blockedBy?: readonly string[] | undefined;
}

/** The board that an agent shares with its whole tree: the agent that the host spawned, and all below it. */
export interface Tasks {
  /** Adds all of them or none. Throws `duplicate_id`, `not_found` for an unknown blocker, and `invalid` for a cycle. */
  add(tasks: readonly NewTask[]): Task[];
  /**
   * Makes this agent the owner of the task, or without `id` of the oldest that is free. Gives `undefined` if it is
   * blocked, finished or another's. The task goes back if the agent ends first.
   */
  claim(id?: string): Task | undefined;
  /** Only its owner and the agents above that one may change a claimed task: `forbidden`. */
  update(id: string, change: TaskChange): Task;
  /** Oldest first. */
  list(): Task[];
}

const MAX_UNFINISHED = 1000;

const idSchema = z.lazy(() => z.string().check(z.minLength(1), z.maxLength(100)));
const titleSchema = z.lazy(() => z.string().check(z.minLength(1), z.maxLength(500)));
const detailSchema = z.lazy(() => z.optional(z.string().check(z.maxLength(8000))));
const blockersSchema = z.lazy(() => z.optional(z.array(idSchema).check(z.maxLength(MAX_UNFINISHED))));

const newTasksSchema = z.lazy(() =>
  z
    .array(
      z.strictObject({
        id: z.optional(idSchema),
        title: titleSchema,
        description: detailSchema,
        blockedBy: blockersSchema,
      }),
    )
    .check(z.maxLength(MAX_UNFINISHED)),
);

const changeSchema = z.lazy(() =>
  z.strictObject({
    status: z.optional(taskStatusSchema),
    result: detailSchema,
    title: z.optional(titleSchema),
    description: detailSchema,
    blockedBy: blockersSchema,
  }),
);

function boardIdOf(agent: Agent): string {
  return topOf(agent).origin;
}

function tasksOf(agent: Agent): ReadonlyMap<string, Task> {
  return agent.session.folds.board.get(boardIdOf(agent))?.tasks ?? new Map();
}

function unknownTask(id: string): SealboxError {
  return new SealboxError(
    "not_found",
    `The board has no task "${clip(id, 100)}". List the tasks to see their ids.`,
  );
}

function find(agent: Agent, id: string): Task {
  const task = tasksOf(agent).get(id);
  if (!task) throw unknownTask(id);
  return task;
}

/** The caller's own copy, which it may change. */
function copyOf(task: Task): Task {
  return { ...task, blocked_by: [...task.blocked_by] };
}

/** Puts tasks on the board, new or changed, unless that would break one of its rules. */
function put(agent: Agent, changed: readonly LoggedTask[]): Task[] {
  const before = tasksOf(agent);
  const after = new Map<string, LoggedTask>([...before, ...changed.map((task) => [task.id, task] as const)]);
  for (const { id, blocked_by } of changed) {
    const unknown = blocked_by.find(
      (other) => !after.has(other) && !before.get(id)?.blocked_by.includes(other),
    );
    if (unknown !== undefined) throw unknownTask(unknown);
  }
  const cycle = findCycle(
    changed.map(({ id }) => id),
    (id) => after.get(id)?.blocked_by,
  );
  if (cycle)
    throw new SealboxError(
      "invalid",
      `These tasks would block each other for ever: ${clip(cycle.join(" waits for "), 500)}. Remove one of those blockers.`,
    );
  if ([...after.values()].filter((task) => !isFinished(task)).length > MAX_UNFINISHED)
    throw new SealboxError(
      "too_large",
      `A board holds at most ${MAX_UNFINISHED} unfinished tasks. Complete or cancel some first.`,
    );
  const board = boardIdOf(agent);
  return agent.session.atomically(() => {
    for (const task of changed) report(agent, { kind: "task_changed", agent_id: agent.id, board, task });
    return changed.map(({ id }) => copyOf(find(agent, id)));
  });
}

function add(agent: Agent, tasks: readonly NewTask[]): Task[] {
  const taken = new Set(tasksOf(agent).keys());
  for (const { id } of tasks) {
    if (id === undefined) continue;
    if (taken.has(id))
      throw new SealboxError("duplicate_id", `There is a task "${id}" already. Choose another id, or none.`);
    taken.add(id);
  }
  let number = agent.session.folds.board.get(boardIdOf(agent))?.added ?? 0;
  const numbered = (): string => {
    while (taken.has(String(number))) number++;
    return String(number);
  };
  return put(
    agent,
    tasks.map(({ id, title, description, blockedBy }) => {
      number++;
      const blocked_by = [...new Set(blockedBy)];
      return defined({ id: id ?? numbered(), title, description, status: "pending", blocked_by } as const);
    }),
  );
}

function requireRight(agent: Agent, { id, status, owner }: Task): void {
  if (status !== "in_progress") return;
  for (let above = agent.session.agents.get(owner ?? ""); above; above = above.parent)
    if (above.origin === agent.origin) return;
  throw new SealboxError(
    "forbidden",
    `Task "${id}" belongs to agent "${owner}". Only that agent, or one above it, may change it.`,
  );
}

function update(agent: Agent, id: string, change: TaskChange): Task {
  const task = find(agent, id);
  requireRight(agent, task);
  const { status = task.status, title = task.title, description = task.description } = change;
  const blocked_by = [...new Set(change.blockedBy ?? task.blocked_by)];
  const isClaim = status === "in_progress" && task.status !== status;
  const waitsFor = blocked_by.filter(
    (other) => !isFinished(tasksOf(agent).get(other) ?? { status: "completed" }),
  );
  if (waitsFor.length > 0 && (isClaim || (status === "completed" && task.status === "pending")))
    throw new SealboxError(
      "invalid",
      `Task "${id}" is blocked by ${clip(waitsFor.join(", "), 500)}. Finish those first, or take another task.`,
    );
  if (isClaim && task.status !== "pending")
    throw new SealboxError("invalid", `Task "${id}" is ${task.status}. To reopen it, set it to pending.`);
  const owner = status === "pending" ? undefined : (task.owner ?? agent.id);
  const result = change.result ?? task.result;
  return put(agent, [defined({ id, title, description, status, blocked_by, owner, result })])[0] as Task;
}

function claim(agent: Agent, id: string | undefined): Task | undefined {
  const isFree = ({ status, blocked }: Task): boolean => status === "pending" && !blocked;
  const task = id === undefined ? [...tasksOf(agent).values()].find(isFree) : find(agent, id);
  if (task?.status === "in_progress" && task.owner === agent.id) return copyOf(task);
  return task && isFree(task) ? update(agent, task.id, { status: "in_progress" }) : undefined;
}

export function tasksFor(agent: Agent): Tasks {
  const change = <T>(name: string, input: unknown, run: () => T): T =>
    performNow(agent, { kind: "tasks", name, input, again: ifFailed }, () => {
      if (agent.ended) throw agent.inactiveError;
      return run();
    });
  return {
    add(given) {
      const tasks = validate(newTasksSchema, given, "list of tasks").map(defined);
      return change("add", tasks, () => add(agent, tasks));
    },
    claim(id) {
      if (id !== undefined) requireText(id, "A task's id");
      return change("claim", id, () => claim(agent, id));
    },
    update(id, given) {
      requireText(id, "A task's id");
      const fields = defined(validate(changeSchema, given, "change of a task"));
      return change("update", [id, fields], () => update(agent, id, fields));
    },
    list: () =>
      performNow(agent, { kind: "tasks", name: "list" }, () => Array.from(tasksOf(agent).values(), copyOf)),
  };
}
