// Makes each model call and tool call of a graph an operation, for the replay of an invocation that a crash cut off.

import type { Callbacks } from "@langchain/core/callbacks/manager";
import { BaseLanguageModel } from "@langchain/core/language_models/base";
import { type BaseMessageLike, coerceMessageLikeToMessage } from "@langchain/core/messages";
import { ensureConfig, type RunnableConfig } from "@langchain/core/runnables";
import { concat } from "@langchain/core/utils/stream";
import { isGraphBubbleUp } from "@langchain/langgraph";
import { keyOf, recorded, streamOf } from "../recorded.ts";
import { admitted, GraphCallbackHandler } from "./callback-handler.ts";
import { confirmToolStart, restoreToolError } from "./deny.ts";
import { messageOf } from "./messages.ts";
import type { Scope } from "./scope.ts";
import { type Packed, pack, unpack } from "./values.ts";

export interface Place {
  readonly scope: Scope;
  readonly key: unknown[];
  readonly config: RunnableConfig;
}

/** Where in a `runGraph` a call with this config is made, if it is. */
export function placeOf(given: unknown, more?: Callbacks): Place | undefined {
  const config = ensureConfig(Array.isArray(given) ? undefined : (given as RunnableConfig | undefined));
  const manager = config.callbacks ?? more;
  if (!manager || Array.isArray(manager)) return undefined;
  const handler = manager.handlers.find((each) => each instanceof GraphCallbackHandler);
  return handler && { config, ...handler.placeOf(manager.getParentRunId(), config.metadata) };
}

/** A prompt without its instructions, so that a run goes on under new ones. */
function conversationOf(prompt: string | BaseMessageLike[]): unknown {
  if (typeof prompt === "string") return prompt;
  return prompt
    .map((each) => messageOf(coerceMessageLikeToMessage(each)))
    .filter(({ role }) => role !== "system");
}

async function recordModel<T>(
  { scope, key: at }: Place,
  prompts: unknown,
  run: () => Promise<T>,
): Promise<T> {
  const key = keyOf([at, prompts]);
  // The wait for the budget is apart from the model's operation. A second try of an operation with calls inside takes
  // the first try's text for said already, and would drop the start of its own.
  await recorded(scope.top, "ready", { key, save: () => null, restore: () => undefined }, () =>
    scope.ctx.ready(),
  );
  return recorded<T, Packed>(scope.top, "model", { key, save: pack, restore: unpack<T> }, () =>
    admitted.run(true, run),
  );
}

export function recordPrompts(
  place: Place,
  prompts: readonly (string | BaseMessageLike[])[],
  run: () => Promise<unknown>,
): Promise<unknown> {
  return recordModel(place, prompts.map(conversationOf), run);
}

/** How many interrupts the node around a call has come to. */
const interruptsOf = ({ config }: Place): unknown =>
  config.configurable?.__pregel_scratchpad?.interruptCounter;

/**
 * Makes a tool call an operation. A call that interrupts or redirects its graph, or whose result cannot be stored,
 * leaves nothing that a replay could give in its place. It is stored as `null`, and a replay asks before it runs
 * again.
 */
export function recordTool(
  place: Place,
  name: string,
  given: unknown,
  run: () => Promise<unknown>,
): Promise<unknown> {
  const { scope, config } = place;
  const { type, id, args } = Object(given);
  const call =
    type === "tool_call"
      ? { name, callId: id, input: args }
      : { name, callId: Object(config).toolCall?.id, input: given };
  const interrupts = interruptsOf(place);
  let steering: { error: unknown } | undefined;
  const runOrSteer = (): Promise<unknown> =>
    run().catch((error: unknown) => {
      if (!isGraphBubbleUp(error) && interruptsOf(place) === interrupts) throw error;
      steering = { error };
    });
  const save = async (output: unknown): Promise<Packed | null> => {
    let kept = !steering && interruptsOf(place) === interrupts;
    const packed = await pack(output, () => {
      kept = false;
    });
    return kept ? packed : null;
  };
  const confirmRepeat = (): Promise<void> => confirmToolStart(scope, call);
  const restore = (saved: Packed | null): Promise<unknown> =>
    saved ? unpack(saved) : confirmRepeat().then(() => recordTool(place, name, given, run));
  const stands = (): boolean =>
    call.callId !== undefined && !config.signal?.aborted && !scope.ctx.signal.aborted;
  const recording = {
    key: keyOf([place.key, call]),
    save,
    restore,
    restoreError: restoreToolError,
    stands,
    confirmRepeat,
  };
  return recorded(scope.top, "tool", recording, runOrSteer).then((output) =>
    steering ? Promise.reject(steering.error) : output,
  );
}

export function recordStream(
  place: Place,
  input: unknown,
  call: () => AsyncIterable<unknown>,
): AsyncGenerator<unknown> {
  const { _convertInputToPromptValue: toPrompt } = BaseLanguageModel as unknown as {
    _convertInputToPromptValue(input: unknown): { toChatMessages(): BaseMessageLike[] };
  };
  return streamOf(async (emit) => {
    let streamed = false;
    const whole = await recordModel(
      place,
      ["stream", conversationOf(toPrompt(input).toChatMessages())],
      async () => {
        let joined: unknown;
        streamed = true;
        for await (const chunk of call()) {
          joined = joined === undefined ? chunk : concat(joined as string, chunk as string);
          if (!emit(chunk)) break;
        }
        return joined;
      },
    );
    return streamed || whole === undefined ? [] : [whole];
  });
}
