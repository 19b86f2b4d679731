import { gateway, type LanguageModel, wrapLanguageModel } from "ai";
import { type Route, SealboxError } from "../../../index.ts";
import { noteToolCalls } from "./changed-tools.ts";
import { generateLive, streamLive } from "./live-call.ts";
import { type Ending, isFailure, type ModelCallOptions, performCall } from "./operation.ts";
import { asGenerated, asStream, partsOfReply, textOf, toolCallsOf } from "./reply.ts";
import { hasOutput, type KeptPart, Relay, splitPart } from "./stream.ts";
import type { Binding, CallParams, Generated, Model, StreamPart } from "./types.ts";
import { meterModel } from "./usage.ts";

type Streamed = Awaited<ReturnType<Model["doStream"]>>;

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

/** Steering mail joins a prompt that the SDK has already converted, and version 7 tags the data of a file there. */
function forModel(model: Model, message: { readonly role: string; readonly content: unknown }): unknown {
  if (String(model.specificationVersion) === "v3" || message.role !== "user") return message;
  const content = (message.content as { type: string; data?: unknown }[]).map((part) =>
    part.type === "file" && typeof part.data === "string"
      ? { ...part, data: { type: "data", data: part.data } }
      : part,
  );
  return { ...message, content };
}

/** Wraps a model so that each call is an operation of the agent, and stops with it. */
export function bindModel(
  binding: Binding,
  given: LanguageModel,
  { route = {}, ...options }: ModelCallOptions & { readonly route?: Partial<Route> | undefined },
): Model {
  const { ctx, steering, old } = binding;
  const model = meterModel(ctx, resolve(given), route);
  /** Whether the runtime tries a call again, in place of the SDK. */
  const retries = options.retry !== undefined || options.limiter !== undefined;

  /** Adds the steering mail, has `perform` make the call, and prepares for the tools that the reply calls. */
  const call = async (
    type: string,
    params: CallParams,
    perform: (steered: CallParams) => Promise<Ending>,
  ): Promise<Ending> => {
    params.abortSignal?.throwIfAborted();
    const earlier = old?.next(type, model, params);
    const prompt = steering ? await steering.join(params.prompt, earlier?.mailBefore) : params.prompt;
    const { answer, error } = earlier
      ? { answer: earlier, error: undefined }
      : await perform({
          ...params,
          prompt: prompt.map((message) => forModel(model, message)) as CallParams["prompt"],
        });
    if (!answer || error !== undefined) return { answer, error };
    const parts = partsOfReply(answer.reply);
    await noteToolCalls(binding, answer, params.abortSignal, earlier?.calls);
    if (toolCallsOf(parts).length === 0 && !isFailure(answer.reply)) steering?.finish(textOf(parts));
    return { answer };
  };

  const generate = async (params: CallParams): Promise<Generated> => {
    let live: Generated | undefined;
    const { answer, error } = await call("generate", params, (steered) =>
      performCall(binding, model, params, options, async () => {
        live = await generateLive(binding, model, steered);
        const { id, modelId, timestamp } = live.response ?? {};
        return { ...live, request: undefined, response: { id, modelId, timestamp } };
      }),
    );
    if (!answer || error !== undefined) throw error;
    return live ?? asGenerated(answer.reply);
  };

  /** Resolves as soon as the provider answers, while the operation goes on to the end of the stream. */
  const stream = (params: CallParams): Promise<Streamed> =>
    new Promise((handOver, refuse) => {
      const relay = new Relay();
      let live = false;
      let parts: KeptPart[] = [];
      /** An error that came in the stream before any output, as Anthropic's `overloaded_error` may. It fails the try. */
      let refusal: unknown;
      const reader = {
        open(result: Streamed): void {
          live = true;
          handOver({ ...result, stream: relay.stream });
        },
        push(part: StreamPart): void {
          if (
            retries &&
            part.type === "error" &&
            Object(part.error).isRetryable === true &&
            !hasOutput(parts)
          )
            refusal ??= part.error;
          if (refusal === undefined) relay.push(part);
        },
        signal: AbortSignal.any([relay.signal, params.abortSignal ?? ctx.signal]),
      };
      const tryOnce = async (steered: CallParams): Promise<KeptPart[]> => {
        [parts, refusal] = [[], undefined];
        await streamLive(binding, model, steered, parts, reader);
        if (refusal !== undefined) throw refusal;
        return parts;
      };
      /** What the reader has of a try that broke off. */
      const partial = (): KeptPart[] | undefined => (live && refusal === undefined ? parts : undefined);
      const end = ({ answer, error }: Ending): void => {
        if (!live && answer) for (const part of asStream(answer.reply).flatMap(splitPart)) relay.push(part);
        if (answer) handOver({ stream: relay.stream });
        else refuse(error);
        if (live && !answer) relay.push({ type: "error", error });
        if (answer ? error === undefined : live) relay.close();
        else relay.fail(error);
      };
      call("stream", params, (steered) =>
        performCall(binding, model, params, options, () => tryOnce(steered), partial),
      ).then(end, (error: unknown) => end({ error }));
    });

  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: "v3",
      // A caller may pass a signal of its own.
      transformParams: async ({ params }) => ({
        ...params,
        abortSignal: AbortSignal.any([
          ctx.signal,
          binding.steps?.signal ?? ctx.signal,
          params.abortSignal ?? ctx.signal,
        ]),
      }),
      wrapGenerate: ({ params }) => generate(params),
      wrapStream: ({ params }) => stream(params),
    },
  });
}
