import * as z from "zod/mini";
import { type Conversation, MAX_LISTED, type PostedMessage } from "../../front-end/conversation.ts";
import {
  type FetchHandler,
  type FrontEndOptions,
  frontEndServer,
  type Send,
} from "../../front-end/server.ts";
import { bodyOf } from "../../server/body.ts";
import { SealboxError } from "../../util/errors.ts";
import { nameSchema } from "../../util/names.ts";
import { validate } from "../../util/validate.ts";
import { answerOf } from "./interrupts.ts";
import { type Event, Run } from "./run.ts";

const inputSchema = z.lazy(() =>
  z.object({
    threadId: nameSchema,
    runId: z.string().check(z.maxLength(256)),
    state: z.optional(z.unknown()),
    messages: z
      .array(z.object({ id: z.string(), role: z.string(), content: z.optional(z.unknown()) }))
      .check(z.maxLength(MAX_LISTED)),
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

const contentSchema = z.lazy(() =>
  z.union(
    [z.string(), z.array(z.object({ type: z.string(), text: z.optional(z.string()) }))],
    "expected a string or a list of parts",
  ),
);

type Input = z.output<typeof inputSchema>;

function posted({ id, role, content }: Input["messages"][number]): PostedMessage {
  const given = role === "user" ? validate(contentSchema, content, "content of a user's message") : "";
  if (typeof given === "string") return { id, role, text: given };
  const onlyText = given.every(({ type }) => type === "text");
  return { id, role, text: onlyText ? given.map(({ text }) => text).join("\n") : undefined };
}

async function runOnce(
  input: Input,
  messages: readonly PostedMessage[],
  conversation: Conversation,
  send: Send<Event>,
): Promise<void> {
  const { threadId, runId } = input;
  await send([{ type: "RUN_STARTED", threadId, runId, protocolVersion: "1.0" }]);
  await conversation.catchUp();
  // The mail goes first, so that an agent which an answer wakes finds it at its next step.
  const sent = await conversation.send(messages);
  for (const entry of input.resume ?? [])
    await conversation.answer(entry.interruptId, (request) => answerOf(request, entry));
  const run = new Run(conversation.thread, sent);
  await send(run.begin(input.state));
  const stop = await conversation.follow((changes) => send(changes.flatMap((change) => run.show(change))));
  const asks =
    stop.why === "asks" && stop.asks.map((ask) => ({ ...ask, request: conversation.shown(ask.request) }));
  await send(run.finish(asks ? { why: "asks", asks } : stop, { threadId, runId }));
}

/**
 * A fetch handler for AG-UI clients, such as `HttpAgent`, at any path. A thread is the session of that name, and a
 * user's message is a mail to `agent`. A run ends with the reply, or with interrupts whose `resume` answers the
 * requests. The agents go on between runs, and each run begins with the whole conversation as the log has it.
 */
export function agUiHandler(options: FrontEndOptions): FetchHandler {
  const { app, open, stream } = frontEndServer("agUiHandler", options);
  app.post("*", async (c) => {
    const input = await bodyOf(c, inputSchema);
    const messages = input.messages
      .filter(({ role }) => role !== "system" && role !== "developer")
      .map(posted);
    await open(c, input.threadId).checkCount(messages);
    return stream<Event>(c, input.threadId, {
      run: (conversation, send) => runOnce(input, messages, conversation, send),
      fail: ({ code, message }) => [{ type: "RUN_ERROR", code, message }],
    });
  });
  app.all("*", () => {
    throw new SealboxError("not_found", "This is an AG-UI endpoint. POST the input of a run to it.");
  });
  return async (request) => app.fetch(request);
}
