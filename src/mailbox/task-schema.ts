import * as z from "zod/mini";

const text = z.lazy(() => z.string());

export const taskStatusSchema = z.lazy(() => z.enum(["pending", "in_progress", "completed", "cancelled"]));

export const taskSchema = z.lazy(() =>
  z.object({
    id: text,
    title: text,
    description: z.optional(text),
    status: taskStatusSchema,
    /** The tasks that must be completed or cancelled before this one can be claimed. */
    blocked_by: z.readonly(z.array(text)),
    /** The agent that works on it, or that finished it. */
    owner: z.optional(text),
    result: z.optional(text),
  }),
);

export type TaskStatus = z.infer<typeof taskStatusSchema>;

/** A task as the log has it. */
export type LoggedTask = Readonly<z.infer<typeof taskSchema>>;
