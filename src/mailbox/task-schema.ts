import * as z from "zod/mini";
import type { Describes } from "./describes.ts";

const text = z.lazy(() => z.string());

export const taskStatusSchema = z.lazy(() => z.enum(["pending", "in_progress", "completed", "cancelled"]));

export const taskSchema = z.lazy(() =>
  z.object({
    id: text,
    title: text,
    description: z.optional(text),
    status: taskStatusSchema,
    blocked_by: z.readonly(z.array(text)),
    owner: z.optional(text),
    result: z.optional(text),
  }),
);

export type TaskStatus = "pending" | "in_progress" | "completed" | "cancelled";

/** A task as the log has it. */
export interface LoggedTask {
  readonly id: string;
  readonly title: string;
  readonly description?: string | undefined;
  readonly status: TaskStatus;
  /** The tasks that must be completed or cancelled before this one can be claimed. */
  readonly blocked_by: readonly string[];
  /** The agent that works on it, or that finished it. */
  readonly owner?: string | undefined;
  readonly result?: string | undefined;
}

true satisfies Describes<typeof taskSchema, LoggedTask>;
