import { type Context, SealboxError, type Touches } from "../../index.ts";
import { randomIds } from "../../util/ids.ts";
import { isRecord } from "../../util/json.ts";
import { isDenial, startUnlessDenied } from "../denial.ts";
import type { Fields } from "./messages.ts";

export interface CallSpec {
  /** The name that rules know it by. */
  readonly tool: string;
  readonly input: Fields;
  readonly touches: (input: Fields) => Touches | undefined;
  readonly harmless: boolean;
  readonly signal: AbortSignal;
  readonly timeoutMs: number | undefined;
}

/** A call that may run, and whose start is in the log. */
export interface AllowedCall {
  /** The arguments to send in place of the client's own. */
  readonly edited: Fields | undefined;
  /** What the model should hear of an edit, or of a message that came with the allow. */
  readonly note: string | undefined;
  readonly complete: ReturnType<Context["external"]["tool"]>["complete"];
}

/** Decides a call, asking if need be. Throws what the model should hear if it may not run. */
export async function judge(ctx: Context, { touches, ...spec }: CallSpec): Promise<AllowedCall> {
  // JSON-RPC ids come again, and a call id that came again would get the earlier answer.
  const callId = randomIds("call");
  const permit = await ctx.permit({ ...spec, callId, touches: touches(spec.input) });
  if (permit.behavior === "deny") throw new SealboxError("permission_denied", permit.message);
  spec.signal.throwIfAborted();
  const { updatedInput: input, feedback } = permit;
  const edited = feedback?.updatedInput === undefined ? undefined : input;
  const start = (options: object): AllowedCall => ({
    edited,
    note: feedback?.text,
    complete: ctx.external.tool(spec.tool, { callId, ...options }).complete,
  });
  if (edited === undefined) return start({ recordInput: input });
  if (!isRecord(edited)) {
    const error = new SealboxError(
      "invalid",
      "The user edited the arguments into something that is not an object.",
    );
    start({ recordInput: input }).complete(false, { error });
    throw error;
  }
  try {
    // The edit may name other files than the request did.
    return startUnlessDenied(start, { input, touches: touches(edited) }, true);
  } catch (error) {
    if (!isDenial(error)) throw error;
    throw new SealboxError("permission_denied", `${feedback?.text} ${error.message}`);
  }
}
