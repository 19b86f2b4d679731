import { createMailbox, createViews, listPrice } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { ALLOW, code, route, setup, tokens } from "../support/harness.ts";

function fold(...messages) {
  const mailbox = createMailbox();
  const views = createViews();
  mailbox.subscribe(views.apply);
  for (const message of messages) mailbox.send(message);
  return { ...views, send: mailbox.send };
}
const spawned = (child_id, parent_id = "root") => ({ kind: "child_spawned", parent_id, child_id });
const from = (agent_id, kind, fields) => ({ kind, agent_id, ...fields });

describe("tree", () => {
  test("a card has the last three actions and counts its children", () => {
    const { tree } = fold(
      spawned("a"),
      spawned("b", "a"),
      spawned("__proto__", "a"),
      from("a", "started", { agent_type: "lead" }),
      ...[..."wxy"].map((status) => from("a", "progress", { status })),
      from("a", "tool_call_started", { tool_name: "Read", step: 1 }),
      from("a", "work_state"),
      from("b", "failed", { error: "no" }),
    );
    expect(tree.get("a")).toMatchObject({
      parent_id: "root",
      children: ["b", "__proto__"],
      type: "lead",
      status: "running",
      recent_actions: ["x", "y", "Read"],
      todo: { items: [] },
      counts: { pending: 1, failed: 1, running: 0 },
    });
    expect(tree.get("b").summary).toBe("no");
  });

  test("progress after the end leaves the card completed, and unknown kinds are passed over", () => {
    const { tree, send } = fold(spawned("a"), from("a", "completed", { summary: "done" }));
    const before = tree.snapshot();
    for (const kind of ["progress", "started", "cancelled", "hologram"])
      send(from("a", kind, { status: "late" }));
    expect(tree.snapshot()).toBe(before);
    expect(tree.get("a").status).toBe("completed");
  });

  test("a snapshot is plain JSON whose untouched parts keep their identity", () => {
    const { tree, meter, send } = fold(spawned("a"), spawned("b"));
    const { snapshot, subscribe } = tree;
    const [before, listener, other] = [snapshot(), vi.fn(), vi.fn()];
    const unsubscribe = subscribe(listener);
    meter.subscribe(other);
    send(from("b", "progress", { status: "x" }));
    unsubscribe();
    send(from("b", "progress", { status: "y" }));
    expect(snapshot().agents[0]).toBe(before.agents[0]);
    expect(snapshot().roots).toBe(before.roots);
    expect([before.agents[1].recent_actions, snapshot().agents[1].recent_actions]).toEqual([[], ["x", "y"]]);
    expect(JSON.parse(JSON.stringify(snapshot()))).toStrictEqual(snapshot());
    expect([listener.mock.calls.length, other.mock.calls.length]).toEqual([1, 0]);
  });

  test("an agent is waiting while any request blocks it", async () => {
    const { runtime, actor, pending } = setup();
    const ctx = await actor();
    const status = () => runtime.tree.get(ctx.id).status;
    ctx.notify("hello");
    expect(status()).toBe("running");
    ctx.permit({ tool: "A" });
    ctx.permit({ tool: "B" });
    const [, a, b] = await pending();
    await runtime.inbox.answer(a.id, ALLOW);
    expect(status()).toBe("waiting");
    await runtime.inbox.answer(b.id, ALLOW);
    expect(status()).toBe("running");
  });

  test("an old card stays for as long as a card below it does", () => {
    const { tree, send } = fold(
      spawned("old"),
      spawned("live", "old"),
      from("old", "completed", { summary: "" }),
    );
    const finish = (id) => send(from(id, "cancelled"));
    const churn = (round) => {
      for (let i = 0; i < 10_000; i++) send(spawned(`${round}${i}`)) && finish(`${round}${i}`);
    };
    churn("a");
    expect(tree.get("old").children).toEqual(["live"]);
    finish("live");
    churn("b");
    expect([tree.get("old"), tree.get("live"), tree.snapshot().agents.length]).toEqual([
      undefined,
      undefined,
      10_000,
    ]);
  });
});

