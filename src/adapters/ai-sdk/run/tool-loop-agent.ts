import { ToolLoopAgent } from "ai";
import { StepTimer } from "./timeouts.ts";
import type { Binding } from "./types.ts";

interface CallOptions {
  readonly abortSignal?: AbortSignal | undefined;
  readonly timeout?: number | { readonly stepMs?: number | undefined } | undefined;
}
type Agent = {
  readonly settings?: CallOptions & { readonly model?: object; readonly prepareCall?: unknown };
};
type Method = (this: Agent, options: CallOptions) => unknown;

const bindings = new WeakMap<object, Binding>();
let patched = false;

function optionsFor(binding: Binding, { settings }: Agent, options: CallOptions): CallOptions {
  // `prepareCall` may give another time-out than that of the settings.
  let timeout = options.timeout ?? (settings?.prepareCall ? undefined : settings?.timeout);
  let { stepMs } = binding;
  if (typeof timeout === "object" && timeout.stepMs != null) ({ stepMs, ...timeout } = timeout);
  binding.steps = stepMs === undefined ? undefined : new StepTimer(stepMs);
  const signals = [binding.ctx.signal, binding.steps?.signal, options.abortSignal];
  return { ...options, timeout, abortSignal: AbortSignal.any(signals.filter((signal) => signal != null)) };
}

/**
 * Makes each run of a `ToolLoopAgent` with this model stop with the agent, and times its steps with a
 * `StepTimer`. Versions 6 and 7 overwrite a signal from the settings or from `prepareCall` with that of the call, so
 * there is no hook, and the pause between retries would outlast a cancel. Runs with other models pass through unchanged.
 */
export function bindToolLoopAgents(model: object, binding: Binding): void {
  bindings.set(model, binding);
  if (patched) return;
  patched = true;
  const prototype = ToolLoopAgent.prototype as unknown as Record<"generate" | "stream", Method>;
  for (const name of ["generate", "stream"] as const) {
    const original = prototype[name];
    prototype[name] = function (options) {
      const bound = this.settings?.model && bindings.get(this.settings.model);
      return original.call(this, bound ? optionsFor(bound, this, options) : options);
    };
  }
}
