import { gateway, type LanguageModel, wrapLanguageModel } from "ai";
import { type Route, SealboxError } from "../../index.ts";
import { digest } from "./codec.ts";
import { streamOf, untilFinish } from "./stream.ts";
import type { Binding, CallParams, Generated, Model, StreamPart } from "./types.ts";
import { reportOf } from "./usage.ts";

type Parts = readonly (StreamPart | Generated["content"][number])[];

function resolve(given: LanguageModel): Model {
  const model =
    typeof given === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(given) : given;
  if (typeof model?.doGenerate !== "function") {
    throw new SealboxError(
      "invalid",
      "withContext needs a model: call it as withContext(ctx, { model, tools }).",
    );
  }
  const wrapped = wrapLanguageModel({ model: model as Model, middleware: { specificationVersion: "v3" } });
  // Version 7 converts an older model as it wraps it. Version 6 only changes its label.
  if (model.specificationVersion === "v2" && String(wrapped.specificationVersion) === "v3") {
    throw new SealboxError(
      "invalid",
      `The provider of ${model.modelId} was written for AI SDK 5. Update its package, or use AI SDK 7.`,
    );
  }
  return wrapped;
}

/** Leaves out tool results: their order and the wording of their errors differ on replay, and their calls name them. */
function keyOf(type: string, model: Model, { prompt, responseFormat }: CallParams): string {
  return digest([type, model.modelId, responseFormat, prompt.filter(({ role }) => role !== "tool")]);
}

/** The model, stopped with the agent, counted as each call ends, and not asked again what it has answered. */
export function bindModel(binding: Binding, given: LanguageModel, route: Partial<Route> = {}): Model {
  const { ctx, transcript, serials } = binding;
  const model = resolve(given);
  const announce = (parts: Parts, serial: number): void => {
    for (const part of parts) {
      if (part.type === "tool-call" && !part.providerExecuted) serials.set(part.toolCallId, serial);
    }
  };
  const save = async (key: string | undefined, parts: Parts, value: unknown): Promise<void> => {
    const serial = transcript.nextSerial();
    announce(parts, serial);
    if (key) await transcript.saveReply(key, { serial, value });
  };
  const begin = <T>(type: string, params: CallParams) => {
    params.abortSignal?.throwIfAborted();
    const key = binding.replay ? keyOf(type, model, params) : undefined;
    const dated = { dispatched_at: new Date().toISOString(), ...route };
    return { key, dated, earlier: key ? transcript.replay<T>(key) : undefined };
  };
  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: "v3",
      // A ToolLoopAgent drops the signal in its settings, and a caller may pass one of its own.
      transformParams: async ({ params }) => ({
        ...params,
        abortSignal: AbortSignal.any([ctx.signal, params.abortSignal ?? ctx.signal]),
      }),
      async wrapGenerate({ doGenerate, params }) {
        const { key, dated, earlier } = begin<Generated>("generate", params);
        if (earlier) {
          announce(earlier.value.content, earlier.serial);
          return earlier.value;
        }
        const result = await doGenerate();
        const { id, modelId, timestamp } = result.response ?? {};
        ctx.usage(reportOf(model, result.usage, { id, modelId }, dated));
        const kept = { ...result, request: undefined, response: { id, modelId, timestamp } };
        await save(result.finishReason.unified === "error" ? undefined : key, result.content, kept);
        return result;
      },
      async wrapStream({ doStream, params }) {
        const { key, dated, earlier } = begin<StreamPart[]>("stream", params);
        if (earlier) {
          announce(earlier.value, earlier.serial);
          return { stream: streamOf(earlier.value) };
        }
        const result = await doStream();
        const watch = untilFinish((finish, parts) => {
          const response = Object.assign({}, ...parts.filter(({ type }) => type === "response-metadata"));
          ctx.usage(reportOf(model, finish.usage, response, dated));
          const failed =
            finish.finishReason.unified === "error" || parts.some(({ type }) => type === "error");
          return save(failed ? undefined : key, parts, parts);
        });
        return { ...result, stream: result.stream.pipeThrough(watch) };
      },
    },
  });
}
