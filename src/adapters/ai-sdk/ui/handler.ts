import { unescape as unescapePath } from "node:querystring";
import { UI_MESSAGE_STREAM_HEADERS, type UIMessageChunk } from "ai";
import type { Context } from "hono";
import * as z from "zod/mini";
import { verdictAnswer } from "../../../front-end/answers.ts";
import { type Conversation, MAX_LISTED, type PostedMessage } from "../../../front-end/conversation.ts";
import type { Change } from "../../../front-end/items.ts";
import {
  type FetchHandler,
  type FrontEndOptions,
  frontEndServer,
  type Send,
} from "../../../front-end/server.ts";
import type { Env } from "../../../server/access.ts";
import { bodyOf } from "../../../server/body.ts";
import { statusOf } from "../../../server/failures.ts";
import { hasCode, SealboxError } from "../../../util/errors.ts";
import { isRecord } from "../../../util/json.ts";
import { nameSchema } from "../../../util/names.ts";
import { clip } from "../../../util/text.ts";
import { validate } from "../../../util/validate.ts";
import { historyOf, turnsOf } from "./history.ts";
import { askFor, mailIdOf, type PartState, Reply } from "./reply.ts";

const bodySchema = z.lazy(() => {
  const text = z.optional(z.string());
  const approval = z.object({ id: z.string(), approved: z.optional(z.boolean()), reason: text });
  const part = z.object({
    type: z.string(),
    text,
    toolCallId: text,
    state: text,
    approval: z.optional(approval),
  });
  const message = z.object({
    id: z.string(),
    role: z.string(),
    metadata: z.optional(z.unknown()),
    parts: z.array(part).check(z.maxLength(MAX_LISTED)),
  });
  return z.object({
    id: nameSchema,
    messages: z.array(message).check(z.minLength(1), z.maxLength(MAX_LISTED)),
    trigger: text,
    messageId: text,
  });
});

type Body = z.output<typeof bodySchema>;
type Message = Body["messages"][number];
type Out = Send<UIMessageChunk>;

const MOVED_ON = { behavior: "deny", message: "The user did not answer, and sent a new message instead." };

function posted({ id, role, parts }: Message): PostedMessage {
  const texts = parts.filter(({ type }) => type === "text").map(({ text }) => text);
  return {
    id: mailIdOf(id),
    role,
    text: parts.some(({ type }) => type === "file") ? undefined : texts.join("\n"),
  };
}

function toolsOf({ parts }: Message): Map<string, PartState> {
  const tools = new Map<string, PartState>();
  for (const { toolCallId, state, approval } of parts) {
    const open = approval?.approved === false ? "refused" : "open";
    if (toolCallId) tools.set(toolCallId, state?.startsWith("output-") ? "ended" : open);
  }
  return tools;
}

/** One part for each request, so that repeating a part does not repeat its work. */
function approvalsIn(messages: readonly Message[]): Map<string, Message["parts"][number]> {
  return new Map(
    messages.flatMap(({ parts }) =>
      parts.flatMap((part) => (part.approval ? [[part.approval.id, part] as const] : [])),
    ),
  );
}

/** Gives the answers that the messages hold. If one is refused, its part asks again. */
async function giveAnswers(
  conversation: Conversation,
  messages: readonly Message[],
  send?: Out,
): Promise<void> {
  for (const { state, approval } of approvalsIn(messages).values()) {
    if (state !== "approval-responded" || approval?.approved === undefined) continue;
    const { id, approved, reason } = approval;
    try {
      await conversation.answer(id, (request) => verdictAnswer(request, approved, reason));
    } catch (error) {
      if (!hasCode(error, "invalid") && !hasCode(error, "forbidden")) throw error;
      if (!send) continue;
      await send(conversation.asks.filter(({ request }) => request.id === id).map(askFor));
      throw error;
    }
  }
}

async function follow(conversation: Conversation, reply: Reply, send: Out): Promise<void> {
  const show = (changes: readonly Change[]): Promise<void> | undefined => {
    const chunks = changes.flatMap((change) => reply.show(change));
    return chunks.length > 0 ? send([...chunks, reply.metadata()]) : undefined;
  };
  try {
    await send(reply.finish(await conversation.follow(show)));
  } catch (error) {
    await send(reply.close());
    throw error;
  }
}

