import { generateText, stepCountIs } from "ai";
import { askUserTool, checkpoint, delegateTool, restored, withContext } from "sealbox/ai-sdk";
import { describe, expect, test } from "vitest";
import { durable, eventually, firstPending } from "../../../test/support/durable.ts";
import { runners, say, scripted, use, writer } from "./script.ts";

const ALLOW = { behavior: "allow" };

/** Starts `top` on a store. `restart` ends the owner, opens the session again and resumes `top`. */
async function begin(agents, options = {}) {
  const { open } = durable(undefined, { agents });
  const session = {
    runtime: await open(options),
    async restart(next = options, how = "crash") {
      await session.runtime[how]();
      session.runtime = await open(next);
      expect(session.runtime.agent("top").resume()).toBe(true);
    },
    pending: () => firstPending(session.runtime),
    answer: async (answer = ALLOW) => session.runtime.inbox.answer((await session.pending()).id, answer),
    result: () => session.runtime.agent("top").result(),
  };
  session.runtime.spawn("top", { id: "top" });
  return session;
}

describe.each(Object.entries(runners))("%s after a restart", (_, run) => {
  test.each(["crash", "suspend"])(
    "%s: a nested approval is found again, and no call is paid twice",
    async (how) => {
      const model = scripted([
        [say("Delegating."), use("delegate", { task: "write" })],
        [use("write", { file: "first" }, "a"), use("write", { file: "second" }, "b")],
        [use("write", { file: "third" }, "c")],
        [say("written")],
        [say("done")],
      ]);
      const { ran, write } = writer();
      const session = await begin({
        top: (ctx) => run(withContext(ctx, { model, tools: { delegate: delegateTool("worker") } })),
        worker: (ctx) => run(withContext(ctx, { model, tools: { write } }), ctx.input),
      });
      const second = await firstPending(session.runtime, 2);
      await session.runtime.inbox.answer(second.id, ALLOW);
      await eventually(session.runtime, () => ran.length === 1);
      await session.answer();
      const asked = await session.pending();
      for (const _ of [1, 2]) {
        await session.restart({}, how);
        await eventually(
          session.runtime,
          () => session.runtime.tree.get(asked.agent_id).status === "waiting",
        );
      }
      const { inbox, meter, tree } = session.runtime;
      expect(inbox.list({ status: "pending" }).map(({ id }) => id)).toEqual([asked.id]);
      await session.answer();
      expect(await session.result()).toBe("done");
      expect([ran, model.prompts.length]).toEqual([["second", "first", "third"], 5]);
      expect(JSON.stringify(model.prompts[3])).toMatch(/wrote first.*wrote third/);
      expect(meter.total()).toMatchObject({ calls: 5, input_tokens: 5000 });
      expect(tree.get("top").children).toEqual([asked.agent_id]);
    },
  );

  test("an answered question is not asked again, and a waiting one is found", async () => {
    const ask = use("ask", { question: "Which?" });
    const model = scripted([[ask], [ask], [say("done")]]);
    const session = await begin({
      top: (ctx) => run(withContext(ctx, { model, tools: { ask: askUserTool() } })),
    });
    await session.answer({ ...ALLOW, answers: { answer: "teal" } });
    const { id } = await session.pending();
    await session.restart();
    await session.runtime.inbox.answer(id, { ...ALLOW, answers: { answer: "plum" } });
    expect(await session.result()).toBe("done");
    expect(model.saw()).toMatch(/teal.*plum/);
    expect(model.prompts).toHaveLength(3);
  });

  test("a call that was refused stays refused under a wider policy", async () => {
    const model = scripted([
      [use("write", { file: "secret" })],
      [use("write", { file: "open" })],
      [say("done")],
    ]);
    const { ran, write } = writer();
    const top = (ctx) => run(withContext(ctx, { model, tools: { write } }));
    const session = await begin({ top }, { policy: { deny: ["write(file:secret)"] } });
    await session.pending();
    await session.restart({ policy: { mode: "allow" } });
    await session.answer();
    await session.result();
    expect([ran, model.prompts.length]).toEqual([["open"], 3]);
  });
});

