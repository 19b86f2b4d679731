import { SealboxError } from "../index.ts";

export function isDenial(error: unknown): error is SealboxError {
  return error instanceof SealboxError && error.code === "permission_denied";
}

/** Whether `ctx.external.tool` threw because a deny rule matched the call, and was not merely unable to check it. */
export function matchedDenyRule({ cause }: SealboxError): boolean {
  return (cause as { decision?: string }).decision === "deny";
}