describe("V1 counted once", () => {
  test("a repeat keeps each field's highest value and belongs to the first reporter", async () => {
    const { runtime, actor, log } = setup({ prices: (_, usage) => usage.output_tokens / 1000 });
    const [first, second] = [await actor(), await actor()];
    const report = (output_tokens) => ({
      source_id: "r",
      route,
      usage: { input_tokens: 5020, prompt_cache_hit_tokens: 5000, output_tokens },
    });
    first.usage(report(1));
    second.usage(report(300));
    second.usage(report(2));
    const total = runtime.meter.total();
    expect(total).toMatchObject({
      calls: 1,
      input_tokens: 5020,
      output_tokens: 300,
      prompt_cache_hit_tokens: 5000,
      usd: 0.3,
    });
    expect([
      runtime.meter.own(first.id),
      runtime.meter.own(second.id).calls,
      runtime.meter.byModel(),
    ]).toEqual([total, 0, { m: total }]);
    second.usage({ ...report(1), route: { provider: "other", model: "m" } });
    expect(runtime.meter.total().calls).toBe(2);
    const views = createViews();
    for (const envelope of [...log, ...log]) views.apply(envelope);
    expect(views.meter.snapshot()).toEqual(runtime.meter.snapshot());
  });

  test("a fold merges repeats in any order", () => {
    const report = (output_tokens) =>
      from("a", "token_usage", { source_id: "r", ...tokens(10, output_tokens), cost_nanousd: output_tokens });
    expect(fold(report(300), report(1)).meter.total()).toEqual(fold(report(1), report(300)).meter.total());
    expect(fold(report(300), report(1)).meter.own("a")).toMatchObject({
      calls: 1,
      output_tokens: 300,
      usd: 3e-7,
    });
  });

  test("subtrees are 700, 600 and 400, also after a cancel", async () => {
    const { runtime, actor } = setup();
    const parent = await actor();
    const child = await actor({}, parent);
    const grandchild = await actor({}, child);
    for (const [ctx, count] of [
      [parent, 100],
      [child, 200],
      [grandchild, 400],
    ])
      ctx.usage(tokens(count));
    runtime.agent(grandchild.id).cancel();
    await runtime.agent(grandchild.id).wait();
    expect([parent, child, grandchild].map(({ id }) => runtime.meter.subtree(id).input_tokens)).toEqual([
      700, 600, 400,
    ]);
    expect(runtime.meter.own(parent.id).input_tokens).toBe(100);
  });

  test.each([
    { input_tokens: -1 },
    { input_tokens: 3, prompt_cache_hit_tokens: 2, prompt_cache_write_tokens: 2 },
  ])("%j is refused with the convention", async (usage) => {
    const ctx = await setup().actor();
    expect(() => ctx.usage({ route, usage: { output_tokens: 0, ...usage } })).toThrow(
      "input_tokens includes cached tokens",
    );
    expect(() => ctx.usage({ route, usage: { inputTokens: 1 } })).toThrow(code("invalid"));
  });
});

describe("V2 priced when recorded", () => {
  const usage = { input_tokens: 10_000, prompt_cache_hit_tokens: 8000, output_tokens: 500 };
  const gpt = { provider: "openai", model: "gpt-4.1" };

  test("10,000 in, 8,000 of them cached, and 500 out cost $0.012 at $2, $0.50 and $8", async () => {
    const { runtime, actor, log } = setup();
    (await actor()).usage({ route: gpt, usage });
    expect([runtime.meter.total().usd, log.at(-1).message.cost_nanousd]).toEqual([0.012, 12_000_000]);
  });

  test("an unknown model or provider has no list price", () => {
    expect(listPrice({ ...gpt, model: "nope" }, usage)).toBeUndefined();
    expect(listPrice({ ...gpt, provider: "my-reseller" }, usage)).toBeUndefined();
    expect(listPrice({ ...gpt, provider: "openai.responses" }, usage)).toBeCloseTo(0.012);
  });

  test("a reported cost wins, subscriptions and local models are free, and sums are exact", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor();
    ctx.usage({ source_id: "r", route: gpt, usage });
    ctx.usage({ source_id: "r", route: gpt, usage, cost_usd: 0.001 });
    ctx.usage({ source_id: "r", route: gpt, usage: { ...usage, output_tokens: 501 } });
    for (const billing_mode of ["subscription", "local"])
      ctx.usage({ route: { ...route, billing_mode }, usage });
    for (let i = 0; i < 10; i++) ctx.usage({ route, usage, cost_usd: 0.1 });
    expect(runtime.meter.total()).toMatchObject({ calls: 13, usd: 1.001, unpriced_calls: 0 });
  });

  test("a price function that fails leaves the call counted and unpriced", async () => {
    const { runtime, actor, errors } = setup({ prices: () => Number.NaN });
    (await actor()).usage(tokens(5));
    expect([runtime.meter.total().unpriced_calls, errors.length]).toEqual([1, 1]);
  });

  test("the route is copied when recorded", async () => {
    const { actor, log } = setup();
    const mine = { ...gpt };
    (await actor()).usage({ route: mine, usage });
    mine.model = "changed";
    expect(log.at(-1).message.route).toEqual(gpt);
  });

  test("spend over time stays short and ends at the total", async () => {
    const { runtime, actor, clock } = setup();
    const ctx = await actor();
    for (let i = 0; i < 1000; i++) {
      ctx.usage({ ...tokens(1), cost_usd: 0.001 });
      await clock.advance(1000);
    }
    const history = runtime.meter.history();
    expect(history.length).toBeGreaterThan(100);
    expect(history.length).toBeLessThanOrEqual(256);
    expect([history[0], history.at(-1)]).toEqual([
      { at: 0, usd: { m: 0.001 } },
      { at: 999_000, usd: { m: 1 } },
    ]);
  });
});
