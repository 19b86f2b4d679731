import {
  type Model,
  ModelBehaviorError,
  type ModelProvider,
  type ModelRequest,
  type ModelResponse,
  type protocol,
  type Runner,
  Usage,
} from "@openai/agents";
import { type ModelPart, SealboxError } from "../../index.ts";
import { ENDED_EARLY, ModelCallReport } from "../model-call.ts";
import { isAbort } from "../providers/metered-call.ts";
import { streamOf } from "../recorded.ts";
import { messagesOf, partsOf } from "./messages.ts";
import { perform, plainResponse } from "./operations.ts";
import { type AnyAgent, activeScope, type Scope } from "./scope.ts";
import { confirmUnrecorded } from "./tools.ts";
import { type MeteredRequest, meterCall } from "./usage.ts";

/** The names under which providers gave out their models. */
const names = new WeakMap<Model, string>();
const watched = new WeakSet<Model | ModelProvider>();
/** The scopes with a call under way. A model that passes its call on to another is still one call. */
const calling = new WeakSet<Scope>();

/** The SDK has no event for reasoning, so this reads the provider's: Responses, Chat Completions or the AI SDK's. */
function deltaOf(event: protocol.StreamEvent): ModelPart | undefined {
  if (event.type === "output_text_delta") return { type: "text", text: event.delta };
  if (event.type !== "model") return undefined;
  const { type, delta, choices } = Object(event.event);
  const text: unknown = /^(response\.reasoning(_summary)?_text\.|reasoning-)delta$/.test(type)
    ? delta
    : (choices?.[0]?.delta?.reasoning ?? choices?.[0]?.delta?.reasoning_content);
  return typeof text === "string" ? { type: "reasoning", text } : undefined;
}

async function waitForTurn({ ctx, settings: { limiter } }: Scope, { signal }: ModelRequest) {
  return limiter === undefined ? undefined : ctx.external.limit(limiter, { signal });
}

function begin(
  scope: Scope,
  model: Model,
  given: ModelRequest,
): { request: ModelRequest; report: ModelCallReport; metered: MeteredRequest } {
  // The SDK refuses new input while a tool's result may end the run. Messages that came with an allow then join this
  // request.
  const notes = scope.notes.map((content) => ({ role: "user" as const, content }));
  const request =
    notes.length > 0 && Array.isArray(given.input) ? { ...given, input: [...given.input, ...notes] } : given;
  const report = new ModelCallReport(
    scope.ctx,
    scope.settings.route?.(scope.agent)?.model ?? names.get(model),
    () => messagesOf(request),
  );
  const metered = meterCall(scope, request.signal);
  calling.add(scope);
  return { request, report, metered };
}

function complete(
  report: ModelCallReport,
  { output }: Pick<ModelResponse, "output">,
  source_id: string | undefined,
): void {
  report.complete({ parts: partsOf(output), source_id });
}

async function respond(
  model: Model,
  scope: Scope,
  given: ModelRequest,
  send: Model["getResponse"],
): Promise<ModelResponse> {
  const turn = await waitForTurn(scope, given);
  const { request, report, metered } = begin(scope, model, given);
  try {
    const response = await send(request);
    complete(report, response, metered.finish(response));
    return response;
  } catch (error) {
    metered.end(isAbort(error));
    turn?.release(error);
    report.fail(error);
    throw error;
  } finally {
    turn?.release();
    calling.delete(scope);
  }
}

async function* stream(
  model: Model,
  scope: Scope,
  given: ModelRequest,
  send: Model["getStreamedResponse"],
): AsyncGenerator<protocol.StreamEvent> {
  const turn = await waitForTurn(scope, given);
  const { request, report, metered } = begin(scope, model, given);
  // A request that the provider refuses is not billed. One that was aborted, or broke off, may be.
  let billed = false;
  try {
    for await (const event of send(request)) {
      billed = true;
      if (event.type === "model") metered.addEvent(event.event);
      if (event.type === "response_done") {
        const { response } = event;
        complete(report, response, metered.finish({ ...response, responseId: response.id }));
      } else report.stream(deltaOf(event));
      yield event;
    }
  } catch (error) {
    billed ||= isAbort(error);
    turn?.release(error);
    report.fail(error);
    throw error;
  } finally {
    turn?.release();
    metered.end(billed);
    report.fail(request.signal?.reason ?? new Error(ENDED_EARLY));
    calling.delete(scope);
  }
}

