import type { Message } from "@ag-ui/core";
import * as z from "zod/mini";
import { outputAnswer } from "../../front-end/answers.ts";
import { type Conversation, MAX_LISTED } from "../../front-end/conversation.ts";
import type { UserItem } from "../../front-end/items.ts";
import { pageQuery, routeOf, toolsSchema } from "../../front-end/request-parts.ts";
import { type PostedMessage, trailingMessages } from "../../front-end/sending.ts";
import {
  type FetchHandler,
  type FrontEndOptions,
  frontEndServer,
  type Send,
} from "../../front-end/server.ts";
import { PAGE_TURNS, pageOf, turnsOf } from "../../front-end/turns.ts";
import { bodyOf } from "../../server/body.ts";
import { SealboxError } from "../../util/errors.ts";
import { isRecord } from "../../util/json.ts";
import { nameSchema } from "../../util/names.ts";
import { validate } from "../../util/validate.ts";
import { answerOf } from "./interrupts.ts";
import { messagesOfPage } from "./messages.ts";
import { type Event, Run } from "./run.ts";

const inputSchema = z.lazy(() =>
  z.object({
    threadId: nameSchema,
    runId: z.string().check(z.maxLength(256)),
    state: z.optional(z.unknown()),
    messages: z
      .array(z.looseObject({ id: z.string(), role: z.string(), content: z.optional(z.unknown()) }))
      .check(z.maxLength(MAX_LISTED)),
    tools: toolsSchema,
    forwardedProps: z.optional(z.unknown()),
    resume: z.nullish(
      z
        .array(
          z.object({
            interruptId: z.string(),
            status: z.enum(["resolved", "cancelled"]),
            payload: z.optional(z.unknown()),
          }),
        )
        .check(z.maxLength(MAX_LISTED)),
    ),
  }),
);

const contentSchema = z.lazy(() => {
  const text = z.optional(z.string());
  const source = z.object({ type: z.string(), value: text, mimeType: text });
  const part = z.object({
    type: z.string(),
    text,
    source: z.optional(source),
    metadata: z.optional(z.unknown()),
  });
  return z.union([z.string(), z.array(part)], "expected a string or a list of parts");
});

type Input = z.output<typeof inputSchema>;

function posted({ id, role, content }: Input["messages"][number]): PostedMessage {
  const given = role === "user" ? validate(contentSchema, content, "content of a user's message") : "";
  if (typeof given === "string") return { id, role, text: given, files: [] };
  const files = given.flatMap(({ type, source, metadata }) => {
    if (type === "text") return [];
    const { value = "", mimeType: mediaType } = source ?? {};
    const name = isRecord(metadata) && typeof metadata.filename === "string" ? metadata.filename : undefined;
    return { url: source?.type === "data" ? `data:;base64,${value}` : value, name, mediaType };
  });
  return {
    id,
    role,
    text: given.flatMap(({ type, text }) => (type === "text" ? [text] : [])).join("\n"),
    files,
  };
}

/**
 * The protocol regenerates by leaving a reply out, and a client that has lost its connection lacks one too. They differ
 * in the state, where the end of each run names its turn.
 */
function regenerates({ state, forwardedProps }: Input, conversation: Conversation, mail: UserItem): boolean {
  if (isRecord(forwardedProps) && forwardedProps.regenerate === true) return conversation.isAnswered(mail);
  const seen = conversation.thread.mails.get(Object(state).sealbox?.turn?.id);
  const { items = [] } = turnsOf(conversation.thread).find((turn) => turn.mail === mail) ?? {};
  const hasReply = items.some(({ kind }) => kind !== "agent");
  return seen !== undefined && seen.seq >= mail.seq && hasReply && conversation.isAnswered(mail);
}

/** A tool's result is a text or a list of parts. The model gets only text, since a file would reach it as base64. */
function outputOf(content: unknown): unknown {
  if (!Array.isArray(content)) return content;
  const { data: parts } = contentSchema.safeParse(content);
  if (!Array.isArray(parts)) return content;
  return parts
    .map(({ type, text }) => (type === "text" ? text : `(The tool's ${type} is left out.)`))
    .join("\n");
}

