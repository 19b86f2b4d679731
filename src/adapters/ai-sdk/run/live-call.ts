// A call that really goes to the provider. It streams its text to the agent, is recorded, and begins a step of the
// run's `StepTimer`.
import { ENDED_EARLY, ModelCallReport } from "../../model-call.ts";
import { messagesOf, partsOf } from "./messages.ts";
import { appendPart, type KeptPart } from "./stream.ts";
import type { Binding, CallParams, Generated, Model, StreamPart } from "./types.ts";
import { sourceIds } from "./usage.ts";

async function reporting<T>(
  { ctx, steps, quiet }: Binding,
  model: Model,
  params: CallParams,
  call: (report: ModelCallReport) => Promise<T>,
): Promise<T> {
  params.abortSignal?.throwIfAborted();
  const report = new ModelCallReport(ctx, model.modelId, () => messagesOf(params.prompt), quiet);
  const stopTimer = steps?.nextStep();
  try {
    return await call(report);
  } catch (error) {
    report.fail(error);
    throw error;
  } finally {
    stopTimer?.();
  }
}

export function generateLive(binding: Binding, model: Model, params: CallParams): Promise<Generated> {
  return reporting(binding, model, params, async (report) => {
    const result = await model.doGenerate(params);
    report.complete({
      parts: partsOf(result.content),
      source_id: sourceIds.get(result),
      finish_reason: result.finishReason.unified,
    });
    return result;
  });
}

export interface StreamReader {
  /** The provider has accepted the call. */
  open(result: Awaited<ReturnType<Model["doStream"]>>): void;
  push(part: StreamPart): void;
  readonly signal: AbortSignal;
}

/** Resolves at the stream's end. What it had by then, or by the time that it broke off, is in `parts`. */
export function streamLive(
  binding: Binding,
  model: Model,
  params: CallParams,
  parts: KeptPart[],
  reader: StreamReader,
): Promise<void> {
  return reporting(binding, model, params, async (report) => {
    const result = await model.doStream(params);
    reader.open(result);
    const write = (part: StreamPart): void => {
      appendPart(parts, part);
      if (part.type === "error") report.fail(part.error);
      else if (part.type === "finish")
        report.complete({
          parts: partsOf(parts),
          source_id: sourceIds.get(part),
          finish_reason: part.finishReason.unified,
        });
      else if ("delta" in part) report.stream(partsOf([part])[0]);
      reader.push(part);
    };
    await result.stream.pipeTo(new WritableStream({ write }), { signal: reader.signal });
    // After a finish, this does nothing.
    report.fail(new Error(ENDED_EARLY));
  });
}
