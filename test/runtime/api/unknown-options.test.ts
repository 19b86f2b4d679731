import { createRuntime } from "sealbox";
import { expect, onTestFinished, test } from "vitest";
import { untilStopped } from "../../support/harness.ts";

const typo = { redelivr: true };

/** Gives what `body` returns or throws in an agent that has a live child. */
function inAgent(body) {
  const runtime = createRuntime({ limiters: { api: { concurrency: 1 } }, policy: { allow: ["Read"] } });
  onTestFinished(() => runtime.close());
  const run = async (ctx) => {
    const child = ctx.spawn(untilStopped);
    try {
      return await body(ctx, child, runtime);
    } catch (error) {
      return error;
    } finally {
      child.cancel();
    }
  };
  return runtime.spawn(run).result();
}

test.each(
  [
    (ctx) => ctx.receive(typo),
    (ctx) => ctx.takeMail(typo),
    (ctx) => ctx.outcomes(typo),
    (ctx) => ctx.ready(typo),
    (ctx) => ctx.text("a", typo),
    (ctx) => ctx.interrupt("why", typo),
    (ctx) => ctx.spawn(() => {}, typo),
    (ctx) => ctx.map([1], () => {}, typo),
    (ctx) => ctx.step("a", () => {}, typo),
    (ctx) => ctx.sleep("a", 1, typo),
    (ctx) => ctx.tool("Read", {}, () => {}, typo),
    (ctx) => ctx.permit({ tool: "Read", input: {}, ...typo }),
    (ctx) => ctx.request({ kind: "question", questions: [{ id: "a", text: "?" }], ...typo }),
    (ctx) => ctx.attach("a.txt", "a", typo),
    (ctx) => ctx.external.tool("Read", typo),
    (ctx) => ctx.external.limit("api", typo),
    (ctx) => ctx.inbox.list(typo),
    (ctx) => ctx.inbox.pending(typo),
    (ctx) => ctx.inbox.wait("req_1", typo),
    (ctx) => ctx.inbox.answer("req_1", { behavior: "allow" }, typo),
    (ctx) => ctx.inbox.dismiss("req_1", typo),
    (ctx) => ctx.inbox.denyAll(typo),
    (_, child) => child.wait(typo),
    (_, child) => child.result(typo),
    (_, child) => child.send("hi", typo),
    (_, child) => child.ask("hi", typo),
    (_, child) => child.waitReply("mail_1", typo),
    (_, __, runtime) => runtime.turn(() => {}, typo),
    (_, __, runtime) => runtime.mailbox.receiver().recv(typo),
  ].map((call) => [`${call}`.replace(/^.*?=> /, "").replace(/\s+/g, " "), call]),
)("%s is refused, and the error names the field", async (_, call) => {
  expect(await inAgent(call)).toMatchObject({
    code: "invalid",
    message: expect.stringContaining("redelivr"),
  });
});

test("a field that is undefined is let pass", async () => {
  expect(await inAgent((ctx) => ctx.takeMail({ redelivr: undefined }))).toBeUndefined();
});

test("ask and receive take all of their options together", async () => {
  const echo = async (ctx) => {
    for await (const mail of ctx.receive({ redeliver: true, background: false, timeoutMs: 60_000 }))
      return mail.reply(mail.attachments[0].name);
  };
  const ask = async (ctx) =>
    ctx.spawn(echo).ask("hi", { timeoutMs: 60_000, attachments: [await ctx.attach("a.txt", "a")] });
  expect(await inAgent(ask)).toEqual({ reply: "a.txt" });
});

test("a model call may be reported with the larger objects of a provider's library", async () => {
  const report = (ctx) =>
    ctx.external.model({ model: "m", prompt: [], temperature: 1 }).complete({ reply: "a", id: 1 });
  expect(await inAgent(report)).toBeUndefined();
});
