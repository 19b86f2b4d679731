import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { text } from "node:stream/consumers";
import pg from "pg";
import { openRuntime, startWorker, storeClient } from "sealbox";
import { checkLog } from "sealbox/testing";
import { describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { firstPending } from "../support/durable.ts";
import { scratch } from "../support/files.ts";
import { ALLOW, code, gate, untilStopped } from "../support/harness.ts";
import { postgres } from "../support/postgres.ts";
import { proxy } from "./proxy.ts";
import { ownServers, startServer } from "./server.js";

const until = (look) => vi.waitUntil(look, { timeout: 60_000, interval: 10 });
const logOf = (store, session) => store.events({ scope: "default", session }, 0, 1e6);

/** Hosts in processes of their own, and two clients here that race to answer each request. */
function cluster({ steps, leaseMs, server }) {
  const connect = postgres(server);
  const effects = path.join(scratch(), "effects");
  const [store, won] = [connect(), []];
  const clients = [storeClient(store), storeClient(connect())];
  writeFileSync(effects, "");
  const runs = () => readFileSync(effects, "utf8").split("\n").slice(0, -1);
  const host = (sessions) => {
    const job = JSON.stringify({ url: connect.url, leaseMs, sessions, steps, effects });
    const child = spawn(process.execPath, [path.join(import.meta.dirname, "host.js"), job], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const said = Promise.all([text(child.stdout), once(child, "close")]);
    return {
      child,
      said: said.then(([out]) =>
        out
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line)),
      ),
    };
  };
  const pending = () => clients[0].inbox.list({ status: "pending" });
  const answerUntil = (done) =>
    until(async () => {
      if (await done()) return true;
      const answers = (await pending()).flatMap(({ id }) =>
        clients.map((client, i) => client.inbox.answer(id, ALLOW, { by: `${i}` })),
      );
      for (const { ok, request } of await Promise.all(answers)) if (ok) won.push(request);
    });
  const finish = async ({ child, said }) => {
    await answerUntil(() => child.exitCode !== null);
    return said;
  };
  const expectWhole = async (sessions) => {
    const requests = await clients[0].inbox.list();
    // `execution` goes on changing after the answer.
    const asAnswered = (list) =>
      list.map(({ execution, ...rest }) => rest).sort((a, b) => a.id.localeCompare(b.id));
    expect(asAnswered(won)).toEqual(asAnswered(requests));
    for (const session of sessions) {
      const { meter, tree } = await clients[0].session(session).snapshot();
      expect([checkLog(await logOf(store, session)), meter.total.calls, tree.counts.completed]).toEqual([
        undefined,
        steps,
        1,
      ]);
    }
    const calls = sessions.flatMap((session) =>
      Array.from({ length: steps }, (_, step) => `${session} ${step}`),
    );
    expect([...new Set(runs())].sort()).toEqual(calls.sort());
    for (const call of calls) {
      const warnings = requests.filter(({ input, why }) => input === call && why.includes("may have run"));
      expect(runs().filter((run) => run === call).length).toBeLessThanOrEqual(1 + warnings.length);
    }
    expect(await store.orphans()).toEqual([]);
  };
  return { store, host, runs, pending, answerUntil, finish, expectWhole };
}

test("a killed host's sessions are listed once its lease is over, and another host finishes them", async () => {
  const { store, host, runs, answerUntil, finish, expectWhole } = cluster({ steps: 12, leaseMs: 4000 });
  const sessions = ["a", "b", "c", "d"];
  let owner = host(sessions);
  for (const ran of [8, 24]) {
    await answerUntil(() => runs().length >= ran);
    owner.child.kill("SIGKILL");
    await until(async () => (await store.orphans()).length === sessions.length);
    owner = host();
  }
  expect((await finish(owner)).map(({ status }) => status)).toEqual(sessions.map(() => "completed"));
  await expectWhole(sessions);
});

test("a host that is paused past its lease is fenced when it wakes, and writes nothing", async () => {
  const { store, host, runs, pending, answerUntil, finish, expectWhole } = cluster({
    steps: 6,
    leaseMs: 2000,
  });
  const sleeper = host(["a"]);
  await answerUntil(() => runs().length >= 2);
  await until(async () => (await pending()).length);
  sleeper.child.kill("SIGSTOP");
  await until(async () => (await store.orphans()).length);
  await finish(host());
  const before = [await logOf(store, "a"), runs(), await store.sessions("default")];
  sleeper.child.kill("SIGCONT");
  expect(await sleeper.said).toEqual([{ error: "session_lost" }, { session: "a", status: "cancelled" }]);
  expect([await logOf(store, "a"), runs(), await store.sessions("default")]).toEqual(before);
  await expectWhole(["a"]);
});