/**
 * A model call as an operation. It is known by its place in the run, not by its prompt, so a run goes on under new
 * instructions and models.
 */
async function record<T extends Pick<ModelResponse, "output"> & { readonly usage: object }>(
  scope: Scope,
  { signal }: ModelRequest,
  restore: (saved: T) => T,
  call: () => Promise<T>,
): Promise<T> {
  // The SDK sees for itself why it aborted a call, but a replay learns that only from the error.
  const run = (): Promise<T> =>
    call().catch((error) => Promise.reject(signal?.aborted ? signal.reason : error));
  // The wait for the budget is apart from the model's operation. A second try of an operation with calls inside takes
  // the first try's text for said already, and would drop the start of its own.
  await perform(scope, "ready", { key: scope.modelKey }, () => scope.ctx.ready({ signal }));
  const response = await perform(scope, "model", { key: scope.modelKey, save: plainResponse, restore }, run);
  scope.modelKey = scope.nextKey("model");
  scope.notes.length = 0;
  await confirmUnrecorded(scope, response.output);
  return response;
}

function recordStream(scope: Scope, request: ModelRequest, events: AsyncIterable<protocol.StreamEvent>) {
  type Done = Extract<protocol.StreamEvent, { type: "response_done" }>;
  return streamOf<protocol.StreamEvent>(async (emit) => {
    const read = async (): Promise<Done["response"]> => {
      let done: Done | undefined;
      for await (const event of events) {
        if (event.type === "response_done") done = event;
        else if (!emit(event)) break;
      }
      if (!done) throw new ModelBehaviorError("Model did not produce a final response!");
      return done.response;
    };
    return [{ type: "response_done", response: await record(scope, request, (saved) => saved, read) }];
  });
}

function scopeOfCall(): Scope | undefined {
  const scope = activeScope();
  return scope && !calling.has(scope) ? scope : undefined;
}

function watchModel(model: string | Model | undefined): void {
  if (typeof model !== "object" || watched.has(model)) return;
  if (Object.isFrozen(model))
    throw new SealboxError(
      "invalid",
      "runAgent cannot record the calls of a frozen model. Do not freeze it.",
    );
  watched.add(model);
  const { getResponse, getStreamedResponse } = model;
  Reflect.set(model, "getResponse", function (this: Model, request: ModelRequest) {
    const [scope, send] = [scopeOfCall(), getResponse.bind(this)];
    if (!scope) return send(request);
    const restore = (saved: ModelResponse): ModelResponse => ({ ...saved, usage: new Usage(saved.usage) });
    return record(scope, request, restore, () => respond(this, scope, request, send));
  });
  Reflect.set(model, "getStreamedResponse", function (this: Model, request: ModelRequest) {
    const [scope, send] = [scopeOfCall(), getStreamedResponse.bind(this)];
    return scope ? recordStream(scope, request, stream(this, scope, request, send)) : send(request);
  });
}

/**
 * Records and reports the calls of whichever model `agent` gets from `runner`. The SDK has no hook for a model call, so
 * this wraps the model's two methods. Calls outside `runAgent` pass through unchanged.
 */
export function watchModels({ config }: Runner, agent: AnyAgent): void {
  watchModel(agent.model);
  watchModel(config.model);
  const provider = config.modelProvider;
  if (!provider || watched.has(provider)) return;
  watched.add(provider);
  const { getModel } = provider;
  Reflect.set(provider, "getModel", function (this: ModelProvider, name?: string) {
    const found = getModel.call(this, name);
    const watch = (model: Model): Model => {
      watchModel(model);
      if (name) names.set(model, name);
      return model;
    };
    return found instanceof Promise ? found.then(watch) : watch(found);
  });
}
