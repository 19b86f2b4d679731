import type { Answer, InboxRequest } from "../mailbox/request-schema.ts";
import { exceedsBytes } from "../util/json.ts";
import { MAIL_BYTES } from "../util/limits.ts";
import { isUnfinished } from "../views/executions.ts";
import { readReply } from "../views/reply.ts";
import { forShown, whyNotAnswer } from "../views/terms.ts";
import type { InboundMessage, TextMessage } from "./channel.ts";
import { postInFull } from "./delivery.ts";
import { formatOutcome, formatStillPending, line, optionLabelsOf, tagOf } from "./format.ts";
import { bindingCovers } from "./gateway-store.ts";
import { suggestedRuleOf } from "./grants.ts";
import { queueReply } from "./outbox.ts";
import { personOf } from "./people.ts";
import { fitsInChat, fitsInPrompt, formatNotShown } from "./prompt.ts";
import { isKeyword, REPEAT_WINDOW_MS, resolveRequest } from "./resolve-request.ts";
import type { Thread } from "./thread.ts";
import { startTurn } from "./turns.ts";

const MAX_SEEN_IDS = 100;

/** What a person asked for. `undefined` when the message is no clear answer. */
type Choice = Answer | "show" | "more" | "dismiss" | undefined;

function allowRule(request: InboxRequest): Choice {
  const rule = suggestedRuleOf(request);
  return rule === undefined ? undefined : { behavior: "allow", remember: "always", rule };
}

function parseText(request: InboxRequest, text: string, isCut: boolean): Choice {
  const isOption = optionLabelsOf(request).some((label) => label.toLowerCase() === text.trim().toLowerCase());
  if (!isOption && isKeyword(text, "show")) return "show";
  if (!isOption && isKeyword(text, "more") && (isCut || request.kind !== "question")) return "more";
  if (request.kind === "notification") return isKeyword(text, "dismiss") ? "dismiss" : undefined;
  if (request.kind === "approval" && isKeyword(text, "allow rule")) return allowRule(request);
  return readReply(request, text);
}

/** A button holds a keyword or an option's index, never its label: an option may itself be called "deny". */
function parseButton(request: InboxRequest, choice: string): Choice {
  if (choice === "show" || choice === "more" || choice === "dismiss") return choice;
  if (choice === "allow" || choice === "deny") return { behavior: choice };
  if (choice === "always" || choice === "schedule") return { behavior: "allow", remember: choice };
  if (choice === "rule") return allowRule(request);
  const label = /^\d+$/.test(choice) ? optionLabelsOf(request)[Number(choice)] : undefined;
  if (label === undefined) return undefined;
  const question = request.questions?.[0];
  return { behavior: "allow", ...(question ? { answers: { [question.id]: label } } : { mode: label }) };
}

const nameIn = ({ from }: InboundMessage): string => line(from.name ?? from.id, 100);

