import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { storeClient } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";
import { checkLog } from "sealbox/testing";

const [LANES, ROUNDS, MAILS] = [2, 4, 8];
/** A session in which nothing happens for this long has lost a wake-up. */
const STUCK_MS = 60_000;

/** One `work` may run at a time. Only one whose process was killed never ends, and so may be followed by another. */
function checkOneAtATime(notes, work) {
  let running;
  const pidOf = (value) => Number.parseInt(value, 10);
  for (const line of readFileSync(notes, "utf8").trim().split("\n")) {
    const { what, value } = JSON.parse(line);
    if (what === `${work} starts`)
      assert.notEqual(pidOf(running), pidOf(value), `a worker began a second ${work}`);
    if (what === `${work} ends`) assert.equal(running, value, `two workers each had a ${work}`);
    if (what.startsWith(work)) running = what.endsWith("starts") ? value : undefined;
  }
}

/** Enqueues runs in a scope of their own. Each ends only if the one place of that scope comes back after every kill. */
async function doChores(store, prefix) {
  const client = storeClient(store, { scope: "chores" });
  const chore = async (name) => {
    const session = client.session(name);
    await session.enqueue("chore-1", { id: "a", input: { session: name } });
    const wait = () => session.wait("a", { timeoutMs: STUCK_MS });
    while ((await wait()).status === "interrupted") await session.resume("a");
    assert.equal((await wait()).status, "completed");
  };
  await Promise.all(Array.from({ length: 6 }, (_, i) => chore(`${prefix} chore ${i}`)));
}

async function check(store, session, notes, { answered, sent }) {
  const log = await store.events({ scope: "default", session }, 0, 1e6);
  assert.equal(checkLog(log), undefined);
  const messages = log.map(({ message }) => message);
  const { requests, tree } = await storeClient(store).session(session).snapshot();
  assert.equal(tree.counts.completed, 2 + LANES, "an agent did not complete, or was spawned twice");
  for (const id of answered)
    assert.equal(requests.settled.find((each) => each.id === id)?.status, "resolved", "an answer is lost");
  for (const id of sent) {
    const replies = messages.filter(({ kind, mail_id }) => kind === "mail_replied" && mail_id === id);
    assert.equal(replies.length, 1, `${id} has ${replies.length} replies`);
  }
  const values = new Map();
  for (const line of readFileSync(notes, "utf8").trim().split("\n")) {
    const { what, value, ...note } = JSON.parse(line);
    if (note.session === session) values.set(what, [...(values.get(what) ?? []), value]);
  }
  const least = Math.min(...values.get("late by"));
  assert.ok(least >= 0, `a sleep ended ${-least} ms early`);
  for (const [what, all] of values)
    if (what.startsWith("saw")) assert.equal(new Set(all).size, 1, `a replay ${what} with another value`);
  const calls = [...values].filter(([what]) => what.startsWith("ran"));
  assert.equal(calls.length, LANES * ROUNDS);
  for (const [what, { length }] of calls) {
    const warned = requests.settled.filter(
      ({ input, why }) => what === `ran ${input}` && why.includes("may have run"),
    );
    assert.ok(length <= 1 + warned.length, `it ${what} ${length} times after ${warned.length} warnings`);
  }
  return requests.settled.filter(({ data }) => data?.diverged).length;
}

/**
 * Two workers share a store. Each that takes a session is killed or stopped soon after, until there have been `kills`
 * kills, and the next may have the other release. This process only enqueues, mails and answers.
 */
export async function killWorkers(kills, seed) {
  const folder = mkdtempSync(path.join(tmpdir(), "sealbox-soak-"));
  const [file, notes] = ["soak.db", "notes"].map((name) => path.join(folder, name));
  const store = sqliteStore(file);
  const client = storeClient(store);
  const fate = fc.record({
    afterMs: fc.nat(200),
    signal: fc.constantFrom("SIGKILL", "SIGKILL", "SIGKILL", "SIGTERM"),
    release: fc.constantFrom("1", "2"),
  });
  const fates = fc.sample(fc.noBias(fate), { seed, numRuns: 3 * kills + 20 });
  const totals = { kills: 0, stops: 0, sessions: 0, divergences: 0, parked: 0 };
  const workers = new Set();
  let [over, failure] = [false];

  async function keepWorker() {
    while (!over) {
      const { afterMs, signal, release } = fates.pop();
      const worker = spawn(
        process.execPath,
        [path.join(import.meta.dirname, "worker.js"), file, notes, release],
        {
          stdio: ["ignore", "pipe", "inherit"],
        },
      );
      workers.add(worker);
      let timer;
      const end = () => {
        if (totals.kills < kills)
          totals[signal === "SIGKILL" ? "kills" : "stops"] += Number(worker.kill(signal));
      };
      worker.stdout.on("data", () => (timer ??= setTimeout(end, afterMs)));
      const [code, killedBy] = await once(worker, "close");
      clearTimeout(timer);
      workers.delete(worker);
      assert.ok(killedBy || code === 0, `a worker exited with ${code}`);
    }
  }

  async function attend(name) {
    const session = client.session(name);
    const facts = { answered: [], sent: [] };
    for (const id of ["top", "desk"]) await session.enqueue(`${id}-1`, { id, input: { session: name } });
    for (let round = 0, seq = 0, movedAt = Date.now(); ; round++) {
      if (failure) throw failure;
      if (round < MAILS) facts.sent.push(await session.send("desk", `mail ${round}`));
      if (round === MAILS) await session.send("desk", "stop");
      const { tree, ...snapshot } = await session.snapshot();
      const live = tree.agents.find(({ ended_at }) => ended_at === undefined);
      if (!live) return facts;
      if (snapshot.seq > seq) [seq, movedAt] = [snapshot.seq, Date.now()];
      assert.ok(Date.now() - movedAt < STUCK_MS, `session ${name} is stuck`);
      for (const { id, kind } of await client.inbox.list({ session: name, status: "pending" })) {
        if (kind === "notification") {
          // Three kills came before any progress, so the session is parked.
          totals.parked++;
          await client.inbox.dismiss(id);
          await session.resume(live.id);
        } else if ((await client.inbox.answer(id, { behavior: "allow" })).ok) facts.answered.push(id);
      }
      await sleep(25);
    }
  }

  const kept = Promise.all(
    [keepWorker(), keepWorker()].map((each) => each.catch((error) => (failure = error))),
  );
  try {
    while (totals.kills < kills) {
      const session = `s${totals.sessions++}`;
      const [facts] = await Promise.all([attend(session), doChores(store, session)]);
      totals.divergences += await check(store, session, notes, facts);
    }
    for (const work of ["limited call", "chore"]) checkOneAtATime(notes, work);
    return totals;
  } finally {
    over = true;
    for (const worker of workers) worker.kill("SIGKILL");
    await kept;
    await store.close();
    rmSync(folder, { recursive: true });
  }
}
