import * as z from "zod/mini";
import { signalSchema } from "../../mailbox/mailbox.ts";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { checkName } from "../../util/names.ts";
import { shapeOf, validate } from "../../util/validate.ts";
import { ready } from "../budgets/hold.ts";
import type { Call } from "../journal/call.ts";
import { afterDrain } from "../journal/drains.ts";
import type { CallEnd, Operation } from "../journal/entry.ts";
import { comparable, identityOf, ifFailed, inputFor } from "../journal/entry.ts";
import { frameOf } from "../journal/frame.ts";
import { journalOf } from "../journal/journal.ts";
import { limiterOf } from "../journal/limit.ts";
import { perform, runInside } from "../journal/perform.ts";
import { endingOf, Stored, storableResult, unwrap, withLargeValue } from "../journal/results.ts";
import { pauseUntil, runTries } from "../journal/retries.ts";
import { StoredEntries } from "../journal/storage.ts";
import type { Agent } from "../kernel/agent.ts";
import { nameSchema, retrySchema } from "../kernel/options.ts";
import { recordedToolEnd } from "./record.ts";
import { report } from "./reports.ts";
import type { OperationOptions, StepOptions } from "./types.ts";

const stepOptionsSchema = z.lazy(() =>
  z.strictObject({
    input: z.optional(z.unknown()),
    retry: z.optional(retrySchema),
    limiter: z.optional(z.string()),
  }),
);

const operationOptionsSchema = z.lazy(() =>
  z.strictObject({
    ...shapeOf(stepOptionsSchema),
    id: z.optional(nameSchema),
    variant: z.optional(z.string()),
    billed: z.optional(z.boolean()),
    internal: z.optional(z.boolean()),
    signal: z.optional(signalSchema),
  }),
);

const sleepOptionsSchema = z.lazy(() => z.strictObject({ signal: z.optional(signalSchema) }));

type Run = (signal: AbortSignal) => unknown;

/** Sends the message that says how a step or a race ended. */
export function reportStep(agent: Agent, name: string, ending: CallEnd, startedAt?: number): void {
  const ok = "value" in ending;
  const recorded =
    agent.session.recorder && recordedToolEnd(agent, name, ok ? { result: ending.value } : ending, "step");
  const duration_ms =
    startedAt === undefined ? undefined : Math.max(0, agent.session.clock.now() - startedAt);
  report(
    agent,
    defined({ kind: "step_completed", agent_id: agent.id, step_id: name, ok, duration_ms, ...recorded }),
  );
}

/** Performs a function that is safe to repeat. `onEnd` hears how its last try ended. */
function performFunction(
  agent: Agent,
  op: Operation,
  run: Run,
  options: OperationOptions,
  onEnd?: (ending: CallEnd, startedAt: number) => void,
): Promise<unknown> {
  if (options.limiter !== undefined) limiterOf(agent, options.limiter);
  if (!agent.active) throw agent.inactiveError;
  const tryOnce = async (
    call: Call | undefined,
    willRetry: (error: unknown) => boolean,
  ): Promise<unknown> => {
    if (!agent.active) throw agent.inactiveError;
    const startedAt = agent.session.clock.now();
    let returned = false;
    try {
      const value = await runInside(agent, call, true, () => run(agent.status.signal));
      returned = true;
      const kept = call?.journal.storage instanceof StoredEntries;
      const given = kept
        ? new Stored(value, storableResult(agent, value, `The result of "${op.name}"`))
        : value;
      onEnd?.({ value }, startedAt);
      return given;
    } catch (error) {
      if (returned || !willRetry(error)) onEnd?.({ error }, startedAt);
      throw error;
    }
  };
  const tries = (call: Call | undefined): Promise<unknown> =>
    runTries(agent, call, options, (willRetry) => tryOnce(call, willRetry));
  return perform(agent, op, (call) =>
    options.billed ? ready(agent, { signal: options.signal }).then(() => tries(call)) : tries(call),
  );
}

function requireFunction(run: unknown, method: string): void {
  if (typeof run !== "function")
    throw new SealboxError("invalid", `${method} takes a name, the function to run, and then the options.`);
}

/** Throws for a wrong argument. It is no async function, which would add three promises to each step. */
export function step(agent: Agent, name: string, run: Run, given?: StepOptions): Promise<unknown> {
  requireFunction(run, "ctx.step");
  checkName(name, "name of a step");
  const options: StepOptions = given === undefined ? {} : validate(stepOptionsSchema, given, "step options");
  const input = inputFor(agent, options.input);
  const op = {
    kind: "step",
    name,
    input,
    closure: input === undefined ? run : undefined,
    durable: true,
    again: ifFailed,
  };
  return performFunction(agent, op, run, options, (ending, startedAt) =>
    reportStep(agent, name, ending, startedAt),
  );
}

/** `ctx.external.operation`. */
export async function operation(
  agent: Agent,
  name: string,
  run: Run,
  given?: OperationOptions,
): Promise<unknown> {
  requireFunction(run, "ctx.external.operation");
  checkName(name, "name of an operation");
  const { id, input, variant, ...options } = validate(
    operationOptionsSchema,
    given ?? {},
    "operation options",
  );
  const shared = id !== undefined;
  const compared = comparable(input, agent.session.limits);
  const op = {
    kind: "operation",
    name,
    id,
    shared,
    input: compared,
    variant,
    signal: options.signal,
    durable: !options.internal,
    again: ifFailed,
  };
  // The journal has this operation under another variant. A parallel one may have that very variant, and should find it first.
  if (variant !== undefined && frameOf(agent)?.replay?.isReworded(op, identityOf(agent, op)))
    await new Promise<void>(afterDrain);
  return performFunction(agent, op, run, options);
}

/** `ctx.external.count`. */
export function count(agent: Agent): number {
  const frame = frameOf(agent);
  const next = (frame?.journal ?? journalOf(agent)).rounds.nextCount();
  frame?.call?.note({ count: next });
  return next;
}

/** `ctx.external.recall`. */
export async function recall(agent: Agent, id: string): Promise<unknown> {
  checkName(id, "id of an operation");
  const op = { kind: "operation", name: id, id };
  const { call, reading, ending } = journalOf(agent).shared.get(identityOf(agent, op));
  if (ending) return ending;
  await reading;
  const { result } = call.entry;
  return (
    result && unwrap(endingOf(op, result.row === undefined ? result : await withLargeValue(call, result)))
  );
}

export async function sleep(
  agent: Agent,
  name: string | undefined,
  until: unknown,
  given: unknown = {},
): Promise<void> {
  const { signal } = validate(sleepOptionsSchema, given, "sleep options");
  if (name !== undefined) checkName(name, "name of a sleep");
  const wanted =
    typeof until === "number"
      ? until >= 0 && agent.session.clock.now() + until
      : reading("The milliseconds or Date of a sleep", () => until instanceof Date && until.getTime());
  if (!Number.isFinite(wanted))
    throw new SealboxError(
      "invalid",
      "ctx.sleep takes milliseconds from 0 up or a valid Date, with or without a name before that.",
    );
  await perform(agent, { kind: "sleep", name, signal, length: Number(until) }, (call) => {
    const { due = wanted as number } = call?.entry ?? {};
    if (call && call.entry.due === undefined) call.save({ due });
    return pauseUntil(agent, due, true, { signal, resumed: call?.resumed });
  });
}