const run = runners.generateText;

test.each([
  [false, 1],
  [true, 0],
])(
  "a tool cut off by a crash, with idempotent %s, asks %i times before it runs again",
  async (idempotent, asks) => {
    const model = scripted([[use("write", { file: "a" })], [say("done")]]);
    let [runs, began] = [0, undefined];
    const running = new Promise((resolve) => (began = resolve));
    const { write } = writer({ execute: () => (runs++ ? "ok" : new Promise(() => began())) });
    const top = (ctx) =>
      run(withContext(ctx, { model, tools: { write }, toolOptions: { write: { idempotent } } }));
    const session = await begin({ top }, { policy: { mode: "allow" } });
    await running;
    await session.restart();
    if (asks) expect((await session.answer()).request.why).toContain("may have run");
    await session.result();
    expect([runs, session.runtime.inbox.list().length, model.prompts.length]).toEqual([2, asks, 2]);
  },
);

test("a reply is given again only to the prompt that it answered", async () => {
  const model = scripted([[say("old answer")], [say("new answer")]]);
  const prompts = ["old", "new"];
  const top = async (ctx) => {
    const text = await run(withContext(ctx, { model }), prompts.shift());
    await ctx.permit({ tool: "publish", callId: "p" });
    return text;
  };
  const session = await begin({ top });
  await session.pending();
  await session.restart();
  await session.answer();
  expect(await session.result()).toBe("new answer");
});

test("a replayed reply keeps its files and its time", async () => {
  const bytes = new Uint8Array([1, 2, 255]);
  const data = scripted([]).specificationVersion === "v3" ? bytes : { type: "data", data: bytes };
  const model = scripted([
    [{ type: "file", mediaType: "image/png", data }, use("write", { file: "a" })],
    [say("ok")],
  ]);
  const top = async (ctx) => {
    const settings = withContext(ctx, { model, tools: { write: writer().write } });
    const [step] = (await generateText({ ...settings, prompt: "draw", stopWhen: stepCountIs(3) })).steps;
    return [[...step.files[0].uint8Array], step.response.timestamp.getTime()];
  };
  const session = await begin({ top });
  await session.pending();
  await session.restart();
  await session.answer();
  expect([await session.result(), model.prompts.length]).toEqual([[[1, 2, 255], 5000], 2]);
});

test("a checkpoint drops the replies before it", async () => {
  const round = (text) => [[use("write", { file: "same" })], [say(text)]];
  const model = scripted([...round("one"), ...round("two")]);
  const { ran, write } = writer();
  const top = async (ctx) => {
    const texts = restored(ctx) ?? [];
    while (texts.length < 2) {
      texts.push(await run(withContext(ctx, { model, tools: { write } })));
      await checkpoint(ctx, texts);
    }
    return texts;
  };
  const session = await begin({ top });
  await session.answer();
  await session.pending();
  await session.restart();
  await session.answer();
  expect([await session.result(), ran.length, model.prompts.length]).toEqual([["one", "two"], 2, 4]);
});

test("the replies of a run may together be larger than one value", async () => {
  const long = [say("x".repeat(3000)), use("write", { file: "a" })];
  const model = scripted([long, long, long, [say("done")]]);
  const top = (ctx) => run(withContext(ctx, { model, tools: { write: writer().write } }));
  const session = await begin({ top }, { limits: { valueBytes: 4000 }, policy: { mode: "allow" } });
  expect(await session.result()).toBe("done");
});

test("with replay false, a restarted agent calls the model again", async () => {
  const model = scripted([[say("first")], [say("second")]]);
  const top = async (ctx) => {
    const text = await run(withContext(ctx, { model, replay: false }));
    await ctx.permit({ tool: "publish" });
    return text;
  };
  const session = await begin({ top });
  await session.pending();
  await session.restart();
  await session.answer();
  expect(await session.result()).toBe("second");
});