/** Sends the reply to a mail, by default the latest, from its start. */
async function replay(conversation: Conversation, send: Out, mailId?: string): Promise<void> {
  const turns = turnsOf(conversation.thread);
  const from = turns.findIndex(({ mail }) => mailId !== undefined && mail?.id === mailId);
  const shown = turns.slice(from);
  const reply = new Reply(conversation.thread, shown[0]?.mail);
  await send([...reply.begin(), ...reply.replay(shown.flatMap(({ items }) => items))]);
  await follow(conversation, reply, send);
}

async function startTurn(body: Body, conversation: Conversation, send: Out): Promise<void> {
  await conversation.catchUp();
  const sent = await conversation.send(body.messages.map(posted), body.trigger === "regenerate-message");
  // `useChat` posts answers only from its last message, so a request that is left in an earlier one would wait for ever.
  await giveAnswers(conversation, body.messages);
  for (const id of approvalsIn(body.messages).keys()) await conversation.answer(id, () => MOVED_ON);
  await conversation.catchUp();
  await replay(conversation, send, sent.at(-1)?.id ?? body.messages.at(-1)?.id);
}

/** Adds to an assistant's message what has happened since its stream ended, beginning with its answers. */
async function continueTurn(body: Body, conversation: Conversation, send: Out): Promise<void> {
  const { thread } = conversation;
  const last = body.messages.at(-1) as Message;
  const message = body.messages.find(({ id, role }) => id === body.messageId && role === "assistant") ?? last;
  const { seq } = isRecord(message.metadata) ? message.metadata : { seq: undefined };
  await conversation.catchUp(undefined, message === last && typeof seq === "number" ? seq : Infinity);
  const mail = thread.items.get(mailIdOf(message.id));
  const tools = toolsOf(message);
  const reply = new Reply(thread, mail, tools);
  if (reply.id !== message.id)
    throw new SealboxError(
      "not_found",
      `Conversation "${body.id}" has no message "${clip(message.id, 100)}". Load it again.`,
    );
  await giveAnswers(conversation, [message], send);
  await send([
    ...reply.begin(),
    ...reply.replay([...tools.keys()].flatMap((id) => thread.items.get(id) ?? [])),
  ]);
  if (message === last) await follow(conversation, reply, send);
  else await send(reply.finish({ why: "done" }));
}

/**
 * A fetch handler for `useChat`, versions 6 and 7. A chat is the session of that id, and a user's message is a mail to
 * `agent`. A stream ends with the reply, or with approval parts whose responses answer the requests. Under any
 * path, it takes the POST, `GET ID/messages` for the history, and `GET ID/stream`, which replays and follows the latest reply.
 */
export function uiMessageStream(options: FrontEndOptions): FetchHandler {
  // `useChat` makes the body of a refusal the message of its error.
  const server = frontEndServer(
    "uiMessageStream",
    options,
    (failure) => new Response(failure.error.message, { status: statusOf(failure) }),
  );
  const stream = (
    c: Context<Env>,
    id: string,
    run: (conversation: Conversation, send: Out) => Promise<void>,
  ): Response => {
    const response = server.stream<UIMessageChunk>(c, id, {
      run,
      fail: ({ message }) => [{ type: "error", errorText: message }],
      last: "[DONE]",
    });
    const marker = "x-vercel-ai-ui-message-stream";
    response.headers.set(marker, UI_MESSAGE_STREAM_HEADERS[marker]);
    return response;
  };
  server.app.post("*", async (c) => {
    const body = await bodyOf(c, bodySchema);
    const turn = body.messages.at(-1)?.role === "assistant" ? continueTurn : startTurn;
    await server.open(c, body.id).checkCount(body.messages.map(posted));
    return stream(c, body.id, (conversation, send) => turn(body, conversation, send));
  });
  server.app.all("*", async (c) => {
    const [, given, what] = /\/([^/]+)\/(messages|stream)$/.exec(new URL(c.req.url).pathname) ?? [];
    if (given === undefined || c.req.method !== "GET")
      throw new SealboxError(
        "not_found",
        "There is no such route. POST a chat, or GET ID/messages or ID/stream.",
      );
    const id = validate(nameSchema, unescapePath(given), "id of the chat");
    const conversation = server.open(c, id);
    if (what === "messages")
      return Response.json(await conversation.catchUp().then(() => historyOf(conversation)));
    if (!(await conversation.exists())) return new Response(null, { status: 204 });
    // A reply that is complete is sent too, since it may have ended after the front end last heard of it.
    return stream(c, id, (following, send) => following.catchUp().then(() => replay(following, send)));
  });
  return async (request) => server.app.fetch(request);
}
