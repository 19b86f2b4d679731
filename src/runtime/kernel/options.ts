import * as z from "zod/mini";
import { functionSchema, mailboxOptionsSchema } from "../../mailbox/mailbox.ts";
import { ROOT } from "../../mailbox/subject.ts";
import type { PolicyOptions } from "../../policy/layer.ts";
import type { PriceSource } from "../../pricing/price-call.ts";
import { priceTableSchema } from "../../pricing/price-table.ts";
import type { RecordOptions } from "../../record/recorder.ts";
import { isRecord } from "../../util/json.ts";
import { MAIL_BYTES, VALUE_BYTES } from "../../util/limits.ts";
import { nameSchema, personSchema } from "../../util/names.ts";
import { shapeOf, validate } from "../../util/validate.ts";
import { isDefinition } from "./parts/definition.ts";
import type { RegisteredAgents } from "./parts/registry.ts";
import type { ScopeBudget } from "./parts/scope-account.ts";
import type { LimiterOptions } from "./parts/types.ts";

export const howMany = z.lazy(() =>
  z.custom<number>(
    (value) => value === Infinity || (Number.isSafeInteger(value) && (value as number) > 0),
    "expected a whole number from 1 up",
  ),
);

export { nameSchema };

export const budgetOptionsSchema = z.lazy(() =>
  z.strictObject({
    tokens: z.optional(z.number().check(z.positive())),
    usd: z.optional(z.number().check(z.positive())),
    toolCalls: z.optional(z.int().check(z.nonnegative())),
    warnAt: z.optional(z.number().check(z.positive(), z.lte(1, "expected a fraction, such as 0.8"))),
    onLimit: z.optional(z.enum(["stop", "ask"])),
  }),
);

/** Only for a runtime with a store. */
export const scopeBudgetSchema = z.lazy(() =>
  z.strictObject({ usd: z.number().check(z.positive()), per: z.enum(["day", "month"]) }),
);

const MAX_TAGS = 32;

const tags = z.lazy(() =>
  z.pipe(
    // Counted first, since zod goes through all of a record however many of its values are wrong.
    z.custom<Record<string, string>>(
      (given) => !isRecord(given) || Object.keys(given).length <= MAX_TAGS,
      `expected at most ${MAX_TAGS} tags`,
    ),
    z
      .record(z.string(), z.string().check(z.maxLength(256)))
      .check(
        z.refine(
          (given) => Object.keys(given).every((name) => /^[^=\p{Cc}]{1,64}$/u.test(name)),
          'expected names of 1 to 64 characters, without "=" or control characters',
        ),
      ),
  ),
);

/** The policy checks its own options, where it compiles them. */
const policy = z.lazy(() => z.custom<PolicyOptions>());

/** A table is checked apart, since a union would not say which of its rates is wrong. */
const prices = z.lazy(() =>
  z.pipe(
    z.custom<PriceSource>(),
    z.transform((given) =>
      typeof given === "function" ? given : validate(priceTableSchema, given, "prices"),
    ),
  ),
);

export const onDivergeSchema = z.lazy(() => z.enum(["ask", "fail", "continue"]));

export const retrySchema = z.lazy(() => {
  const pause = z.optional(z.number().check(z.nonnegative()));
  return z.strictObject({ attempts: z.int().check(z.positive()), delayMs: pause, maxDelayMs: pause });
});

const agents = z.lazy(() =>
  z.custom<RegisteredAgents>(
    (given) =>
      Array.isArray(given)
        ? given.every(isDefinition)
        : isRecord(given) &&
          Object.values(given).every((each) => typeof each === "function" || isDefinition(each)),
    "expected a list of what defineAgent gives, or an object that maps each name to a function",
  ),
);

/** The object itself is kept, since runtimes without a store that are given the same one share a limiter. */
const limiter = z.lazy(() => {
  const shape = z.strictObject({
    concurrency: z.optional(howMany),
    perMinute: z.optional(howMany),
    tokensPerMinute: z.optional(howMany),
    perScope: z.optional(z.boolean()),
  });
  return z.custom<LimiterOptions>(
    (given) => shape.safeParse(given).success,
    "expected { concurrency, perMinute, tokensPerMinute }, each a whole number from 1 up, and perScope as true or false",
  );
});

export const runtimeOptionsSchema = z.lazy(() =>
  z.strictObject({
    ...shapeOf(mailboxOptionsSchema),
    concurrency: z._default(howMany, 64),
    maxDepth: z._default(howMany, 3),
    maxAgents: z._default(howMany, 1024),
    keptBytes: z.optional(howMany),
    graceMs: z._default(z.number().check(z.nonnegative()), 5000),
    budget: z.optional(budgetOptionsSchema),
    policy: z.optional(policy),
    prices: z.optional(prices),
    agents: z._default(agents, {}),
    limiters: z._default(z.record(z.string(), limiter), {}),
    onDiverge: z._default(onDivergeSchema, "ask"),
    record: z.optional(
      z.union(
        [
          z.boolean(),
          z.strictObject({ redact: z.optional(functionSchema<NonNullable<RecordOptions["redact"]>>()) }),
        ],
        "expected true, false, or { redact } with a function",
      ),
    ),
    streamText: z._default(z.boolean(), true),
    attended: z._default(z.boolean(), true),
    session: z._default(nameSchema, "default"),
    inbox: z._default(nameSchema, "default"),
    limits: z.prefault(
      z.strictObject({
        mailBytes: z._default(howMany, MAIL_BYTES),
        valueBytes: z._default(howMany, VALUE_BYTES),
        nesting: z._default(z.int().check(z.positive(), z.lte(1000)), 64),
        unreadMails: z._default(howMany, 1024),
      }),
      {},
    ),
  }),
);

export type Settings = z.output<typeof runtimeOptionsSchema> & {
  readonly scopeBudget?: ScopeBudget | undefined;
};

/** Compiled, because it checks every spawn that has options. */
export const spawnOptionsSchema = z.lazy(() => {
  const duration = z.number().check(z.positive());
  return z.compile(
    z.strictObject({
      id: z.optional(
        nameSchema.check(z.refine((id) => id !== ROOT, `"${ROOT}" is the host's id; choose another`)),
      ),
      type: z.optional(nameSchema),
      label: z.optional(z.string()),
      input: z.optional(z.unknown()),
      detached: z.optional(z.boolean()),
      deadlineMs: z.optional(duration),
      stallMs: z.optional(duration),
      retry: z.optional(retrySchema),
      budget: z.optional(budgetOptionsSchema),
      tags: z.optional(tags),
      policy: z.optional(policy),
      approver: z.optional(z.boolean()),
      inbox: z.optional(nameSchema),
      by: z.optional(personSchema),
    }),
  );
});

/** Two fifths of what the heap may grow to, which leaves room for what is live and for copies on their way to a store. */
export function defaultKeptBytes(): number {
  return Math.floor(process.getBuiltinModule("node:v8").getHeapStatistics().heap_size_limit * 0.4);
}
