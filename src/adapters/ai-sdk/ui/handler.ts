import { UI_MESSAGE_STREAM_HEADERS, type UIMessageChunk } from "ai";
import type { Context } from "hono";
import * as z from "zod/mini";
import { outputAnswer, verdictAnswer } from "../../../front-end/answers.ts";
import { type Conversation, MAX_LISTED } from "../../../front-end/conversation.ts";
import type { Change, UserItem } from "../../../front-end/items.ts";
import { pageQuery, routeOf, toolsSchema } from "../../../front-end/request-parts.ts";
import { type PostedMessage, trailingMessages } from "../../../front-end/sending.ts";
import {
  type FetchHandler,
  type FrontEndOptions,
  frontEndServer,
  type Send,
} from "../../../front-end/server.ts";
import { turnsOf } from "../../../front-end/turns.ts";
import type { Env } from "../../../server/access.ts";
import { bodyOf } from "../../../server/body.ts";
import { statusOf } from "../../../server/failures.ts";
import { hasCode, SealboxError } from "../../../util/errors.ts";
import { isRecord } from "../../../util/json.ts";
import { nameSchema } from "../../../util/names.ts";
import { clip } from "../../../util/text.ts";
import { historyOf } from "./history.ts";
import { askFor, mailIdOf, type PartState, Reply } from "./reply.ts";

const bodySchema = z.lazy(() => {
  const text = z.optional(z.string());
  const approval = z.object({ id: z.string(), approved: z.optional(z.boolean()), reason: text });
  const part = z.object({
    type: z.string(),
    text,
    toolCallId: text,
    state: text,
    url: text,
    filename: text,
    mediaType: text,
    output: z.optional(z.unknown()),
    errorText: text,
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
    tools: z.catch(toolsSchema, undefined),
  });
});

type Body = z.output<typeof bodySchema>;
type Message = Body["messages"][number];
type Out = Send<UIMessageChunk>;

function posted({ id, role, parts }: Message): PostedMessage {
  const texts = parts.filter(({ type }) => type === "text").map(({ text }) => text);
  const files = parts.flatMap(({ type, url = "", filename: name, mediaType }) =>
    type === "file" ? { url, name, mediaType } : [],
  );
  return { id, role, text: texts.join("\n"), files };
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

/** Gives the answers, and the outputs of the front end's tools, that the messages hold. If one is refused, its part asks again. */
async function giveAnswers(
  conversation: Conversation,
  messages: readonly Message[],
  send?: Out,
): Promise<void> {
  const parts = new Map(
    messages.flatMap(({ parts }) => parts.map((part) => [part.toolCallId, part] as const)),
  );
  for (const { id, byClient, request } of conversation.asks) {
    const { state, output, errorText = "" } = (byClient && parts.get(id)) || {};
    if (state === "output-available" || state === "output-error")
      await conversation.answer(request.id, () =>
        outputAnswer(output, state === "output-error" ? errorText : undefined),
      );
  }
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

/**
 * `useChat` adds a message anew if its stream goes on after a later one has begun. So a reply ends without a word once
 * it is replaced, or once the person writes while it waits for someone else.
 */
async function follow(conversation: Conversation, reply: Reply, send: Out): Promise<void> {
  const { items, mails } = conversation.thread;
  const known = mails.size;
  let overtaken = false;
  const outdated = (): boolean => {
    overtaken ||=
      (reply.mail !== undefined && !items.has(reply.mail.id)) || (mails.size > known && conversation.waiting);
    return overtaken;
  };
  let said = "";
  const show = (changes: readonly Change[]): Promise<void> | undefined => {
    if (outdated()) return undefined;
    const chunks = changes.flatMap((change) => reply.show(change));
    const [before, status] = [said, JSON.stringify(reply.status)];
    said = status;
    return chunks.length > 0 || status !== before ? send([...chunks, reply.metadata()]) : undefined;
  };
  try {
    await show([]);
    const stop = await conversation.follow(show, outdated);
    await send(outdated() ? [{ type: "finish" }] : reply.finish(stop));
  } catch (error) {
    await send(reply.close());
    throw error;
  }
}

/** Sends the reply to a mail, by default the latest, from its start. */
async function replay(conversation: Conversation, send: Out, mail?: UserItem): Promise<void> {
  const turns = turnsOf(conversation.thread);
  const shown = turns.slice(turns.findIndex((turn) => mail !== undefined && turn.mail === mail));
  const [first] = shown;
  // Later turns are no part of it, unless their messages came while it was still owed.
  const isOver =
    shown.length > 1 && first?.mail !== undefined && !conversation.thread.turn.owes(first.mail.id);
  const reply = new Reply(conversation, first?.mail, undefined, !isOver);
  await send([...reply.begin(), ...reply.replay(isOver ? first.items : shown.flatMap(({ items }) => items))]);
  if (isOver) await send(reply.finish({ why: "done" }));
  else await follow(conversation, reply, send);
}

async function startTurn(body: Body, conversation: Conversation, send: Out): Promise<void> {
  await conversation.load();
  const mail = await conversation.send(body.messages.map(posted), {
    edited: body.messageId === body.messages.at(-1)?.id,
    regenerates: (known) => body.trigger === "regenerate-message" && conversation.isAnswered(known),
    tools: body.tools ?? [],
  });
  // `useChat` posts answers only from its last message, so a request that is left in an earlier one would wait for ever.
  await giveAnswers(conversation, body.messages);
  const shown = approvalsIn(body.messages);
  if (mail) await conversation.moveOn(mail, ({ byClient, request }) => byClient || shown.has(request.id));
  await conversation.catchUp();
  await replay(conversation, send, mail);
}

/** Adds to an assistant's message what has happened since its stream ended, beginning with its answers. */
async function continueTurn(body: Body, conversation: Conversation, send: Out): Promise<void> {
  const last = body.messages.at(-1) as Message;
  const message = body.messages.find(({ id, role }) => id === body.messageId && role === "assistant") ?? last;
  const { seq } = isRecord(message.metadata) ? message.metadata : { seq: undefined };
  const mailId = mailIdOf(message.id);
  await conversation.load(
    ({ mails }) => mails.has(mailId),
    message === last && Number.isSafeInteger(seq) ? (seq as number) : Infinity,
  );
  const { thread } = conversation;
  const mail = thread.mails.get(mailId);
  const tools = toolsOf(message);
  const reply = new Reply(conversation, mail, tools, message === last);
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
 * path, it takes the POST, `POST ID/stop`, `GET ID/messages` for the history, `GET ID/files/FILE`, and `GET ID/stream`, which replays and follows the latest reply.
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
    trailingMessages(body.messages.map(posted));
    return stream(c, body.id, (conversation, send) => turn(body, conversation, send));
  });
  server.app.all("*", async (c) => {
    const { id, what } = routeOf(c) ?? {};
    if (id === undefined)
      throw new SealboxError(
        "not_found",
        "There is no such route. POST a chat or ID/stop, or GET ID/messages or ID/stream.",
      );
    const conversation = server.open(c, id);
    if (what === "messages") {
      const [limit, before] = pageQuery(c);
      return Response.json(
        await historyOf(conversation, await conversation.page(limit, before), before === Infinity),
      );
    }
    if (!(await conversation.exists())) return new Response(null, { status: 204 });
    // A reply that is complete is sent too, since it may have ended after the front end last heard of it.
    return stream(c, id, (following, send) => following.load().then(() => replay(following, send)));
  });
  return async (request) => server.app.fetch(request);
}
