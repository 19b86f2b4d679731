import { createRuntime, localClient } from "sealbox";
import { expect, onTestFinished, test, vi } from "vitest";
import { durable, firstPending } from "../../support/durable.ts";
import { ALLOW } from "../../support/harness.ts";

const untilAborted = (signal) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

function started(options) {
  const runtime = createRuntime({ session: "s", ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

test("a cancelled mail stops its tool, request and child, and the agent answers the next", async () => {
  const runtime = started({ policy: { allow: ["Slow"] } });
  let running = false;
  const chat = runtime.spawn(async (ctx) => {
    for await (const mail of ctx.receive()) {
      if (mail.text === "next") {
        mail.reply(await ctx.tool("Slow", {}, () => `aborted: ${mail.signal.aborted}`));
        continue;
      }
      const ends = await Promise.all([
        ctx
          .tool("Slow", {}, (_, signal) => {
            running = true;
            return untilAborted(signal);
          })
          .catch(({ code }) => code),
        ctx.request({ kind: "plan", title: "A plan", body: "" }).then(({ reason }) => reason),
        ctx
          .spawn((child) => untilAborted(child.signal))
          .wait()
          .then(({ status }) => status),
      ]);
      const late = await ctx.tool("Slow", {}, () => "ran").catch(({ code }) => code);
      mail.reply([...ends, late, mail.signal.aborted].join());
    }
  });
  const session = localClient(runtime).session("s");
  const id = chat.send("work");
  await vi.waitUntil(() => running);
  expect([await session.cancelMail(chat.id, id), await session.cancelMail(chat.id, id)]).toEqual([
    true,
    false,
  ]);
  expect((await chat.waitReply(id)).reply).toBe("cancelled,cancelled,cancelled,permission_denied,true");
  expect((await chat.ask("next")).reply).toBe("aborted: false");
  await expect(session.cancelMail(chat.id, "mail_0")).rejects.toMatchObject({ code: "not_found" });
});

test("a mail that is cancelled before it is read comes with its signal aborted", async () => {
  const chat = started().spawn(async (ctx) => {
    for await (const mail of ctx.receive()) mail.reply(`${mail.signal.aborted}`);
  });
  const id = chat.send("never mind");
  chat.cancelMail(id);
  expect((await chat.waitReply(id)).reply).toBe("true");
});

test.each(["running", "away"])(
  "a replay sees the stop where the first run did (its process was %s)",
  async (when) => {
    const { open, client } = durable();
    const runs = [];
    const chat = async (ctx) => {
      const seen = runs[runs.push([]) - 1];
      for await (const mail of ctx.receive()) {
        for (const step of ["before", "during"]) {
          seen.push(mail.signal.aborted);
          await ctx.waitFor(step);
        }
        seen.push(mail.signal.aborted);
        mail.reply("");
        await ctx.request({ kind: "plan", title: "Go on?", body: "" });
        return seen.join();
      }
    };
    const reopen = async () => {
      const runtime = await open({ agents: { chat } });
      runtime.agent("chat").resume();
      return runtime;
    };
    let runtime = await open({ agents: { chat } });
    const session = client.session("s");
    const id = runtime.spawn("chat", { id: "chat" }).send("hi");
    await session.post("before").catch(() => vi.waitFor(() => session.post("before")));
    await vi.waitUntil(() => runs[0]?.length === 2);
    if (when === "away") await runtime.crash();
    expect(await session.cancelMail("chat", id)).toBe(true);
    if (when === "away") runtime = await reopen();
    await session.post("during");
    await firstPending(runtime);
    await runtime.crash();
    runtime = await reopen();
    runtime.inbox.answer((await firstPending(runtime)).id, ALLOW);
    expect(await runtime.agent("chat").result()).toBe("false,false,true");
    expect(runs.at(-2)).toEqual([false, false, true]);
  },
);

test("a copy of a mail has its signal, which a cancel aborts", async () => {
  const agent = createRuntime().spawn(async (ctx) => {
    const copy = { ...(await ctx.receive().next()).value };
    const before = copy.signal.aborted;
    agent.cancelMail(copy.id);
    return [before, copy.signal.aborted];
  });
  agent.send("hello");
  expect(await agent.result()).toEqual([false, true]);
});
