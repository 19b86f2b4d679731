import type { Answer, InboxRequest } from "../mailbox/request-schema.ts";
import { readReply } from "../views/reply.ts";
import type { InboundMessage } from "./channel.ts";
import { covers } from "./ledger.ts";
import { say } from "./outbox.ts";
import { isWord, meaningOf, type Typed } from "./pointing.ts";
import type { Thread } from "./thread.ts";
import { startTurn } from "./turns.ts";
import { optionsOf, outcomeOf, stillPending, tagOf, wholeOf } from "./wording.ts";

const KEPT_SEEN = 100;

type Choice = Answer | "show" | "dismiss" | undefined;

function readTyped(request: InboxRequest, text: string): Choice {
  const isOption = optionsOf(request).some((label) => label.toLowerCase() === text.trim().toLowerCase());
  if (!isOption && isWord(text, "show")) return "show";
  if (request.kind === "notification") return isWord(text, "dismiss") ? "dismiss" : undefined;
  return readReply(request, text);
}

/** Not read as text, since an option may itself be called "deny". */
function readButton(request: InboxRequest, choice: string): Choice {
  if (choice === "show" || choice === "dismiss") return choice;
  if (choice === "allow" || choice === "deny") return { behavior: choice };
  if (choice === "always") return { behavior: "allow", remember: "always" };
  const label = /^\d+$/.test(choice) ? optionsOf(request)[Number(choice)] : undefined;
  if (label === undefined) return undefined;
  const question = request.questions?.[0];
  return { behavior: "allow", ...(question ? { answers: { [question.id]: label } } : { mode: label }) };
}

async function answer(
  thread: Thread,
  message: InboundMessage,
  id: string,
  read: (request: InboxRequest) => Choice,
): Promise<void> {
  const { channel, client, ledger, report } = thread.shared;
  const prompt = thread.prompts.get(id);
  const tell = (text: string): void => say(thread, text, prompt);
  const request = await client.inbox.get(id);
  if (!request) return tell(outcomeOf(id, request));
  if (!covers(thread.record.binding, request)) {
    return tell(`This thread is not bound to the session or inbox of ${tagOf(id)}. Answer it elsewhere.`);
  }
  const choice = read(request);
  if (choice === "show") return tell(wholeOf(request));
  const late = (settled: InboxRequest | undefined): void =>
    tell(`Too late, so nothing was changed.\n${outcomeOf(id, settled)}`);
  if (request.status !== "pending") return late(request);
  if (!choice) return tell(stillPending(request));

  const { id: person, name } = message.from;
  const options = { by: name ? `${name} (${person})` : person };
  const result = await (choice === "dismiss"
    ? client.inbox.dismiss(id, options)
    : client.inbox.answer(id, choice, options));
  if (!result.ok) {
    const refused = result.reason === "invalid" || result.reason === "forbidden";
    return refused ? tell(stillPending(request, result.message)) : late(result.request);
  }
  // For a button, the edit of the prompt is answer enough.
  if ("text" in message || !channel.edit || !prompt) tell(outcomeOf(id, result.request));
  if (!prompt) return;
  prompt.answered_by = person;
  if (request.kind !== "notification") thread.record.subject = id;
  await Promise.all([ledger.save(prompt), ledger.save(thread.record)]).catch(report);
}

async function takeTyped(thread: Thread, message: Typed): Promise<void> {
  const { seen } = thread.record;
  if (seen.includes(message.id) || message.text.trim() === "") return;
  if (seen.push(message.id) > KEPT_SEEN) seen.shift();
  // Saved first: a "yes" that is delivered again after a crash must not allow the next request.
  await thread.shared.ledger.save(thread.record);
  const meaning = await meaningOf(thread, message);
  if (meaning.kind === "turn") return startTurn(thread, message);
  if (meaning.kind === "unclear") return say(thread, meaning.reply);
  return answer(thread, message, meaning.request, (request) => readTyped(request, meaning.text));
}

/** Acts on a message from a listed person, in the order of arrival. Never rejects. */
export function take(thread: Thread, message: InboundMessage): Promise<void> {
  return thread.incoming.run(async () => {
    try {
      if ("text" in message) return await takeTyped(thread, message);
      const [id = "", choice = ""] = message.button.split(" ");
      await answer(thread, message, id, (request) => readButton(request, choice));
    } catch (error) {
      thread.shared.report(error);
      say(thread, "That may not have been recorded, because of a fault at the host. Send it again.");
    }
  });
}
