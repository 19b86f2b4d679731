import type { Tool } from "ai";
import { hasCode } from "../../../util/errors.ts";
import type { StoredError } from "../../../util/stored-error.ts";
import { builtInOf, type ToolCallContext } from "../built-ins/built-in.ts";
import { type NamedTool, runWithApproval } from "./approvals.ts";
import { toJson } from "./changed-tools.ts";
import { digest } from "./codec.ts";
import { keepError, keptError } from "./errors.ts";
import { errorWithFeedback, hasFixedOutput, outputWithFeedback } from "./feedback.ts";
import { ToolTimer } from "./timeouts.ts";
import type { Binding, ExecuteOptions, Origin } from "./types.ts";

type OnOutput = (output: unknown) => void;

/** How a tool call ended, and what the person said or changed. */
type Outcome<Failure = unknown> = { readonly note?: string | undefined } & (
  | { readonly value: unknown }
  | { readonly error: Failure }
);

/**
 * For a call that today's tools refuse: gives its result from the journal if there is one, and otherwise the refusal.
 */
async function refuse(
  name: string,
  { shown, refusal }: Origin,
  { ctx, callId, childId, signal, tell }: ToolCallContext,
): Promise<unknown> {
  const child = childId && ctx.agent(childId);
  if (child) return child.result({ signal });
  const asked = ctx.inbox
    .list({ status: "pending", agentId: ctx.id })
    .some(({ call_id }) => call_id === callId);
  try {
    return await ctx.tool(name, shown, () => Promise.reject(refusal), {
      callId,
      // With an aborted signal, a recorded result is still given and nobody is asked.
      signal: asked ? signal : AbortSignal.abort(),
      onFeedback: ({ text }) => tell(text),
    });
  } catch (error) {
    throw !asked && hasCode(error, "permission_denied") ? refusal : error;
  }
}

/** Throws only if the agent has stopped. Any other failure is an outcome, which the model reads. */
async function attempt(
  { ctx, steps }: Binding,
  named: NamedTool,
  origin: Origin | undefined,
  input: unknown,
  execution: ExecuteOptions,
  onOutput?: OnOutput,
): Promise<Outcome> {
  const timer = new ToolTimer(execution.abortSignal, origin?.signal, steps);
  let note: string | undefined;
  const call: ToolCallContext = {
    ctx,
    // Some providers use an id such as "call_0" in every reply, which the runtime would take for a repeat.
    callId: `${execution.toolCallId}#${origin?.serial ?? ctx.external.count()}`,
    signal: timer.signal,
    childId: origin?.old?.childId,
    started: () => timer.start(),
    tell(text) {
      note = text;
    },
  };
  const run = (): Promise<unknown> => {
    if (origin?.refusal) return refuse(named.name, origin, call);
    return (
      builtInOf(named.tool)?.run(input, call) ??
      runWithApproval(named, input, call, origin, execution, onOutput)
    );
  };
  try {
    return { value: await run(), note };
  } catch (error) {
    if (ctx.signal.aborted) throw error;
    return { error: errorWithFeedback(error, timer.signal.aborted ? undefined : note) };
  } finally {
    timer.stop();
  }
}

/**
 * Makes the call an operation that never throws. The model has read its outcome, so a replay must give the same one,
 * even if that is a failure, the agent is retried, or a deploy has changed the tool.
 */
async function recordOutcome(
  { ctx }: Binding,
  options: Parameters<Binding["ctx"]["external"]["operation"]>[2],
  run: () => Promise<Outcome>,
): Promise<Outcome> {
  let live: Outcome | undefined;
  const keep = async (): Promise<Outcome<StoredError>> => {
    live = await run();
    return "error" in live ? { error: keepError(live.error) } : live;
  };
  try {
    const kept = await ctx.external.operation("tool call", keep, options);
    return live ?? ("error" in kept ? { error: keptError(kept.error) } : kept);
  } catch (error) {
    if (ctx.signal.aborted || !(hasCode(error, "invalid") || hasCode(error, "too_large"))) throw error;
    // A result that cannot be stored is given to the model all the same. After a restart, a person is asked whether
    // the call runs again.
    ctx.external.hold("It holds a result of a tool that cannot be kept.");
    return live ?? run();
  }
}

async function callTool(
  binding: Binding,
  named: NamedTool,
  input: unknown,
  execution: ExecuteOptions,
  onOutput?: OnOutput,
): Promise<unknown> {
  const { toolCallId } = execution;
  const latest = binding.origins.get(toolCallId);
  const origin = latest?.taken ? undefined : latest;
  if (origin) origin.taken = true;
  const run = (): Promise<Outcome> => attempt(binding, named, origin, input, execution, onOutput);
  const key = digest([named.name, toolCallId, origin?.serial ?? null, origin?.shown ?? toJson(input)]);
  // In a run with an `id`, the operation gets one too, so that its call is no divergence from that of another run.
  const known = origin && binding.id !== undefined ? { id: key } : { input: key };
  const outcome: Outcome =
    origin?.old?.ending ??
    (await (origin?.old
      ? run()
      : recordOutcome(binding, { ...known, internal: builtInOf(named.tool)?.internal }, run)));
  if ("error" in outcome) throw outcome.error;
  if (outcome.note === undefined) binding.notes.delete(toolCallId);
  else binding.notes.set(toolCallId, outcome.note);
  return outcome.value;
}

/** What a generator yields, as it comes. A replayed call yields its recorded result alone. */
function outputsOf(run: (onOutput: OnOutput) => Promise<unknown>): ReadableStream<unknown> {
  return new ReadableStream({
    async start(controller) {
      let yielded = false;
      const last = await run((output) => {
        yielded = true;
        controller.enqueue(output);
      });
      if (!yielded) controller.enqueue(last);
      controller.close();
    },
  });
}

/** A `toModelOutput` that the caller gave the tool wins. */
function withBuiltInOutput({ ctx }: Binding, tool: Tool): Tool {
  const convert = builtInOf(tool)?.toModelOutput;
  if (!convert || tool.toModelOutput) return tool;
  return { ...tool, toModelOutput: ({ output }) => convert(ctx, output) } as Tool;
}

/** The tool as this agent calls it. One without `execute` is run by the provider or the caller, and is left alone. */
export function bindTool(binding: Binding, named: NamedTool): Tool {
  const { tool } = named;
  if (!tool.execute) return tool;
  // The SDK must be told whether a tool streams before that tool is allowed to run.
  const streams = Object.prototype.toString.call(tool.execute) === "[object AsyncGeneratorFunction]";
  const execute = (input: unknown, execution: ExecuteOptions): unknown =>
    streams
      ? outputsOf((onOutput) => callTool(binding, named, input, execution, onOutput))
      : callTool(binding, named, input, execution);
  // The SDK's own approval would end the run, so the inbox asks in its place.
  return {
    ...tool,
    needsApproval: undefined,
    execute,
    ...(!hasFixedOutput(tool) && {
      toModelOutput: outputWithFeedback(withBuiltInOutput(binding, tool), binding.notes),
    }),
  } as Tool;
}