test("a host that is paused past its lease goes on if nobody took over", async () => {
  const { store, host, pending, finish, expectWhole } = cluster({ steps: 3, leaseMs: 4000 });
  const sleeper = host(["a"]);
  await until(async () => (await pending()).length);
  sleeper.child.kill("SIGSTOP");
  await until(async () => (await store.orphans()).length);
  sleeper.child.kill("SIGCONT");
  await until(async () => (await store.orphans()).length === 0);
  expect(await finish(sleeper)).toEqual([{ session: "a", status: "completed" }]);
  await expectWhole(["a"]);
});

describe.skipIf(!ownServers)("on a server of its own", () => {
  test.each(["fast", "immediate"])(
    "a restart (%s) under load loses nothing, and no host loses a session",
    async (mode) => {
      const server = await startServer();
      onTestFinished(server.remove);
      const { host, runs, finish, expectWhole } = cluster({ steps: 15, leaseMs: 10_000, server: server.url });
      const sessions = Array.from({ length: 8 }, (_, i) => `s${i}`);
      const hosts = [host(sessions.slice(0, 4)), host(sessions.slice(4))];
      const restarts = async () => {
        for (const ran of [20, 60]) {
          await until(() => runs().length >= ran);
          await server.stop(mode);
          await server.start();
        }
      };
      const finished = async () => [...(await finish(hosts[0])), ...(await finish(hosts[1]))];
      const [said] = await Promise.all([finished(), restarts()]);
      expect(said.map(({ status }) => status)).toEqual(sessions.map(() => "completed"));
      await expectWhole(sessions);
      expect(runs().length).toBe(8 * 15);
    },
  );

  test("a server that stays away fails a call with its cause, and its return renews every lease", async () => {
    const server = await startServer();
    onTestFinished(server.remove);
    const connect = postgres(server.url);
    const [impatient, ref] = [connect({ leaseMs: 100 }), { scope: "x", session: "s" }];
    await impatient.sessions("x");
    await connect({ leaseMs: 600_000 }).claim(ref, { create: true, temporary: false });
    await connect.sql("UPDATE $schema.owners SET seen_at = now() - interval '1 hour'");
    await server.stop("fast");
    await expect(impatient.sessions("x")).rejects.toThrow("cannot be reached");
    await server.start();
    expect(await impatient.sessions("x")).toMatchObject([{ owned: true }]);
  });
});

test("a server that shuts down just as a connection is made does not end the process", async () => {
  const between = await proxy(inject("postgres"));
  const store = postgres()({}, between.url);
  const lease = await store.claim({ scope: "x", session: "s" }, { create: true, temporary: false });
  const uncaught = [];
  const note = (error) => uncaught.push(error.message);
  process.on("uncaughtExceptionMonitor", note);
  onTestFinished(() => process.off("uncaughtExceptionMonitor", note));
  between.shutdowns = 4;
  between.cut();
  const events = [{ seq: 1, at: 1, message: { kind: "turn_completed" } }];
  await lease.commit({ number: 1, events, rows: [], purge: [] });
  expect([uncaught, await store.events(lease.ref, 0, 9)]).toEqual([[], events]);
});

describe("a connection that drops between a commit and its reply", () => {
  const world = async () => {
    const connect = postgres();
    const between = await proxy(inject("postgres"));
    const errors = [];
    const store = connect({ leaseMs: 4000 }, between.url);
    const open = () => openRuntime({ store, onError: (error) => errors.push(error) });
    return { connect, between, errors, store, open };
  };

  test("doubles no event, runs the tool once and settles the request once", async () => {
    const { between, errors, store, open } = await world();
    const runtime = await open();
    const ran = [];
    between.loseReplyTo("request_opened");
    const agent = runtime.spawn((ctx) => ctx.tool("T", {}, () => ran.push("T"), { callId: "c" }));
    const { id } = await firstPending(runtime);
    await runtime.turn(() => {});
    between.loseReplyTo("request_settled");
    expect((await runtime.inbox.answer(id, ALLOW)).ok).toBe(true);
    await agent.result();
    await runtime.close();
    const log = await logOf(store, "default");
    expect([between.lost, ran, errors, checkLog(log), log.length]).toEqual([
      2,
      ["T"],
      [],
      undefined,
      runtime.mailbox.seq,
    ]);
  });

  test("to the commit that ends a run and releases its session is no error", async () => {
    const { between, errors, store } = await world();
    const worker = await startWorker({
      store,
      agents: { job: () => "the end" },
      onError: (error) => errors.push(error),
    });
    const session = storeClient(store).session("s");
    between.loseReplyTo("the end");
    const outcome = await session.wait(await session.enqueue("job"));
    await worker.stop();
    expect([between.lost, outcome.value, errors]).toEqual([1, "the end", []]);
    expect(await store.sessions("default")).toMatchObject([{ seq: 3, owned: false }]);
  });

  test("applies a client's command once", async () => {
    const { connect, between, store } = await world();
    const agent = (await openRuntime({ store: connect(), onError() {} })).spawn(untilStopped);
    between.loseReplyTo("the mail");
    const id = await storeClient(store).session("default").send(agent.id, "the mail");
    expect([between.lost, agent.mail().map((mail) => mail.id)]).toEqual([1, [id]]);
  });

  test("does not make a host a stranger to its own claim or deletion", async () => {
    const { between, store, open } = await world();
    await store.orphans();
    for (const statement of ["DO NOTHING RETURNING id", "SET generation"]) {
      between.loseReplyTo(statement);
      await (await open()).close();
    }
    between.loseReplyTo("WITH gone");
    await storeClient(store).session("default").delete();
    expect([between.lost, await store.sessions("default")]).toEqual([3, []]);
  });
});

