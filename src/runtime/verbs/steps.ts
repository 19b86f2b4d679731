import * as z from "zod/mini";
import { signalSchema } from "../../mailbox/mailbox.ts";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { validate } from "../../util/validate.ts";
import type { WaitOptions } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import { nameSchema, retrySchema } from "../kernel/options.ts";
import { callInOrder } from "../kernel/ordering.ts";
import type { CachedCall } from "../kernel/parts/call-cache.ts";
import { comparable, replayResult, returnedResult, saveCall, thrownResult } from "./calls.ts";
import { limiterOf } from "./limit.ts";
import { recordedToolEnd } from "./record.ts";
import { mustRecall, reachCall, recall } from "./replay.ts";
import { report } from "./reports.ts";
import { pauseUntil, runTries } from "./retries.ts";
import type { StepOptions } from "./types.ts";

const stepOptionsSchema = z.lazy(() =>
  z.strictObject({
    input: z.optional(z.unknown()),
    retry: z.optional(retrySchema),
    limiter: z.optional(z.string()),
  }),
);

const sleepOptionsSchema = z.lazy(() => z.strictObject({ signal: z.optional(signalSchema) }));

/**
 * Runs `run` unless the agent's record has the result of this step, sleep or race. An id serves once in a run of
 * the body: a loop that gave each round the same one would get the first round's result in all of them.
 */
export function once(
  agent: Agent,
  kind: "step" | "sleep" | "race",
  id: string,
  input: unknown,
  run: (call: CachedCall) => Promise<unknown>,
): Promise<unknown> {
  validate(nameSchema, id, `id of a ${kind}`);
  if (!agent.active) throw agent.inactiveError;
  const compared = input === undefined ? undefined : comparable(input, agent.session.limits);
  const call = reachCall(agent, id, [{ kind }, id, compared], { what: `a ${kind}`, input, compared });
  if (!call.claim()) {
    throw new SealboxError(
      "duplicate_id",
      `Agent "${agent.id}" has already used "${id}" for a ${kind}. Give each its own id, such as "${id}-2".`,
    );
  }
  const runOrReplay = async (): Promise<unknown> => {
    if (mustRecall(agent, call)) await recall(agent, call);
    if (!agent.active) throw agent.inactiveError;
    return call.stored.result ? replayResult(`The ${kind} "${id}"`, "id", call.stored.result) : run(call);
  };
  return call.runOnce(() => callInOrder(agent, call, kind === "step", runOrReplay));
}

/** Records how a step or a race ended, with the message that says so. */
export function finishStep(
  agent: Agent,
  id: string,
  call: CachedCall,
  ending: { readonly value: unknown } | { readonly error: unknown },
  startedAt?: number,
): void {
  const ok = "value" in ending;
  const recorded =
    agent.session.recorder && recordedToolEnd(agent, id, ok ? { result: ending.value } : ending, "step");
  const duration_ms =
    startedAt === undefined ? undefined : Math.max(0, agent.session.clock.now() - startedAt);
  if (agent.session.persistence)
    saveCall(agent, call, {
      result: ok ? returnedResult(agent, ending.value) : thrownResult(agent, ending.error),
    });
  report(
    agent,
    defined({ kind: "step_completed", agent_id: agent.id, step_id: id, ok, duration_ms, ...recorded }),
  );
}

export async function step(
  agent: Agent,
  id: string,
  run: (signal: AbortSignal) => unknown,
  given?: StepOptions,
): Promise<unknown> {
  const { activity } = agent.session;
  if (typeof run !== "function")
    throw new SealboxError("invalid", "ctx.step takes an id, the function to run, and then the options.");
  const { input, ...options } = given === undefined ? {} : validate(stepOptionsSchema, given, "step options");
  if (options.limiter !== undefined) limiterOf(agent, options.limiter);
  const tryOnce = async (call: CachedCall, willRetry: (error: unknown) => boolean): Promise<unknown> => {
    if (!agent.active) throw agent.inactiveError;
    call.markStarted();
    activity.countRunningTool(1);
    const startedAt = agent.session.clock.now();
    try {
      const value = await run(agent.status.signal);
      finishStep(agent, id, call, { value }, startedAt);
      return value;
    } catch (error) {
      if (!willRetry(error)) finishStep(agent, id, call, { error }, startedAt);
      throw error;
    } finally {
      activity.countRunningTool(-1);
    }
  };
  return once(agent, "step", id, input, (call) =>
    runTries(agent, call, options, (willRetry) => tryOnce(call, willRetry)),
  );
}

export async function sleep(
  agent: Agent,
  id: string,
  until: number | Date,
  given: Pick<WaitOptions, "signal"> = {},
): Promise<void> {
  const { session } = agent;
  const options = validate(sleepOptionsSchema, given, "sleep options");
  const now = session.clock.now();
  const wanted =
    typeof until === "number"
      ? until >= 0 && now + until
      : reading("The milliseconds or Date of a sleep", () => until instanceof Date && until.getTime());
  if (!Number.isFinite(wanted))
    throw new SealboxError(
      "invalid",
      "ctx.sleep takes an id, and then milliseconds from 0 up or a valid Date.",
    );
  await once(agent, "sleep", id, undefined, async (call) => {
    const { due = wanted as number } = call.stored;
    saveCall(agent, call, { due });
    await pauseUntil(agent, due, true, options);
    saveCall(agent, call, { result: { ok: true, seq: agent.order.placeAfter(session.seq) } });
  });
}
