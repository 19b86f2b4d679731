// A scenario of several days: workers with skewed clocks crash, stall and stay away, while schedules fall due and events race their time-outs.
import assert from "node:assert/strict";
import { SealboxError, startWorker, storeClient } from "sealbox";
import { checkLog } from "sealbox/testing";
import { logOf } from "./judge.js";
import { memory } from "./memory-store.js";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
/** Every process's clock is ahead of the true time by less than this. */
const SKEW_MS = 90_000;
const PATIENCE_MS = 6 * HOUR;
const WAITS = 2;
const END = 4 * DAY + HOUR;

// The cron parser is loaded on first use. That takes real time, so no run may be the first.
await storeClient(memory()()).schedules.put("warm", { cron: "@daily", agent: "nobody" });

/** Two agents wait for the same topic, again and again. `branches` gets each way that one of their waits went. */
function agentsOf(branches) {
  return {
    nightly: (ctx) => ctx.sleep(ctx.input),
    shop: (ctx) => ctx.map([0, 1], "payee"),
    async payee(ctx) {
      const got = [];
      for (let i = 0; i < WAITS; i++) {
        const data = await ctx.waitFor("paid", { timeoutMs: PATIENCE_MS }).catch((error) => {
          if (error.code !== "timeout") throw error;
          return "timeout";
        });
        const wait = `${ctx.input} ${i}`;
        got.push(
          await ctx.step(
            `act ${i}`,
            () => branches.set(wait, (branches.get(wait) ?? new Set()).add(data)) && data,
          ),
        );
      }
      return got;
    },
  };
}

const dueTimeOf = (session) =>
  Date.parse(session.split("-")[1].replace(/(....)(..)(.....)(..)/, "$1-$2-$3:$4:"));

async function judgeSchedule(client, { name, hours, catchUp, overlap }) {
  const runs = await client.sessions({ search: `${name}-` });
  const fired = runs.map(({ session }) => dueTimeOf(session));
  const due = Array.from({ length: Math.floor(END / HOUR / hours) }, (_, i) => (i + 1) * hours * HOUR);
  const { skipped, next_at } = await client.schedules.get(name);
  const what = `Schedule ${name} (${catchUp}, ${overlap}) fired at the hours ${fired.map((at) => at / HOUR)}`;
  assert.deepEqual(
    fired,
    due.filter((at) => fired.includes(at)),
    `${what}: not each once and in order.`,
  );
  assert.equal(next_at, due.at(-1) + hours * HOUR, `${what}, and is behind.`);
  if (catchUp === "all") assert.equal(fired.length + skipped, due.length, `${what}, and lost a time.`);
  if (overlap !== "skip")
    assert.deepEqual([fired.at(-1), skipped], [due.at(-1), 0], `${what}, and not at the last.`);
  let lastEnd = 0;
  for (const [i, { session, status }] of runs.entries()) {
    const { spawned_at, ended_at } = (await client.session(session).snapshot()).tree.agents[0];
    assert.ok(spawned_at >= fired[i], `${what}: ${session} began early.`);
    if (overlap === "skip")
      assert.ok(spawned_at > lastEnd - SKEW_MS, `${what}: ${session} overlaps the run before.`);
    if (i < runs.length - 2 && overlap !== "replace")
      assert.equal(status, "completed", `${what}: ${session} did not complete.`);
    lastEnd = ended_at ?? Infinity;
  }
}

async function judgeEvents(client, { keys, branches, early }) {
  const session = client.session("s");
  const { status, value } = await session.wait("shop", { timeoutMs: 0 });
  assert.equal(status, "completed");
  for (const [wait, ways] of branches)
    assert.equal(ways.size, 1, `The wait ${wait} went the ways ${[...ways]}.`);
  assert.deepEqual(value.flat().sort(), [...branches.values()].flatMap((ways) => [...ways]).sort());
  const taken = value.flat().filter((data) => data !== "timeout");
  const left = (await session.untaken()).map(({ data }) => data);
  assert.deepEqual([...taken, ...left].sort(), keys.toSorted(), "Each event is taken once, or is left.");
  if (early.size > 0)
    assert.ok(taken.length > 0, `The event ${[...early]} was in time, and lost to a time-out.`);
}

