import { sqliteStore } from "sealbox/sqlite";
import { afterAll, describe, expect, test } from "vitest";
import { givenOrNewServer } from "../../test/postgres/server.js";
import { storedSchema } from "../../test/support/postgres.ts";
import { goOn, storedFile } from "../../test/support/stored.ts";
import * as fixture from "./ai-sdk/waiting-agents.js";

const { ran } = fixture;
let server;
afterAll(() => server?.remove());

describe.each([
  ["SQLite", async (name) => sqliteStore(storedFile(name))],
  [
    "PostgreSQL",
    async (name) => {
      server ??= await givenOrNewServer();
      return (await storedSchema(name, server.url))();
    },
  ],
])("an AI SDK run that a worker left waiting in format 2, on %s", (_, open) => {
  const run = async (name) => goOn(await open("format-2-ai-sdk"), fixture, name);
  const ORDER =
    "Order 7|Looking.|Look|Look|Look a done|Look b done|Charge|Charge a done|delegate|packed|Ship|Ship a done";
  const HISTORY = "Hello|ok|Look a|Look|Look a done|ok|Thanks|ok";

  test.each([
    ["generate", ["A title", ORDER], 6],
    ["stream", ORDER, 5],
  ])("%s pays only for the reply that it lacks, and repeats no tool or child", async (name, value, calls) => {
    const { answerStored, result, spend } = await run(name);
    await answerStored();
    expect([await result(), ran]).toEqual([value, ["Ship a", "model"]]);
    expect(await spend()).toMatchObject({ calls, input_tokens: calls * 100 });
  });

  test("an idle chat answers its next message with its whole history", async () => {
    const { session, spend } = await run("idle-chat");
    expect([(await session.ask("chat", "Recall")).reply, ran]).toEqual([`${HISTORY}|Recall`, ["model"]]);
    expect(await spend()).toMatchObject({ calls: 5, input_tokens: 500 });
  });

  test("a chat at an approval ends that turn, and then has it in its history", async () => {
    const { session, answerStored, spend } = await run("asking-chat");
    const { id } = (await session.mail("chat")).at(-1);
    await answerStored();
    expect([(await session.waitReply("chat", id)).reply, ran]).toEqual(["ok", ["Ship a", "model"]]);
    expect((await session.ask("chat", "Recall")).reply).toBe(`${HISTORY}|Ship a|Ship|Ship a done|ok|Recall`);
    expect(await spend()).toMatchObject({ calls: 7, input_tokens: 700 });
  });
});
