// The rows in which a resumed body finds what it did before.
import { expect, test } from "vitest";
import { memory } from "../../simulation/memory-store.js";
import { approval, defined, diverged, held, killedOn, OPEN, pendingWith } from "../../store/killed.ts";
import { durable } from "../../support/durable.ts";
import { gate } from "../../support/harness.ts";

const callRows = async (store) =>
  Object.fromEntries(
    (await store.find("default", { session: "s", kind: "call" })).map(({ key, data }) => [key, data]),
  );

async function echo(ctx) {
  for await (const mail of ctx.receive()) mail.reply(mail.text);
}

test("their keys and hashes are part of the stored format", async () => {
  const code = (city) => ({
    echo,
    main: defined(async (ctx) => {
      await ctx.spawn("echo", { id: "kid", input: "plain" }).ask("hello");
      ctx.external.agent({ id: "outside" }).complete();
      await ctx.step("book", () => {}, { input: { city } });
      await approval(ctx);
    }),
  });
  let count = 0;
  const ids = (prefix) => `${prefix}_${++count}`;
  const { again, store } = await killedOn(memory, code("Oslo"), {}, undefined, { ids });
  const runtime = await again({ agents: code("Rome") });
  await diverged(runtime);
  await runtime.suspend();
  const rows = Object.entries(await callRows(store));
  expect(
    rows.map(([key, { kind, is, field_hashes }]) => [key, kind, is, field_hashes].join(" ").trim()).sort(),
  ).toMatchInlineSnapshot(`
    [
      "Ogp-bEs_Ahzt6vSVs2yq-saKMf0SbUEAz_SrEu8TdlQ shared Ogp-bEs_Ahzt6vSVs2yq-saKMf0SbUEAz_SrEu8TdlQ",
      "kid 5 mail cL4Ut8z96nyZsLlKvVdGqmIXz1s45v6MFHnoNl4Ybcg",
      "kid 6 reply 3oUSrR9e38oXPZvbXZLCL0-QJzQsSOD7GililsFYeZc",
      "kid 7 mail cL4Ut8z96nyZsLlKvVdGqmIXz1s45v6MFHnoNl4Ybcg",
      "main 10 step JaBrs4Zxhw9J7pLAtyPMEAgwSbdHLZRNGyOabeFwP-U FYX",
      "main 11 permit Ogp-bEs_Ahzt6vSVs2yq-saKMf0SbUEAz_SrEu8TdlQ",
      "main 2 child 37YLiFO0uDiKOdRqY_VhA0i4NfPmWWNMKkx5R_kFg3I",
      "main 3 send E3lHNuj1EcSrB-OcM4VNK2TFnecy9yMjLmx_JIkjqLc",
      "main 4 answer LAe7pvNn5dS0Pr4e91FsE03fHkGxNV7qj-GORw8EHb4",
    ]
  `);
});

test("an agent without a name records no child, and no label of a call", async () => {
  const { open, store } = durable(memory, OPEN);
  const runtime = await open({ agents: { echo } });
  runtime.spawn(async (ctx) => {
    ctx.spawn("echo", { id: "kid" });
    await ctx.permit({ tool: "Hold", callId: "hold", input: { secret: 1 } });
  });
  const { id } = await held(runtime);
  await runtime.inbox.rules.revoke("flush");
  const rows = await store.find("default", { session: "s", kind: "call" });
  expect(
    rows
      .filter(({ agent }) => agent !== "kid")
      .map(({ data }) => [data.kind, data.request_id, data.field_hashes]),
  ).toEqual([["shared", id, undefined]]);
});

test("a child whose card was dropped gives its stored value, and does not run again", async () => {
  let runs = 0;
  const main = async (ctx) => {
    const value = await ctx.spawn("kid", { id: "kid" }).result();
    await approval(ctx);
    return value;
  };
  const { again, store, client } = await killedOn(memory, { main, kid: () => new Date(++runs) });
  const { tree, ...rest } = await client.session("s").snapshot();
  const agents = tree.agents.filter(({ id }) => id !== "kid").map((card) => ({ ...card, children: [] }));
  const data = { ...rest, tree: { ...tree, agents } };
  await store.write("default", [
    { session: "s", kind: "snapshot", key: "", state: "", agent: "", at: 0, seq: 0, data },
  ]);
  const runtime = await again();
  expect([runtime.tree.get("kid"), await runtime.finish(), runs]).toEqual([undefined, new Date(1), 1]);
});

test("a child whose id only looks like another's second try is not taken for it", async () => {
  const main = async (ctx) => {
    const values = await Promise.all(["kid", "kid~2"].map((id) => ctx.spawn("named", { id }).result()));
    await approval(ctx);
    return values;
  };
  const { again } = await killedOn(memory, { main, named: (ctx) => ctx.id });
  expect(await (await again()).finish()).toEqual(["kid", "kid~2"]);
});

test("an agent's own request is not withdrawn because its data looks like a divergence", async () => {
  const main = async (ctx) => {
    await ctx.step("s", () => {});
    await ctx.permit({ tool: "Hold", callId: "hold", data: { diverged: { id: "s" } } });
  };
  const { again, client } = await killedOn(memory, { main });
  await (await again()).finish();
  expect((await client.inbox.list()).map(({ status }) => status)).toEqual(["resolved"]);
});

test("a checkpoint of the restored value is a new one once the body has replayed something", async () => {
  const runs = [];
  const main = async (ctx) => {
    await ctx.checkpoint("same");
    await ctx.step("s", () => runs.push("first"));
    if (ctx.restored) await ctx.checkpoint("same");
    await ctx.permit({ tool: "Hold", callId: `${ctx.restored}`, input: ctx.restored });
  };
  const { again, store } = await killedOn(memory, { main });
  const seqOf = async () => (await store.find("default", { session: "s", kind: "checkpoint" }))[0].data.seq;
  const before = await seqOf();
  await pendingWith(await again(), ({ input }) => input === "same");
  expect([runs, (await seqOf()) > before]).toEqual([["first"], true]);
});

test("mail that an agent first takes long after its start comes again", async () => {
  const [sent, taken] = [gate(), []];
  const main = async (ctx) => {
    await sent;
    taken.push(ctx.takeMail({ redeliver: true })?.text);
    await approval(ctx);
  };
  const { again } = await killedOn(memory, { main }, {}, async (first) => {
    await first.inbox.rules.revoke("flush");
    sent.open(first.agent("main").send("hello"));
  });
  await (await again()).finish();
  expect(taken).toEqual(["hello", "hello"]);
});

test("a result that went from memory is read back in the agent's first run, and the tool does not run again", async () => {
  const { open } = durable(memory, { ...OPEN, keptBytes: 1000 });
  let runs = 0;
  const read = (ctx, i) => ctx.tool("Read", {}, () => `${++runs}`.padEnd(1000), { callId: `${i}` });
  const main = async (ctx) => {
    for (let i = 0; i < 6; i++) await read(ctx, i);
    return (await read(ctx, 0)).trim();
  };
  expect([await (await open({ agents: { main } })).spawn("main").result(), runs]).toEqual(["1", 6]);
});

test("the input of a call that is no record gets no hashes of fields", async () => {
  const main = (ctx) => ctx.step("s", () => {}, { input: ["a", "b"] }).then(() => approval(ctx));
  const rows = Object.values(await callRows((await killedOn(memory, { main })).store));
  expect(rows.map(({ field_hashes }) => field_hashes)).toEqual([undefined, undefined, undefined]);
});