async function applyChoice(
  thread: Thread,
  message: InboundMessage,
  id: string,
  read: (request: InboxRequest, isCut: boolean) => Choice,
  revision: number | undefined,
): Promise<void> {
  const { channel, client, clock, people, store, report } = thread.context;
  const prompt = thread.prompts.get(id);
  const reply = (text: string): void => queueReply(thread, text, prompt);
  const request = await client.inbox.get(id);
  if (!request) return reply(formatOutcome(id, request));
  if (!bindingCovers(thread.record.binding, request, clock.now())) {
    return reply(`This thread is not bound to the session or inbox of ${tagOf(id)}. Answer it elsewhere.`);
  }
  const isCut = !fitsInPrompt(request, channel.maxLength) && !thread.shownInFull.has(id);
  const choice = read(request, isCut);
  const person = personOf(people, message.from, request);
  const barrier =
    request.status === "pending" && choice !== "more" && whyNotAnswer(request, person, clock.now());
  if (barrier) return reply(`${tagOf(id)} is not for ${nameIn(message)} to answer. ${line(barrier, 600)}`);
  if (choice === "show" || choice === "more") return postInFull(thread, request, choice);
  const replyTooLate = (settled: InboxRequest | undefined): void =>
    reply(`Too late, so nothing was changed.\n${formatOutcome(id, settled)}`);
  if (request.status !== "pending") return replyTooLate(request);
  // A button that allows is only ever posted below the whole request, so one that cannot be posted whole has none.
  const unseen = "text" in message ? isCut : !fitsInChat(request, channel.maxLength);
  if (unseen && choice !== "dismiss" && choice?.behavior !== "deny") {
    return reply(formatNotShown(request, channel.maxLength));
  }
  if (!choice) return reply(formatStillPending(request));
  if (choice !== "dismiss" && choice.behavior === "allow" && revision !== request.revision)
    return reply(
      `${tagOf(id)} was edited, so that did not count. Read it as it now stands, and answer again.`,
    );

  const result = await (choice === "dismiss"
    ? client.inbox.dismiss(id, person)
    : client.inbox.answer(id, forShown(request, choice), person));
  if (!result.ok) {
    const refused = result.reason === "invalid" || result.reason === "forbidden";
    return refused ? reply(formatStillPending(request, result.message)) : replyTooLate(result.request);
  }
  if (result.request.status === "pending") {
    // The next delivery tells the thread how it stands.
    if ("text" in message && channel.edit)
      reply(`${tagOf(id)}: the allow of ${nameIn(message)} is counted. It needs more.`);
    return;
  }
  // A button press needs no reply when the prompt itself is about to be edited to show the outcome.
  if ("text" in message || !channel.edit || !prompt) {
    // This reply is never edited, so it leaves out how a call stands that has not ended.
    const settled = result.request;
    reply(formatOutcome(id, isUnfinished(settled) ? { ...settled, execution: undefined } : settled));
  }
  if (!prompt) return;
  prompt.answered_by = message.from.id;
  if (request.kind !== "notification") thread.record.subject = id;
  await Promise.all([store.save(prompt), store.save(thread.record)]).catch(report);
}

async function handleText(thread: Thread, message: TextMessage, origin: () => Thread): Promise<void> {
  const { seen } = thread.record;
  if (seen.includes(message.id) || message.text.trim() === "") return;
  if (seen.push(message.id) > MAX_SEEN_IDS) seen.shift();
  // Saved first: a "yes" that is delivered again after a crash must not allow the next request.
  await thread.context.store.save(thread.record);
  if (exceedsBytes(message.text, MAIL_BYTES))
    return queueReply(thread, `That message is over ${MAIL_BYTES} bytes, so it was not read. Send less.`);
  const replyTo = message.replyTo ?? (await message.fetchReplyTo?.());
  const resolved = await resolveRequest(thread, { ...message, replyTo });
  if (resolved.kind === "turn") return startTurn(origin(), message, thread);
  if (resolved.kind === "unclear") return queueReply(thread, resolved.reply);
  const { revision, posted_at = 0, messages = [] } = thread.prompts.get(resolved.request) ?? {};
  // A text that quotes nothing, and comes just as an edit is posted, was written for the call before that edit.
  const { at = thread.context.clock.now() } = message;
  const sawEdit = (replyTo !== undefined && messages.includes(replyTo)) || at >= posted_at + REPEAT_WINDOW_MS;
  return applyChoice(
    thread,
    message,
    resolved.request,
    (request, isCut) => parseText(request, resolved.text, isCut),
    sawEdit ? revision : undefined,
  );
}

/**
 * Acts on a message from a listed person, in the order of arrival. Never rejects.
 * `thread` has the prompts. `origin` gives where the message was written, which may be a thread under it.
 */
export function handleInbound(thread: Thread, message: InboundMessage, origin: () => Thread): Promise<void> {
  return thread.incoming.add(async () => {
    try {
      if ("text" in message) return await handleText(thread, message, origin);
      const [id = "", choice = "", revision] = message.button.split(" ", 3);
      await applyChoice(
        thread,
        message,
        id,
        (request) => parseButton(request, choice),
        revision ? Number(revision) : undefined,
      );
    } catch (error) {
      thread.context.report(error);
      queueReply(thread, "That may not have been recorded, because of a fault at the host. Send it again.");
    }
  });
}
