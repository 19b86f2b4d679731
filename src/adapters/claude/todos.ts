import type { Context, TodoItem } from "../../index.ts";

interface Input {
  readonly todos?: readonly Omit<TodoItem, "id">[];
  readonly taskId?: string;
  readonly subject?: string;
  readonly status?: TodoItem["status"] | "deleted";
}

/** Follows both of Claude's kinds of to-do tool. An item stays on the card of the agent that created it. */
export class Todos {
  readonly #tasks = new Map<string, { readonly ctx: Context; item: TodoItem }>();

  /** Takes a call that succeeded, whose input Claude has therefore checked. */
  apply(ctx: Context, tool: string, input: unknown, output: unknown): void {
    if (tool === "TodoWrite") {
      const { todos = [] } = input as Input;
      ctx.todo(todos.map(({ content, status }, i) => ({ id: i + 1, content, status })));
    } else if (tool === "TaskCreate") {
      const { task } = output as { task?: { id: string; subject: string } };
      if (!task) return;
      this.#tasks.set(task.id, { ctx, item: { id: task.id, content: task.subject, status: "pending" } });
      this.#show(ctx);
    } else if (tool === "TaskUpdate") {
      const { taskId = "", subject, status } = input as Input;
      const task = this.#tasks.get(taskId);
      if (!task || (output as { success?: boolean }).success === false) return;
      if (status === "deleted") this.#tasks.delete(taskId);
      else
        task.item = { id: taskId, content: subject ?? task.item.content, status: status ?? task.item.status };
      this.#show(task.ctx);
    }
  }

  #show(ctx: Context): void {
    ctx.todo([...this.#tasks.values()].filter((task) => task.ctx === ctx).map(({ item }) => item));
  }
}
