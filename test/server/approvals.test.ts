import { defineAgent, startWorker } from "sealbox";
import { approvalHistory, httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { expect, onTestFinished, test } from "vitest";
import { durable, firstPending } from "../support/durable.ts";
import { ALLOW, code, collect, DENY, gate, never } from "../support/harness.ts";
import { TOKEN } from "../support/serving.ts";

const HOUR = 3_600_000;
const escalate = [{ afterMs: HOUR, inbox: "directors" }];
const policy = { approvals: [{ when: "Refund(usd:>500)", inbox: "managers", count: 2, escalate }] };
const INBOXES = {
  ann: ["managers"],
  bob: ["managers"],
  cat: ["managers"],
  dan: ["directors"],
  sam: undefined,
};

/** A program with the policy has opened the session and gone. Each person reaches it over HTTP, and workers have no policy. */
async function team() {
  const world = durable();
  const { client, clock } = world;
  const ran = [];
  const refund = defineAgent({
    name: "refund",
    async run(ctx) {
      const input = ctx.input ?? JSON.parse((await ctx.receive().next()).value.text);
      return ctx.tool("Refund", input, (given) => ran.push(given));
    },
  });
  await (await world.open({ policy })).suspend();
  const authorize = (request) => {
    const by = request.headers.get("authorization").slice("Bearer ".length);
    return { by, inboxes: INBOXES[by] };
  };
  const app = createApp({ client, clock, authorize, token: TOKEN });
  const as = (token) =>
    httpClient("http://localhost", { token, fetch: (url, init) => app.request(url, init) });
  const get = (path) => app.request(`/api/${path}`, { headers: { authorization: `Bearer ${TOKEN}` } });
  /** Runs a worker until `done`, and leaves the session with no process. */
  const work = async (done) => {
    const worker = await startWorker({
      store: world.connect(),
      clock,
      agents: [refund],
      policy: { mode: "allow" },
    });
    onTestFinished(() => worker.stop());
    await expect.poll(async () => clock.advance(0).then(done)).toBeTruthy();
    await worker.stop();
  };
  const ask = async (by, input) => {
    const agentId = await as(by).session("s").enqueue("refund", { input, by: "someone else" });
    const request = async () => (await client.inbox.list({ agentId }))[0];
    await work(request);
    return (await request()).id;
  };
  return { ...world, as, get, ask, work, ran };
}

test("only grants that name the inbox answer, never the one that started the run, and no process waits", async () => {
  const { as, ask, clock, client, work, ran } = await team();
  const id = await ask("ann", { usd: 900, password: "hunter2hunter2" });
  for (const who of ["ann", "dan", "sam", TOKEN]) {
    for (const answer of [ALLOW, DENY])
      expect((await as(who).inbox.answer(id, answer, { by: "bob", inboxes: ["managers"] })).reason).toBe(
        "forbidden",
      );
    await expect(as(who).inbox.reveal(id)).rejects.toEqual(code("forbidden"));
  }
  const waiting = async (who) =>
    (await as(who).inbox.list({ waitingFor: await as(who).inbox.person() })).length;
  expect(await Promise.all(["ann", "bob", "dan"].map(waiting))).toEqual([0, 1, 0]);
  await as("bob").inbox.answer(id, { ...ALLOW, updatedInput: { usd: 800, password: "•••" } });
  await clock.advance(HOUR);
  expect(await Promise.all(["bob", "cat", "dan"].map(waiting))).toEqual([0, 1, 1]);
  expect(await client.session("s").summary()).toMatchObject({ status: "waiting", owned: false });
  expect((await as("dan").inbox.answer(id, { ...ALLOW, revision: 1 })).request.status).toBe("resolved");
  await work(() => ran.length > 0);
  expect(ran).toEqual([{ usd: 800, password: "hunter2hunter2" }]);
});

test("whoever sent the mail cannot answer, though it was stored while no process ran", async () => {
  const { as, client, work } = await team();
  const agent = await as("sam").session("s").enqueue("refund");
  await as("bob").session("s").send(agent, '{"usd":900}');
  await work(async () => (await client.inbox.list())[0]);
  const [{ id, requested_by }] = await client.inbox.list();
  expect([requested_by, (await as("bob").inbox.answer(id, ALLOW)).reason]).toEqual([
    ["sam", "bob"],
    "forbidden",
  ]);
});

test("whoever sent the mail still cannot answer after a checkpoint and a crash", async () => {
  const { open } = durable(undefined, { policy });
  const checkpointed = gate();
  async function desk(ctx) {
    if (!ctx.restored) {
      (await ctx.receive().next()).value.reply("On it.");
      await ctx.checkpoint("read");
      checkpointed.open();
      await never();
    }
    await ctx.permit({ tool: "Refund", input: { usd: 900 } });
  }
  const first = await open({ agents: { desk } });
  first.spawn("desk", { by: "sam" }).send("refund", { by: "bob" });
  await checkpointed;
  await first.crash();
  const second = await open({ agents: { desk } });
  second.resumeAll();
  const { id } = await firstPending(second);
  expect((await second.inbox.answer(id, ALLOW, { by: "bob" })).reason).toBe("forbidden");
});

test("the history of a period says who did what and when, as JSON and as CSV that a spreadsheet does not run", async () => {
  const { as, ask, get, clock, client, work } = await team();
  await ask("sam", { usd: 600 });
  await clock.advance(1000);
  const since = clock.now();
  const [paid, refused] = [
    await ask("=1+1", { usd: 900, password: "hunter2hunter2" }),
    await ask("sam", { usd: 700 }),
  ];
  await as("ann").inbox.answer(paid, ALLOW);
  await as("bob").inbox.answer(paid, { ...ALLOW, updatedInput: { usd: 800, password: "another-secret" } });
  await as("cat").inbox.answer(paid, { ...ALLOW, revision: 1 });
  await as("ann").inbox.answer(refused, { ...DENY, message: 'No, "sorry"\n\u001b[2J' });
  await work(async () => (await client.inbox.get(paid)).execution.status === "succeeded");
  await clock.advance(1000);
  const until = clock.now();
  await ask("sam", { usd: 601 });

  const records = await (await get(`approvals?since=${since}&until=${until}`)).json();
  expect(records).toEqual(await collect(approvalHistory(as("dan"), { since, until })));
  expect(records).toMatchObject([
    {
      id: paid,
      input: { usd: 900, password: "•••" },
      allowed_input: { usd: 800, password: "•••" },
      decisions: [
        { by: "ann", at: since, action: "allowed", voided: true },
        {
          by: "bob",
          action: "edited",
          changes: ["usd changed from 900 to 800", "a masked value was changed in password"],
        },
        { by: "cat", action: "allowed" },
      ],
      outcome: "allowed",
      execution: { status: "succeeded" },
    },
    {
      id: refused,
      outcome: "denied",
      decisions: [{ by: "ann", action: "denied" }],
      execution: { status: "not_run" },
    },
  ]);
  const csv = await (await get(`approvals?since=${since}&until=${until}&format=csv`)).text();
  const at = new Date(since).toISOString();
  expect(csv.split("\r\n")).toEqual([
    expect.stringMatching(/^"asked_at",/),
    expect.stringContaining(`"bob at ${at}; cat at ${at}"`),
    expect.stringContaining('No, ""sorry""'),
    "",
  ]);
  expect([csv.includes(`"'=1+1"`), /hunter2|another-secret/.test(csv), csv.includes("\u001b")]).toEqual([
    true,
    false,
    false,
  ]);
  expect([
    await (await get("approvals?until=5")).json(),
    (await get("approvals?since=5&until=5")).status,
  ]).toEqual([[], 400]);
});

test("the history has every approval of a long period once", async () => {
  const { open, client } = durable();
  const { inbox } = await open();
  const ids = Array.from(
    { length: 250 },
    (_, usd) => inbox.open({ kind: "approval", tool: "Pay", input: { usd } }).id,
  );
  inbox.open({ kind: "notification", title: "No approval" });
  await inbox.denyAll();
  expect((await collect(approvalHistory(client, { since: 1000 }))).map(({ id }) => id)).toEqual(ids);
});
