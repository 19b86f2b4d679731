import { SealboxError, type Touches } from "../index.ts";
import type { ExternalToolOptions } from "./running-tool.ts";

export function isDenial(error: unknown): error is SealboxError {
  return error instanceof SealboxError && error.code === "permission_denied";
}

/**
 * Reports the start of a call through `start`, which calls `ctx.external.tool`, and throws if a deny rule objects.
 * A call that a deny rule is only unable to check needs a person, so it starts if it was `allowed`.
 */
export function startUnlessDenied<T>(
  start: (options: ExternalToolOptions) => T,
  call: { readonly input: unknown; readonly touches: Touches | undefined },
  allowed: boolean,
): T {
  try {
    return start(call);
  } catch (error) {
    if (!isDenial(error) || !allowed || (error.cause as { decision?: string }).decision === "deny")
      throw error;
    return start({ recordInput: call.input });
  }
}
