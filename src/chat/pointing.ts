import type { InboxRequest } from "../mailbox/request-schema.ts";
import { readReply, readVerdict } from "../views/reply.ts";
import { blocks, takesText } from "../views/requests.ts";
import type { InboundMessage } from "./channel.ts";
import { covers } from "./ledger.ts";
import type { Thread } from "./thread.ts";
import { tagOf, whichOf } from "./wording.ts";

export type Typed = Extract<InboundMessage, { text: string }>;

export type Meaning =
  | { readonly kind: "answer"; readonly request: string; readonly text: string }
  | { readonly kind: "unclear"; readonly reply: string }
  | { readonly kind: "turn" };

/** Services round a message's time down to the second, and their clocks are not ours. */
const SKEW_MS = 2000;
/** For how long someone may still be typing to a prompt that someone else has settled. */
const TYPING_MS = 10_000;

const TAGGED = /^\s*(#[0-9a-z]{5})(?:[\s:,]+(.*))?$/is;
const HEDGED =
  /^\W*(y|yes|yeah|yep|ok|okay|sure|always|no|nope|don['’]?t|do not|go ahead|lgtm)\b|\b(allow|approved?|deny|reject)\b/i;

export const isWord = (text: string, word: "show" | "dismiss"): boolean => text.trim().toLowerCase() === word;

/** Whether a text that points at nothing is an attempt to answer this request, and not other talk. */
function addresses(request: InboxRequest, text: string): boolean {
  if (request.kind === "notification") return isWord(text, "dismiss");
  if (isWord(text, "show") || readVerdict(text) || HEDGED.test(text)) return true;
  const answer = readReply(request, text);
  if (answer?.behavior !== "allow") return false;
  return (request.questions ?? []).every((question) => {
    const { id, options = [] } = question;
    const chosen = [answer.answers?.[id] ?? []].flat();
    const offered = chosen.length > 0 && chosen.every((one) => options.some(({ label }) => label === one));
    return offered || (takesText(question) && blocks(request));
  });
}

/** Works out which request a message is about. When in doubt it asks, since a wrong guess could allow something. */
export async function meaningOf(thread: Thread, message: Typed): Promise<Meaning> {
  const { client, clock, onMessage } = thread.shared;
  const { text, from, replyTo, at = clock.now() } = message;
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

  const inView = prompts.filter(
    ({ answered_by, closed_at = Infinity }) => answered_by !== from.id && closed_at > at - TYPING_MS,
  );
  const requests = (await Promise.all(inView.map(({ request }) => client.inbox.get(request)))).filter(
    (request): request is InboxRequest =>
      request !== undefined &&
      covers(thread.record.binding, request) &&
      (request.kind === "notification") === isWord(text, "dismiss"),
  );
  const pending = requests.filter(({ status }) => status === "pending");
  // With no handler, nothing else can be meant.
  if (pending.some((request) => !onMessage || addresses(request, text))) {
    const [only] = requests;
    const seen = only && (thread.prompts.get(only.id)?.posted_at ?? Infinity) <= at + SKEW_MS;
    return seen && requests.length === 1 && replyTo === undefined
      ? { kind: "answer", request: only.id, text }
      : { kind: "unclear", reply: whichOf(pending) };
  }

  const { subject } = thread.record;
  const last = subject !== undefined && replyTo === undefined ? await client.inbox.get(subject) : undefined;
  const verdict = readVerdict(text);
  // "No idea why that failed" reads as a denial, but with nothing pending it is just talk.
  if (last && last.status !== "pending" && verdict && (!onMessage || !/^\s*no\s+\w/i.test(text))) {
    return { kind: "answer", request: last.id, text };
  }
  return !onMessage && verdict ? { kind: "unclear", reply: whichOf(pending) } : { kind: "turn" };
}
