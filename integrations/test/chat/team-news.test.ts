import { defineAgent, localClient } from "sealbox";
import { chatAgent, teamTools } from "sealbox/ai-sdk";
import { openGateway } from "sealbox/chat";
import { expect, onTestFinished, test } from "vitest";
import { memoryChannel } from "../../../test/chat/support.ts";
import { durable } from "../../../test/support/durable.ts";
import { gate } from "../../../test/support/harness.ts";
import { startAgent, stepsOf } from "../../../test/support/team-model.js";
import { until } from "../replays.ts";

/** A lead has told thread `t` that a member works. `finish()` ends the member, and waits for the turn that this begins. */
async function working(wrap = (lead) => lead) {
  const done = gate();
  const slow = defineAgent({ name: "slow", run: () => done.then(() => "42") });
  const model = stepsOf([startAgent("slow", "s")], ({ news }) =>
    news[0] ? `It is ${news[0].text}.` : "On it.",
  );
  const { open, store, clock, log } = durable();
  const runtime = await open();
  const agent = runtime.spawn(wrap(chatAgent({ model, tools: teamTools({ agents: [slow] }) })));
  const channel = memoryChannel();
  const connect = async (thread = "t", more = {}) => {
    const onMessage = async ({ text }) => (await agent.ask(text)).reply;
    const client = localClient(runtime);
    const gateway = await openGateway({ client, channel, store, clock, people: ["ana"], onMessage, ...more });
    onTestFinished(() => gateway.close());
    await gateway.bind(thread, { session: "s" });
    return gateway;
  };
  const gateway = await connect();
  await channel.type("Find out.");
  await until(() => channel.posts.length === 1);
  const finish = async () => {
    done.open();
    await until(async () => (await log()).some(({ message }) => message.kind === "custom"));
  };
  const posted = async (each, count) => {
    await until(() => each.flush().then(() => channel.posts.length >= count));
    return channel.posts.map(({ thread, text }) => `${thread}: ${text}`);
  };
  return { gateway, connect, finish, posted };
}

test("the reply to a member's news is posted to the thread, once", async () => {
  const { gateway, connect, finish, posted } = await working();
  await finish();
  expect(await posted(gateway, 2)).toEqual(["t: On it.", "t: It is 42."]);
  await gateway.close();
  expect(await posted(await connect(), 2)).toHaveLength(2);
});

test("a gateway that was down posts it when it is back, but not to a thread that was bound later", async () => {
  const { gateway, connect, finish, posted } = await working();
  await gateway.close();
  await finish();
  const next = await connect();
  await next.bind("later", { session: "s" });
  expect(await posted(next, 2)).toEqual(["t: On it.", "t: It is 42."]);
});

test("a gateway that takes no turns does not post it", async () => {
  const { gateway, connect, finish, posted } = await working();
  await gateway.close();
  const next = await connect("t", { onMessage: undefined });
  await finish();
  expect(await posted(next, 1)).toEqual(["t: On it."]);
});

test("a lead that talks to another agent is not heard in the thread", async () => {
  const { gateway, finish, posted } = await working((lead) => async (ctx) => {
    const below = ctx.spawn(lead);
    for await (const mail of ctx.receive()) mail.reply((await below.ask(mail.text)).reply);
  });
  await finish();
  expect(await posted(gateway, 1)).toEqual(["t: On it."]);
});
