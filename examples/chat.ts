// A Telegram bot that runs an agent for each message, and asks in the chat before the agent acts.
// Set TELEGRAM_BOT_TOKEN to your bot's token and TELEGRAM_USER_ID to your own numeric id, then write to the bot.
import { once } from "node:events";
import { createMemoryState } from "@chat-adapter/state-memory";
import { createTelegramAdapter } from "@chat-adapter/telegram";
import { Chat, type StateAdapter } from "chat";
import { type Context, localClient, openRuntime } from "sealbox";
import { chatSdkChannel, openGateway } from "sealbox/chat";
import { sqliteStore } from "sealbox/sqlite";

const user = process.env.TELEGRAM_USER_ID;
if (!user) throw new Error("TELEGRAM_USER_ID is not set. Set it to the numeric id of your Telegram account.");

const chat = new Chat({
  userName: "sealbox",
  adapters: { telegram: createTelegramAdapter({ mode: "polling" }) },
  // The cast is for state-memory 4.41, whose types come from its own, older copy of chat.
  state: createMemoryState() as unknown as StateAdapter,
  concurrency: "concurrent",
});
const store = sqliteStore(".sealbox/sealbox.db");
const runtime = await openRuntime({ store, session: "telegram" });

const shouter = (text: string) => (ctx: Context) =>
  ctx.tool("Shout", { text }, (input) => input.text.toUpperCase());

const gateway = await openGateway({
  client: localClient(runtime),
  channel: chatSdkChannel(chat),
  store,
  people: [`telegram:${user}`],
  onMessage: ({ text, signal }) =>
    runtime.turn((turn) => turn.spawn(shouter(text), { label: "shouter" }).result(), { signal }),
});
// A private chat has the id of the person in it.
await gateway.bind(`telegram:${user}`, { session: "telegram" });
await chat.initialize();

await once(process, "SIGINT");
await gateway.close();
await chat.shutdown();
await runtime.close();
await store.close();