test("a session whose run has ended stays owned until its subscribers have handled that", async () => {
  const store = postgres()();
  const slow = gate();
  const worker = await startWorker({
    store,
    agents: { job: () => "the end" },
    onOpen: ({ mailbox }) => mailbox.subscribe(() => slow),
  });
  const session = storeClient(store).session("s");
  await session.wait(await session.enqueue("job"));
  const during = await store.sessions("default");
  slow.open();
  await worker.stop();
  expect([during, await store.sessions("default")]).toMatchObject([[{ owned: true }], [{ owned: false }]]);
});

test("a host that is cut off without a word loses its session, and learns so when it is back", async () => {
  const connect = postgres();
  const between = await proxy(inject("postgres"));
  const cutOff = await openRuntime({
    store: connect({ leaseMs: 1000 }, between.url),
    agents: { untilStopped },
    onError() {},
  });
  const agent = await cutOff.turn((turn) => turn.spawn("untilStopped", { detached: true }));
  between.silent = true;
  const store = connect();
  await until(async () => (await store.orphans()).length);
  const heir = await openRuntime({ store });
  between.silent = false;
  between.cut();
  await agent.wait();
  expect([agent.signal.reason, heir.tree.get(agent.id).status]).toEqual([
    code("session_lost"),
    "interrupted",
  ]);
  await heir.close();
});

test("an owner whose last commits a failover has lost stops, and the session opens from what is left", async () => {
  const connect = postgres();
  const store = connect();
  const runtime = await openRuntime({ store, onError() {} });
  for (let i = 0; i < 2; i++) await runtime.turn(() => {});
  await connect.sql(
    "DELETE FROM $schema.events WHERE seq > 2; UPDATE $schema.sessions SET seq = 2, commits = commits - 1",
  );
  await expect(runtime.turn(() => {})).rejects.toThrow("has lost the last commits");
  await runtime.close().catch(() => {});
  const again = await openRuntime({ store });
  expect(again.mailbox.seq).toBe(2);
  await again.close();
});

test("a store that saw an outage takes nobody for dead at once", async () => {
  const connect = postgres();
  const between = await proxy(inject("postgres"));
  const [ref, own] = [
    { scope: "x", session: "s" },
    { create: true, temporary: false },
  ];
  const witness = connect({ leaseMs: 60_000 }, between.url);
  await connect({ leaseMs: 600_000 }).claim(ref, own);
  await connect.sql("UPDATE $schema.owners SET lease = '0'");
  expect(await witness.sessions("x")).toMatchObject([{ owned: false }]);
  between.loseReplyTo("updated_at");
  expect([await witness.sessions("x"), await witness.claim(ref, own)]).toMatchObject([
    [{ owned: true }],
    "owned",
  ]);
});

test("a command whose first copy arrives after the second is done is applied once", async () => {
  const connect = postgres();
  const pool = new pg.Pool({ connectionString: inject("postgres") });
  onTestFinished(() => pool.end());
  const query = pool.query.bind(pool);
  let delayed;
  pool.query = (statement) => {
    if (delayed || !JSON.stringify(statement.values ?? []).includes("the mail")) return query(statement);
    delayed = statement;
    return Promise.reject(new Error("Connection terminated unexpectedly"));
  };
  const runtime = await openRuntime({ store: connect() });
  const agent = runtime.spawn(untilStopped);
  const session = storeClient(connect({}, pool)).session("default");
  await session.send(agent.id, "the mail");
  await query(delayed);
  await session.send(agent.id, "the next");
  expect(agent.mail().map(({ text }) => text)).toEqual(["the mail", "the next"]);
  await runtime.close();
});

test("while the server is silent a wait still heeds its signal, and closing settles every call", async () => {
  const between = await proxy(inject("postgres"));
  const store = postgres()({}, between.url);
  const [client, controller] = [storeClient(store), new AbortController()];
  await client.sessions();
  between.silent = true;
  const waiting = client.session("s").wait("a", controller);
  controller.abort("enough");
  await expect(waiting).rejects.toBe("enough");
  const calls = Array.from({ length: 20 }, () => client.sessions().catch((error) => error.code));
  const closed = store.close();
  expect(await Promise.all(calls)).toEqual(Array(20).fill("closed"));
  between.silent = false;
  between.cut();
  await closed;
});
