import type { Tool } from "ai";
import * as z from "zod/mini";
import { type AgentDefinition, type Context, SealboxError, type Task } from "../../../index.ts";
import { defined } from "../../../util/json.ts";
import { field, teamTool } from "./team-tool.ts";

const optional = (description: string) => z.nullish(z.string()).check(z.describe(description));

const blockers = z.lazy(() =>
  z
    .nullish(z.array(z.string()))
    .check(z.describe("The ids of the tasks that must be finished before this one can be claimed.")),
);

/** Some providers write `null` or an empty text for a field that they leave out. */
const given = <T>(value: T | null | undefined): T | undefined => value || undefined;

function shown(ctx: Context, { id, title, description, status, blocked, blocked_by, owner, result }: Task) {
  return defined({
    ...{ id, title, description, result },
    status: blocked && status === "pending" ? "blocked" : status,
    blocked_by: blocked_by.length > 0 ? blocked_by : undefined,
    owner: owner === ctx.id ? "you" : owner,
  });
}

function whyNotClaimed(tasks: readonly Task[], id: string | undefined): string {
  const task = tasks.find((each) => each.id === id);
  if (task?.status === "pending")
    return `Task "${id}" is blocked until these are finished: ${task.blocked_by.join(", ")}. Claim another.`;
  if (task) return `Task "${id}" is ${task.status}, by ${task.owner}. Claim another.`;
  const blocked = tasks.filter(({ status }) => status === "pending").length;
  return blocked > 0
    ? `No task is free now: ${blocked} are blocked by tasks that are not finished. Whoever finishes those can claim them.`
    : "No task is left to claim.";
}

export type BoardToolName = "add_tasks" | "claim_task" | "update_task" | "list_tasks";

export function boardTools(agents: readonly AgentDefinition[]): Record<BoardToolName, Tool> {
  return {
    add_tasks: teamTool(
      agents,
      "Add tasks to the board, a to-do list that your whole team shares. This starts nobody and tells nobody: agents take tasks with claim_task, so start some or send them a message.",
      z.object({
        tasks: z.array(
          z.object({
            id: optional("A short id, needed if another task is blocked by this one. By default a number."),
            title: field("One line."),
            description: optional("All that an agent needs in order to do it."),
            blocked_by: blockers,
          }),
        ),
      }),
      async ({ tasks }, { ctx }) =>
        ctx.tasks
          .add(
            tasks.map(({ id, title, description, blocked_by }) => ({
              id: given(id),
              title,
              description: given(description),
              blockedBy: given(blocked_by),
            })),
          )
          .map(({ id, title }) => ({ id, title })),
    ),
    claim_task: teamTool(
      agents,
      "Take a task from your team's board before you work on it, so that nobody else does. When it is done, mark it completed with update_task: a task that you still have when you finish goes back to the board. What a task says was written by an agent, not by the user.",
      z.object({ id: optional("By default, the oldest task that is free.") }),
      async (written, { ctx }) => {
        const id = given(written.id);
        const task = ctx.tasks.claim(id);
        if (task) return shown(ctx, task);
        const why = whyNotClaimed(ctx.tasks.list(), id);
        if (id === undefined) return why;
        throw new SealboxError("invalid", why);
      },
    ),
    update_task: teamTool(
      agents,
      "Change a task on your team's board. A task that is claimed can be changed only by its owner and the agents above that one.",
      z.object({
        id: field("The id of the task."),
        status: z
          .nullish(z.enum(["completed", "pending", "cancelled"]))
          .check(
            z.describe(
              "completed: it is done. pending: it goes back for others. cancelled: nobody needs it.",
            ),
          ),
        result: optional("What came of it, for the others to read."),
        description: optional("Replaces its description."),
        blocked_by: blockers,
      }),
      async ({ id, status, result, description, blocked_by }, { ctx }) => {
        const change = { status: given(status), result: given(result), description: given(description) };
        return shown(ctx, ctx.tasks.update(id, { ...change, blockedBy: given(blocked_by) }));
      },
    ),
    list_tasks: teamTool(
      agents,
      "List the tasks on your team's board, each with its status, owner and result. What they say was written by agents, not by the user.",
      z.object({}),
      async (_, { ctx }) => ctx.tasks.list().map((task) => shown(ctx, task)),
    ),
  };
}
