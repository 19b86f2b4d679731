import { AssertionError } from "node:assert";
import * as z from "zod/mini";
import { functionSchema } from "../../mailbox/mailbox.ts";
import type { AgentBody } from "../../runtime/api/types.ts";
import { howMany } from "../../runtime/kernel/options.ts";
import { isDefinition } from "../../runtime/kernel/parts/definition.ts";
import type { OutcomeOf } from "../../runtime/kernel/parts/types.ts";
import type { AgentDefinition } from "../../runtime/kernel/types.ts";
import { SealboxError } from "../../util/errors.ts";
import { validate } from "../../util/validate.ts";
import { type CheckedRuntimeOptions, sharedShape } from "./options.ts";
import type { ScriptOptions } from "./script.ts";
import { type TestPlan, TestRun } from "./test-run.ts";
import { endingInWords } from "./trace.ts";

export interface ReplayTestOptions<I = unknown> extends CheckedRuntimeOptions, ScriptOptions {
  /** The agent's `ctx.input`. */
  readonly input?: I;
  /** How many calls through `ctx` are compared, for an agent that never ends. Default 200. */
  readonly maxOperations?: number | undefined;
  /** How many real milliseconds a step, a tool or an await outside `ctx` may take. Default 10,000. */
  readonly timeoutMs?: number | undefined;
}

export interface ReplayTestResult<T = unknown> {
  /** `undefined` if the agent still waits when nothing more can happen. */
  readonly outcome: OutcomeOf<T> | undefined;
  /** How often it was let go and replayed. */
  readonly replays: number;
}

const optionsSchema = z.lazy(() =>
  z.strictObject({
    ...sharedShape(),
    input: z.optional(z.unknown()),
    answers: z.optional(
      z.union([z.array(z.unknown()), functionSchema()], "expected a list of answers, or a function"),
    ),
    mail: z.optional(z.array(z.string())),
    events: z.optional(z.array(z.strictObject({ topic: z.string(), data: z.optional(z.unknown()) }))),
    resumes: z.optional(z.array(z.unknown())),
    maxOperations: z._default(howMany, 200),
  }),
);

const CHANGING =
  "Most likely the body reads something that changes, such as the time, a random number or a variable outside it, or a variable that a step or a tool sets. Get it as the result of a ctx.step.";
const SKIPPED =
  "Most likely it reads a variable that an earlier step or tool sets, which a replay skips. Have that one return the value.";

/**
 * Whether each further run has replays. The order has no period, so a function whose results merely alternate cannot
 * match it.
 */
const CONTROL_RUNS = [
  false,
  false,
  true,
  false,
  true,
  true,
  false,
  true,
  false,
  false,
  false,
  true,
  true,
  true,
  false,
  true,
];

function planOf(agent: unknown, options: unknown): TestPlan {
  if (typeof agent !== "function" && !isDefinition(agent))
    throw new SealboxError(
      "invalid",
      "replayTest takes a function or what defineAgent gives, and then the options.",
    );
  const { input, answers, mail, events, resumes, maxOperations, timeoutMs, ...settings } = validate(
    optionsSchema,
    options,
    "replayTest options",
  );
  const name = isDefinition(agent) ? agent.name : "main";
  const others = Array.isArray(settings.agents)
    ? Object.fromEntries(settings.agents.map((each) => [each.name, each]))
    : settings.agents;
  return {
    ...({ answers, mail, events, resumes } as ScriptOptions),
    name,
    input,
    maxOperations,
    timeoutMs,
    settings: { ...settings, agents: { ...others, [name]: agent } },
    startAt: Date.now(),
  };
}

function fail(difference: string, cause: string): never {
  throw new AssertionError({ message: `${difference}\n${cause}`, stackStartFn: replayTest });
}

/**
 * Finds a step or a tool whose result depends on a replay. Since a function may give another result in any run, it is
 * run further times, and is at fault only if its result changes in every run with replays and in none without.
 */
async function compareFunctions(plan: TestPlan, unbroken: TestRun, letGo: TestRun): Promise<void> {
  let suspects = [...letGo.endings.own.keys()].filter((label) => letGo.endings.differs(label));
  for (const letsGo of CONTROL_RUNS) {
    if (suspects.length === 0) return;
    const control = new TestRun(plan, letsGo, unbroken);
    await control.play();
    suspects = suspects.filter((label) => control.endings.differs(label) === letsGo);
  }
  const [first, other] = [unbroken, letGo].map(({ endings }) => endings.own.get(suspects[0] ?? ""));
  if (first && other)
    fail(
      `Without a replay, ${first.call} of agent "${first.agent}" ${endingInWords(first.ending)}. With one, it ${endingInWords(other.ending)}.`,
      SKIPPED,
    );
}

/**
 * Checks that an agent does the same when it is replayed. It runs the agent once without a break, and again with a
 * replay before each call, on a store in memory and a clock that skips every wait. Rejects with the first difference.
 * Its steps and tools really run, in each run, so give it fakes.
 */
export async function replayTest<I, T>(
  agent: AgentDefinition<I, T> | AgentBody<T, I>,
  options: ReplayTestOptions<NoInfer<I>> = {},
): Promise<ReplayTestResult<T>> {
  const plan = planOf(agent, options);
  const unbroken = new TestRun(plan, false);
  const letGo = new TestRun(plan, true, unbroken);
  const difference =
    (await unbroken.play()) ?? (await letGo.play()) ?? unbroken.trace.differenceTo(letGo.trace);
  if (difference) fail(difference, CHANGING);
  await compareFunctions(plan, unbroken, letGo);
  return { outcome: unbroken.outcome as OutcomeOf<T> | undefined, replays: letGo.replays };
}
