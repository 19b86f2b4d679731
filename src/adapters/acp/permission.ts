import { randomUUID } from "node:crypto";
import type {
  PermissionOptionKind,
  RequestPermissionRequest,
  RequestPermissionResponse,
} from "@agentclientprotocol/sdk/unstable";
import type { ProgramRecord } from "../restarts.ts";
import { hasSubject } from "./call-fields.ts";
import { inputOf, nameOf, touchesOf } from "./judged-call.ts";
import type { Session } from "./sessions.ts";

const CANCELLED: RequestPermissionResponse = { outcome: { outcome: "cancelled" } };

/**
 * Only the "once" options are ever chosen. After an "always" the program would stop asking, and its
 * later calls would pass neither the policy nor a revoked rule.
 */
export async function askPermission(
  session: Session | undefined,
  record: ProgramRecord,
  { toolCall, options }: RequestPermissionRequest,
  signal: AbortSignal,
): Promise<RequestPermissionResponse> {
  if (!session) return CANCELLED;
  const { ctx, calls } = session;
  const choose = (kind: PermissionOptionKind): RequestPermissionResponse | undefined => {
    const option = options.find((each) => each.kind === kind);
    return option && { outcome: { outcome: "selected", optionId: option.optionId } };
  };
  const call = calls.ask(toolCall);
  const tool = nameOf(call);
  const allow = choose("allow_once");
  const reject = (): RequestPermissionResponse => {
    calls.end(call.toolCallId, false);
    return (!ctx.signal.aborted && !signal.aborted && choose("reject_once")) || CANCELLED;
  };
  if (!allow) {
    ctx.notify(
      `${tool} was refused`,
      "The program offered no way to allow this call alone. To let it run, allow it in the program's own settings.",
    );
    return reject();
  }
  const notes = (call.content ?? []).flatMap((part) =>
    part.type === "content" && part.content.type === "text" ? [part.content.text] : [],
  );
  // A program may reuse an id, or ask twice about one call, and each answer covers one request.
  const callId = randomUUID();
  const permit = await record.permit(ctx, {
    tool,
    callId,
    input: inputOf(call),
    touches: touchesOf(call),
    title: call.title || undefined,
    reason: notes.join("\n"),
    // A rule made from a title alone would cover every call that the program gives that title.
    options: hasSubject(call) ? ["allow", "session", "always", "deny"] : ["allow", "deny"],
    data: { acp: call },
    signal,
  });
  if (permit.behavior === "deny") return reject();
  try {
    await calls.begin(call.toolCallId, callId);
  } catch {
    return reject();
  }
  return ctx.signal.aborted ? reject() : allow;
}
