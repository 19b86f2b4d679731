// A `chatAgent` that leads a team also takes turns that no message began. No `onMessage` waits for their replies, so
// the gateway reads them from the log of the session that a thread is bound to.
import type { SessionClient, SessionSummary } from "../client/types.ts";
import { ROOT } from "../mailbox/subject.ts";
import { UNASKED_REPLY_EVENT } from "../util/chat-marks.ts";
import { hasCode } from "../util/errors.ts";
import { plainText } from "../util/text.ts";
import type { ThreadRecord } from "./gateway-store.ts";
import { post } from "./outbox.ts";
import { jobCount } from "./queue.ts";
import { splitReply } from "./split.ts";
import type { GatewayContext, Thread } from "./thread.ts";
import type { Binding } from "./types.ts";

type LogPosition = NonNullable<ThreadRecord["read"]>;

/** Only a gateway that takes turns holds conversations. Any other posts nothing but requests. */
function sessionOf(context: GatewayContext, binding: Binding | undefined): SessionClient | undefined {
  const converses = context.listening && context.onMessage !== undefined;
  return converses && binding && "session" in binding ? context.client.session(binding.session) : undefined;
}

async function endOfLog(session: SessionClient): Promise<LogPosition> {
  const { log_id = "", seq = 0 }: Partial<SessionSummary> = await session
    .summary()
    .catch((error: unknown) => (hasCode(error, "not_found") ? {} : Promise.reject(error)));
  return { log_id, seq };
}

/** Has a thread that is newly bound begin at the end of its session's log, so that nothing older is posted. */
export async function markLogPosition({ context, record }: Thread): Promise<void> {
  const { binding, read } = record;
  const session = read ? undefined : sessionOf(context, binding);
  const end = session && (await endOfLog(session));
  if (end && record.binding === binding) record.read ??= end;
}

/** An agent below another talks to that one, and not to people. */
async function isAtTop(session: SessionClient, agentId: string): Promise<boolean> {
  const { agents } = (await session.snapshot()).tree;
  return agents.some(({ id, parent_id }) => id === agentId && parent_id === ROOT);
}

/** Posts those that the log has gained. Resolves with false if it has to be called again. */
export async function postUnaskedReplies(thread: Thread): Promise<boolean> {
  const { context, record } = thread;
  const { channel, store, signal } = context;
  const { binding } = record;
  const session = sessionOf(context, binding);
  if (!session) return true;
  const end = await endOfLog(session);
  // The reply of a turn that is under way may be older than they are.
  if (jobCount(thread.turns) > 0 || record.binding !== binding) return false;
  if (!record.read) {
    record.read = end;
    await store.save(record);
  }
  const { log_id } = end;
  const after = record.read.log_id === log_id ? record.read.seq : 0;
  if (after >= end.seq) return true;
  for await (const { seq, message } of session.events({ after, logId: log_id, signal })) {
    const isReply = message.kind === "custom" && message.name === UNASKED_REPLY_EVENT;
    const text = isReply && (await isAtTop(session, message.agent_id)) ? Object(message.data).text : "";
    const parts =
      typeof text === "string" && text.trim() ? splitReply(plainText(text), channel.maxLength) : [];
    if (record.binding !== binding) return false;
    // As with any reply, a post that has failed five times is given up. One that `close()` cut short is left for the next start.
    for (const part of parts) if (!(await post(thread, { text: part })) && signal.aborted) return false;
    if (record.binding !== binding) return false;
    record.read = { log_id, seq };
    if (parts.length > 0) await store.save(record);
    if (seq >= end.seq) break;
  }
  return true;
}