export async function playSchedules({ world, observer }) {
  const { int, chance, pick } = world;
  const [problems, workers, calls, branches] = [[], [], [], new Map()];
  let processes = 0;
  const start = (role) => world.process(`${role}${processes++}`, chance(0.5) ? int(SKEW_MS) : 0);
  const planned = ["store_failed", "session_lost", "closed"];
  const onError = (error) => void (planned.includes(error.code) || problems.push(error));
  const idleMs = pick([0, 30, 10_000]);

  async function addWorker() {
    const process = start("worker");
    workers.push(process);
    const { store, clock, ids } = process;
    const options = { store, clock, ids, idleMs, onError, agents: agentsOf(branches) };
    while (!(await startWorker(options).catch(onError))) await process.sleep(1000);
  }
  const crashOne = () => workers.splice(int(workers.length), 1)[0]?.crash();

  /** As a webhook's sender does: again until it is confirmed, from whichever process. */
  async function untilDone(call) {
    for (;;) {
      const { store, clock, ids } = start("client");
      try {
        return await call(storeClient(store, { clock, ids }));
      } catch (error) {
        if (!(error instanceof SealboxError)) throw error;
        await world.sleep(500);
      }
    }
  }

  const schedules = Array.from({ length: 1 + int(3) }, (_, i) => ({
    name: `n${i}`,
    hours: pick([6, 12, 24]),
    catchUp: pick(["all", "all", "latest", "none"]),
    overlap: pick(["allow", "skip", "replace"]),
    input: pick([0, 0, 2 * HOUR, 7 * HOUR]),
  }));
  const put = ({ name, hours, ...terms }) =>
    untilDone((client) =>
      client.schedules.put(name, {
        ...terms,
        agent: "nightly",
        cron: hours < 24 ? `0 */${hours} * * *` : "@daily",
      }),
    );
  // Missed times that wait for each other would not be caught up by the end if they were long.
  for (const each of schedules) if (each.catchUp === "all" && each.overlap === "skip") each.input = 0;
  await Promise.all(schedules.map(put));

  const at = (time, act) => world.setTimer(Math.max(0, time - world.now), act);
  const opensAt = HOUR + int(1000);
  const [keys, early] = [Array.from({ length: int(6) }, (_, i) => `event ${i}`), new Set()];
  at(opensAt, () => calls.push(untilDone((client) => client.session("s").enqueue("shop", { id: "shop" }))));
  for (const key of keys) {
    const timeOut = opensAt + pick([1, 2]) * PATIENCE_MS;
    const time = pick([int(HOUR), int(DAY), timeOut - 50 + int(200), timeOut - SKEW_MS + int(2 * SKEW_MS)]);
    const deliver = async () => {
      await untilDone((client) => client.session("s").post("paid", key, { key }));
      if (world.now < opensAt + PATIENCE_MS - SKEW_MS) early.add(key);
    };
    for (const delay of [0, pick([0, 5, DAY])]) at(time + delay, () => calls.push(deliver()));
  }

  // Faults come when something is due: at a schedule's time or a wait's time-out, by some worker's clock.
  const [leaves, returns] = chance(0.6) ? [int(DAY), DAY + int(2 * DAY)] : [0, 0];
  const isAway = () => world.now >= leaves && world.now < returns;
  const faults = [
    () => crashOne() && at(world.now + int(20_000), () => isAway() || addWorker()),
    () => pick(workers)?.loseLease(),
    () => (world.outageUntil = world.now + pick([30, 5000, 15_000])),
    () => calls.push(put(pick(schedules))),
  ];
  for (let i = int(25); i > 0; i--) {
    const due = chance(0.3) ? opensAt + pick([1, 2]) * PATIENCE_MS : (1 + int(12)) * 6 * HOUR;
    at(due - 1 - SKEW_MS, () => {
      const skew = (pick(workers)?.clock.now() ?? world.now) - world.now;
      at(due - skew + int(6), pick([faults[0], ...faults]));
    });
  }
  if (returns > 0) {
    at(leaves, () => workers.splice(0).map((each) => each.crash()));
    at(returns, () => Promise.all([addWorker(), addWorker()]));
  }
  world.faultRate = pick([0, 0, 0.02]);
  for (let i = 1 + int(3); i > 0; i--) void addWorker();
  await world.sleep(3.25 * DAY - world.now);
  world.faultRate = 0;
  await Promise.all([addWorker(), ...calls]);
  await world.sleep(END - world.now);
  await Promise.all(workers.map((each) => each.crash()));

  assert.deepEqual([...problems, ...world.refusals], []);
  const client = storeClient(observer, { clock: start("judge").clock });
  for (const { session } of await client.sessions())
    assert.equal(checkLog(await logOf(observer, session)), undefined);
  for (const schedule of schedules) await judgeSchedule(client, schedule);
  await judgeEvents(client, { keys, branches, early });
}
