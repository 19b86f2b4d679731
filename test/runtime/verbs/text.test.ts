import { createViews } from "sealbox";
import { describe, expect, test } from "vitest";
import { durable } from "../../support/durable.ts";
import { code, delay, gate, setup, tick, tokens, untilStopped } from "../../support/harness.ts";

const textsIn = (log) => log.filter(({ message }) => message.kind === "text");
const said = (log) => textsIn(log).map(({ message }) => message.text);

describe("T1: streamed text", () => {
  test("the first piece is sent at once, and the others joined ten times a second", async () => {
    const { actor, clock, log } = setup();
    const ctx = await actor();
    const sentAt = [];
    for (let i = 0; i < 100; i++) {
      sentAt.push(clock.now());
      ctx.text("x");
      if (i === 0) expect(said(log)).toEqual(["x"]);
      await clock.advance(10);
    }
    const texts = textsIn(log);
    expect(texts.map(({ at }) => at - sentAt[0])).toEqual(Array.from({ length: 11 }, (_, i) => i * 100));
    expect(said(log).join("")).toBe("x".repeat(100));
    expect(clock.timers).toBe(0);
  });

  test.each([
    ["progress", (ctx) => ctx.progress("next")],
    ["token_usage", (ctx) => ctx.usage(tokens(1))],
    ["child_spawned", (ctx) => ctx.spawn(() => {})],
    ["tool_call_started", (ctx) => ctx.external.tool("Read")],
    ["request_opened", (ctx) => ctx.notify("Look")],
    ["cancelled", (ctx) => ctx.agent(ctx.id).cancel()],
  ])("waiting text is sent before %s", async (kind, act) => {
    const { actor, log } = setup();
    const ctx = await actor();
    ctx.text("a");
    ctx.text("b");
    act(ctx);
    await tick();
    expect(log.slice(2, 5).map(({ message }) => message.text ?? message.kind)).toEqual(["a", "b", kind]);
  });

  test("a change of channel keeps the order, and only a thought names its channel", async () => {
    const { runtime, log } = setup();
    await runtime.turn((turn) => {
      turn.spawn((ctx) => {
        for (const piece of "abc") ctx.text(piece, { channel: "thought" });
        for (const piece of "de") ctx.text(piece);
      });
    });
    expect(textsIn(log).map(({ turn_id, message }) => [message.text, message.channel, !!turn_id])).toEqual([
      ["a", "thought", true],
      ["bc", "thought", true],
      ["de", undefined, true],
    ]);
  });

  test("nothing follows the agent's end", async () => {
    const { runtime, log, clock } = setup();
    const ctx = await runtime.spawn((own) => own).result();
    ctx.text("late");
    await clock.advance(1000);
    expect(said(log)).toEqual([]);
  });

  test("a suspend keeps the text of an agent that is parked already", async () => {
    const parked = gate();
    const body = (ctx) => {
      parked.open({ ctx });
      return ctx.interrupt("later");
    };
    const { open, log, clock } = durable(undefined, { agents: { body } });
    const runtime = await open();
    runtime.spawn("body");
    const { ctx } = await parked;
    for (const piece of "ab") ctx.text(piece);
    await runtime.suspend();
    ctx.text("c");
    expect([said(await log()), clock.timers]).toEqual([["a", "b"], 0]);
  });

  test.each([true, false])(
    "an agent that streams does not stall, with streamText: %s",
    async (streamText) => {
      const { runtime, clock, log } = setup({ streamText });
      const stream = async (ctx) => {
        for (let i = 0; i < 100; i++) await delay(clock, 50).then(() => ctx.text("x"));
      };
      const agent = runtime.spawn(stream, { stallMs: 60 });
      await tick();
      await clock.advance(6000);
      expect((await agent.wait()).status).toBe("completed");
      expect(said(log).join("")).toHaveLength(streamText ? 100 : 0);
    },
  );

  test("a piece that is no string, too large or on no channel is refused", async () => {
    const ctx = await setup({ limits: { valueBytes: 10 } }).actor();
    expect(() => ctx.text(undefined)).toThrow(code("invalid"));
    expect(() => ctx.text("a", { channel: "reasoning" })).toThrow(/"answer" or "thought"/);
    expect(() => ctx.text("a".repeat(11))).toThrow(code("too_large"));
  });

  test("a card holds the end of the latest text, in views from a snapshot too", async () => {
    const { runtime, actor, clock } = setup();
    const ctx = await actor();
    const latest = () => runtime.tree.get(ctx.id).latest_text;
    ctx.text("Hmm", { channel: "thought" });
    expect(latest()).toEqual({ channel: "thought", text: "Hmm" });
    ctx.text("Reading.");
    ctx.external.tool("Read").complete(true);
    ctx.text("Done.");
    await clock.advance(100);
    expect(latest()).toEqual({ channel: "answer", text: "Reading.\nDone." });
    ctx.text(`${"🙂".repeat(1000)}!`);
    await clock.advance(100);
    expect(latest().text).toMatch(/^🙂{200,250}!$/u);
    const views = createViews({ ...createViews().snapshot(), tree: runtime.tree.snapshot() });
    expect(views.tree.get(ctx.id).latest_text).toEqual(latest());
  });

  test("100 agents at 100 pieces a second leave a reader that looks once a second no gap", async () => {
    const { runtime, clock } = setup({ capacity: 2048, concurrency: 100 });
    const receiver = runtime.mailbox.receiver({ kinds: ["text"] });
    const contexts = [];
    for (let i = 0; i < 100; i++) runtime.spawn((ctx) => contexts.push(ctx) && untilStopped(ctx));
    await tick();
    let read = "";
    for (let step = 1; step <= 300; step++) {
      for (const ctx of contexts) ctx.text("word");
      await clock.advance(10);
      if (step % 100 === 0) read += said(receiver.drain()).join("");
    }
    expect(read).toHaveLength(100 * 300 * 4);
  });
});
