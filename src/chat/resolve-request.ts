import type { InboxRequest } from "../mailbox/request-schema.ts";
import { readReply, readVerdict } from "../views/reply.ts";
import { blocks, takesText } from "../views/requests.ts";
import type { TextMessage } from "./channel.ts";
import { formatWhichRequest, tagOf } from "./format.ts";
import { bindingCovers } from "./gateway-store.ts";
import type { Thread } from "./thread.ts";

export type Resolution =
  | { readonly kind: "answer"; readonly request: string; readonly text: string }
  | { readonly kind: "unclear"; readonly reply: string }
  | { readonly kind: "turn" };

/** Services round a message's time down to the second, and their clocks are not ours. */
const CLOCK_SKEW_MS = 2000;
/** For this long after a prompt is settled, a bare "yes" from someone who did not settle it may still be meant for it. */
const TYPING_WINDOW_MS = 10_000;

/** The same verdict this soon after one's own answer, or after the next prompt appeared, may be that answer sent twice. */
export const REPEAT_WINDOW_MS = 3000;

const TAGGED = /^\s*(#[0-9a-z]{5})(?:[\s:,]+(.*))?$/is;
const LOOKS_LIKE_VERDICT =
  /^\W*(y|yes|yeah|yep|ok|okay|sure|always|no|nope|don['’]?t|do not|go ahead|lgtm)\b|\b(allow|approved?|deny|reject)\b/i;

/** The tag that a text starts with, as in "#k3f9a yes". */
export const tagIn = (text: string): string | undefined => TAGGED.exec(text)?.[1];

export const isKeyword = (text: string, word: "show" | "more" | "dismiss" | "allow rule"): boolean =>
  text.trim().toLowerCase() === word;

/** Whether a text with no tag or quote is an attempt to answer this request, and not other talk. */
function triesToAnswer(request: InboxRequest, text: string): boolean {
  if (request.kind === "notification") return isKeyword(text, "dismiss");
  if (
    isKeyword(text, "show") ||
    isKeyword(text, "more") ||
    readVerdict(text) ||
    LOOKS_LIKE_VERDICT.test(text)
  )
    return true;
  const answer = readReply(request, text);
  if (answer?.behavior !== "allow") return false;
  return (request.questions ?? []).every((question) => {
    const { id, options = [] } = question;
    const chosen = [answer.answers?.[id] ?? []].flat();
    const offered = chosen.length > 0 && chosen.every((one) => options.some(({ label }) => label === one));
    return offered || (takesText(question) && blocks(request));
  });
}

interface Candidate {
  readonly id: string;
  /** `undefined` if its session was deleted. */
  readonly request: InboxRequest | undefined;
  readonly postedAt: number;
}

/**
 * The prompts that a message without a tag or quote may be meant for. That includes some that it can no longer
 * answer, such as one just settled or one of the thread's former binding, so that it does not pass on to the next.
 */
async function candidatesFor(thread: Thread, { text, from }: TextMessage, at: number): Promise<Candidate[]> {
  const { posting } = thread;
  const prompts = [...thread.prompts.values()];
  const lastPostedAt = prompts.at(-1)?.posted_at ?? -Infinity;
  const behavior = isKeyword(text, "allow rule") ? "allow" : readVerdict(text)?.behavior;
  const candidates: Candidate[] = [];
  for (const { request: id, posted_at, answered_by, closed_at = Infinity } of prompts) {
    if (closed_at <= at - TYPING_WINDOW_MS) continue;
    const request = await thread.context.client.inbox.get(id);
    const mayBeRepeat =
      behavior !== undefined &&
      behavior === request?.answer?.behavior &&
      at < Math.max(request.settled_at ?? at, lastPostedAt) + REPEAT_WINDOW_MS;
    if (answered_by !== from.id || mayBeRepeat) candidates.push({ id, request, postedAt: posted_at });
  }
  if (posting) candidates.push({ id: posting.id, request: posting, postedAt: Infinity });
  return candidates.filter(
    ({ request }) => (request?.kind === "notification") === isKeyword(text, "dismiss"),
  );
}

/** Works out which request a message is about. When in doubt it asks, since a wrong guess could allow something. */
export async function resolveRequest(thread: Thread, message: TextMessage): Promise<Resolution> {
  const { client, clock, onMessage } = thread.context;
  const { text, replyTo, at = clock.now() } = message;
  const prompts = [...thread.prompts.values()];

  const [, tag, rest = ""] = TAGGED.exec(text) ?? [];
  const tagged = prompts.filter(({ request }) => tagOf(request) === tag?.toLowerCase());
  const quoted = prompts.find(({ messages }) => replyTo !== undefined && messages.includes(replyTo));
  const named = tagged.length === 1 ? tagged[0] : tagged.find((prompt) => prompt === quoted);
  if (named) return { kind: "answer", request: named.request, text: rest };
  if (tag && (tagged.length > 0 || readVerdict(rest))) {
    return {
      kind: "unclear",
      reply: `${tag} does not name one request here. Reply to the request's message.`,
    };
  }
  if (quoted) return { kind: "answer", request: quoted.request, text };

  const candidates = await candidatesFor(thread, message, at);
  const pending = candidates.flatMap(({ request }) =>
    request?.status === "pending" && bindingCovers(thread.record.binding, request, clock.now())
      ? [request]
      : [],
  );
  // Without `onMessage` there are no turns, so any text is an attempt to answer.
  if (pending.some((request) => !onMessage || triesToAnswer(request, text))) {
    const [only] = candidates;
    const postedBefore = only !== undefined && only.postedAt <= at + CLOCK_SKEW_MS;
    return postedBefore && candidates.length === 1 && replyTo === undefined
      ? { kind: "answer", request: only.id, text }
      : { kind: "unclear", reply: formatWhichRequest(pending) };
  }

  const { subject } = thread.record;
  const last = subject !== undefined && replyTo === undefined ? await client.inbox.get(subject) : undefined;
  const verdict = readVerdict(text);
  // "No idea why that failed" reads as a denial, but with nothing pending it is just talk.
  if (last && last.status !== "pending" && verdict && (!onMessage || !/^\s*no\s+\w/i.test(text))) {
    return { kind: "answer", request: last.id, text };
  }
  return !onMessage && verdict ? { kind: "unclear", reply: formatWhichRequest(pending) } : { kind: "turn" };
}
