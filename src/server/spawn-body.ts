import * as z from "zod/mini";
import type { SpawnOptions } from "../client/types.ts";
import { budgetSchema } from "../mailbox/schema.ts";
import { SealboxError } from "../util/errors.ts";
import { shapeOf } from "../util/validate.ts";
import { fromCardBudget } from "../views/budget.ts";

const text = z.lazy(() => z.optional(z.string()));

export const budgetBody = z.lazy(() => z.strictObject(shapeOf(budgetSchema)));
export const spawnBody = z.lazy(() =>
  z.strictObject({
    name: z.string(),
    enqueue: z.optional(z.boolean()),
    priority: z.optional(z.number()),
    version: z.optional(z.int().check(z.positive())),
    aliases: z.optional(z.array(z.string())),
    id: text,
    type: text,
    label: text,
    inbox: text,
    // The runtime checks them.
    tags: z.optional(z.custom<SpawnOptions["tags"]>()),
    input: z.optional(z.unknown()),
    detached: z.optional(z.boolean()),
    deadline_ms: z.optional(z.number()),
    stall_ms: z.optional(z.number()),
    retry: z.optional(
      z.strictObject({
        attempts: z.number(),
        delay_ms: z.optional(z.number()),
        max_delay_ms: z.optional(z.number()),
      }),
    ),
    budget: z.optional(budgetBody),
    policy: z.optional(z.unknown()),
    approver: z.optional(z.unknown()),
  }),
);

export function spawnOptionsOf({
  deadline_ms,
  stall_ms,
  retry,
  budget,
  policy,
  approver,
  ...rest
}: Omit<z.output<typeof spawnBody>, "name" | "enqueue" | "version" | "aliases">): SpawnOptions {
  if (policy !== undefined || approver) {
    throw new SealboxError(
      "forbidden",
      "An agent spawned over HTTP has the runtime's policy, and is no approver. Set those in the host's code.",
    );
  }
  const limits = budget && fromCardBudget(budget);
  return {
    ...rest,
    deadlineMs: deadline_ms,
    stallMs: stall_ms,
    retry: retry && { attempts: retry.attempts, delayMs: retry.delay_ms, maxDelayMs: retry.max_delay_ms },
    budget: limits,
  };
}
