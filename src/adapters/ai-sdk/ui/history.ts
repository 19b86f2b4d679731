import { createUIMessageStream, type UIMessage, type UIMessageChunk } from "ai";
import type { Conversation } from "../../../front-end/conversation.ts";
import type { Page } from "../../../front-end/turns.ts";
import { Reply } from "./reply.ts";

/** The SDK builds the message, so that it has the shape of the installed version. */
function messageFrom(chunks: readonly UIMessageChunk[]): Promise<UIMessage> {
  return new Promise((resolve, reject) => {
    createUIMessageStream({
      execute({ writer }) {
        for (const chunk of chunks) writer.write(chunk);
      },
      onFinish: ({ responseMessage }) => resolve(responseMessage),
    })
      .pipeTo(new WritableStream())
      .catch(reject);
  });
}

/** A page of the conversation as the `messages` that `useChat` starts from. The first says where the page before it ends. */
export async function historyOf(
  conversation: Conversation,
  { turns, before }: Page,
  isLatest: boolean,
): Promise<UIMessage[]> {
  const { asks, fileUrl } = conversation;
  const messages: UIMessage[] = [];
  for (const turn of turns) {
    const { mail, items } = turn;
    if (mail) {
      const files = mail.attachments.map((file) => ({
        type: "file" as const,
        filename: file.name,
        mediaType: file.media_type,
        url: fileUrl(file),
      }));
      const text = mail.text === "" && files.length > 0 ? [] : [{ type: "text" as const, text: mail.text }];
      const metadata = turn === turns[0] && before !== undefined && { metadata: { before } };
      messages.push({ id: mail.id, role: "user", parts: [...files, ...text], ...metadata });
    }
    const isLast = isLatest && turn === turns.at(-1);
    const reply = new Reply(conversation, mail, undefined, isLast);
    const shown = reply.replay(items);
    const asking = isLast && asks.length > 0;
    if (shown.length === 0 && !asking && !mail?.stopped && !(isLast && conversation.waiting)) continue;
    const end = reply.finish(asking ? { why: "asks", asks } : { why: "done" });
    messages.push(await messageFrom([...reply.begin(), ...shown, ...end]));
  }
  return messages;
}
