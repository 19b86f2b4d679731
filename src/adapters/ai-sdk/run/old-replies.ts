// The one reader of what formats 1 and 2 kept of a run: its replies, in the agent's checkpoint.
import { type Context, SealboxError } from "../../../index.ts";
import { own } from "../../../util/json.ts";
import { restoreError, type StoredError } from "../../../util/stored-error.ts";
import { decode, digest } from "./codec.ts";
import type { Answer } from "./operation.ts";
import { inputOf, partsOfReply, type Reply, toolCallsOf } from "./reply.ts";
import type { CallParams, Model } from "./types.ts";

/** Format 1 has only `key`, `serial` and `value`. */
interface OldReply {
  /** A digest of the model and the prompt, and one of the prompt without its instructions. */
  readonly key: string;
  readonly topic?: string;
  readonly serial: number;
  readonly value: string;
  /** The `id` of its `withContext`, or else the number of that. */
  readonly run?: string | number;
  /** The `serial` of its run's first reply. */
  readonly first?: number;
  /** The tools that it calls and the adapter ran. */
  readonly tools?: readonly string[];
}

/** Format 1 has only `replies` and `endings`. */
interface Saved {
  readonly replies: readonly OldReply[];
  readonly endings: Record<string, { error?: string; thrown?: StoredError; value?: unknown }>;
  readonly owner?: string;
  readonly inputs?: Record<string, unknown>;
  readonly mail?: readonly { readonly run: string | number; readonly step: number }[];
}

export interface OldCall {
  readonly format1: boolean;
  readonly childId: string;
  /** How it ended, if the adapter had saved that itself. */
  readonly ending: { readonly value: unknown } | { readonly error: Error } | undefined;
}

interface OldAnswer extends Answer {
  readonly calls: readonly OldCall[];
  /** How many mails had joined the run by then. */
  readonly mailBefore: number;
}

export interface OldRun {
  next(type: string, model: Model, params: CallParams): OldAnswer | undefined;
}

const callsOf = ({ value }: OldReply) => toolCallsOf(partsOfReply(decode<Reply>(value)));

/** The replies of each run. In format 1, a run goes on until a reply calls no tool. */
function runsOf({ replies }: Saved): OldReply[][] {
  const runs = new Map<number, OldReply[]>();
  let count = 1;
  for (const reply of replies) {
    const run = reply.run ?? (callsOf(reply).length === 0 ? count++ : count);
    const first = reply.first ?? -run;
    runs.set(first, [...(runs.get(first) ?? []), { ...reply, run }]);
  }
  return [...runs.values()];
}

function answerOf(ctx: Context, saved: Saved, old: OldReply, step: number): OldAnswer {
  const { serial, tools } = old;
  const calls = callsOf(old).map(({ toolCallId, toolName, input }) => {
    const callId = `${toolCallId}#${serial}`;
    const [ended, parsed] = [own(saved.endings, callId), own(saved.inputs ?? {}, callId)];
    const error = ended?.thrown
      ? restoreError(ended.thrown, "tool_failed")
      : ended?.error !== undefined && new SealboxError("tool_failed", ended.error);
    return {
      format1: !tools,
      childId: `agent-${digest([saved.owner ?? ctx.id, callId, Object(inputOf(input)).task]).slice(0, 12)}`,
      ending: error ? { error } : ended && { value: ended.value },
      input: tools?.includes(toolName) === true && (parsed === undefined || ([parsed] as const)),
    };
  });
  const mailBefore = saved.mail?.filter((mail) => mail.run === old.run && mail.step <= step).length ?? 0;
  const inputs = calls.map(({ input }) => input);
  return { serial, reply: decode(old.value), inputs, replayed: true, calls, mailBefore };
}

/** The runs that no `withContext` has turned out to be yet, and how many of those there have been. */
const unclaimed = new WeakMap<Saved, { runs: OldReply[][]; begun: number }>();

/**
 * For a new `withContext`. It gets the run with its id or its first prompt. Failing that it gets the one that was
 * under way in its place, as those formats promised: their tools cannot diverge, and would run again unasked.
 */
export function oldRunOf(ctx: Context, id: string | undefined): OldRun | undefined {
  const saved = ctx.external.oldReplies() as Saved | undefined;
  if (!saved) return undefined;
  const state = unclaimed.get(saved) ?? { runs: runsOf(saved), begun: 0 };
  unclaimed.set(saved, state);
  const place = ++state.begun;
  const claim = (type: string, { modelId }: Model, { prompt, responseFormat }: CallParams): OldReply[] => {
    const messages = prompt.filter(({ role }) => role !== "tool");
    const key = digest([type, modelId, responseFormat, messages]);
    const topic = digest(messages.filter(({ role }) => role !== "system")).slice(0, 16);
    const unnamed = state.runs.filter(([first]) => id === undefined || typeof first?.run === "number");
    const run =
      state.runs.find(([first]) => first?.run === id) ??
      unnamed.find(([first]) => first?.key === key) ??
      unnamed.find(([first]) => first?.topic === topic) ??
      unnamed.find((each) => each[0]?.run === (id ?? place) && callsOf(each.at(-1) as OldReply).length > 0);
    state.runs = state.runs.filter((each) => each !== run);
    return run ?? [];
  };
  let replies: OldReply[] | undefined;
  let step = 0;
  return {
    next(type, model, params) {
      replies ??= claim(type, model, params);
      const reply = replies[step];
      return reply && answerOf(ctx, saved, reply, step++);
    },
  };
}