async function giveAnswers({ messages, resume }: Input, conversation: Conversation): Promise<void> {
  for (const { id, byClient, request } of conversation.asks) {
    const result = byClient
      ? messages.findLast(({ role, toolCallId }) => role === "tool" && toolCallId === id)
      : undefined;
    const error = typeof result?.error === "string" ? result.error : undefined;
    if (result) await conversation.answer(request.id, () => outputAnswer(outputOf(result.content), error));
  }
  for (const entry of resume ?? [])
    await conversation.answer(entry.interruptId, (request) => answerOf(request, entry));
}

/** The latest turns as the log has them, after any earlier ones that the client has. */
function snapshotOf(
  input: Input,
  conversation: Conversation,
): { messages: Message[]; before: number | undefined } {
  const page = pageOf(conversation.thread, PAGE_TURNS);
  const latest = messagesOfPage(conversation, page);
  const held = page.before === undefined ? 0 : input.messages.findIndex(({ id }) => id === latest[0]?.id);
  return {
    messages: [...(input.messages.slice(0, Math.max(0, held)) as Message[]), ...latest],
    before: page.before,
  };
}

async function runOnce(
  input: Input,
  messages: readonly PostedMessage[],
  conversation: Conversation,
  send: Send<Event>,
): Promise<void> {
  const { threadId, runId } = input;
  await send([{ type: "RUN_STARTED", threadId, runId, protocolVersion: "1.0" }]);
  await conversation.page(PAGE_TURNS);
  // The mail goes first, so that an agent which an answer wakes finds it at its next step.
  const mail = await conversation.send(messages, {
    regenerates: (known) => regenerates(input, conversation, known),
    tools: input.tools ?? [],
  });
  await giveAnswers(input, conversation);
  if (mail) await conversation.moveOn(mail, ({ byClient }) => byClient === true);
  // An edit may have dropped most of the page.
  await conversation.page(PAGE_TURNS);
  const run = new Run(conversation);
  await send(run.begin(snapshotOf(input, conversation), input.state));
  const { items, mails } = conversation.thread;
  const last = [...mails.keys()].at(-1);
  const stop = await conversation.follow(
    (changes) => send(changes.flatMap((change) => run.show(change))),
    () => last !== undefined && !items.has(last),
  );
  const asks =
    stop.why === "asks" && stop.asks.map((ask) => ({ ...ask, request: conversation.shown(ask.request) }));
  await send(run.finish(asks ? { why: "asks", asks } : stop, { threadId, runId }));
}

/**
 * A fetch handler for AG-UI clients, such as `HttpAgent`, at any path. A thread is the session of that name, and a
 * user's message is a mail to `agent`. A run ends with the reply, or with interrupts whose `resume` answers the
 * requests. The agents go on between runs, and each run begins with the latest turns as the log has them.
 * It also takes `POST ID/stop`, `GET ID/messages` for older turns, and `GET ID/files/FILE`.
 */
export function agUiHandler(options: FrontEndOptions): FetchHandler {
  const { app, open, stream } = frontEndServer("agUiHandler", options);
  app.post("*", async (c) => {
    const input = await bodyOf(c, inputSchema);
    const messages = input.messages
      .filter(({ role }) => role !== "system" && role !== "developer")
      .map(posted);
    trailingMessages(messages);
    return stream<Event>(c, input.threadId, {
      run: (conversation, send) => runOnce(input, messages, conversation, send),
      fail: ({ code, message }) => [{ type: "RUN_ERROR", code, message }],
    });
  });
  app.all("*", async (c) => {
    const route = routeOf(c);
    if (route?.what !== "messages")
      throw new SealboxError("not_found", "This is an AG-UI endpoint. POST the input of a run to it.");
    const conversation = open(c, route.id);
    const page = await conversation.page(...pageQuery(c));
    return Response.json({ messages: messagesOfPage(conversation, page), before: page.before });
  });
  return async (request) => app.fetch(request);
}
