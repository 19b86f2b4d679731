// Virtual time, chance and processes. Nothing else decides what happens next, so a seed is a whole run.
import { getActiveResourcesInfo } from "node:process";
import { SealboxError } from "sealbox";

const FAULT = "A planned fault.";
const READS = ["sessions", "summaries", "totals", "events", "find"];
/** Several times as many as the longest sound run makes. */
const MOST_CALLS = 50_000;
const never = () => new Promise(() => {});

/** Mulberry32. */
function generator(seed) {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

let runs = 0;
/** How many scenarios this process has played to their end or failure. */
export const simulatedRuns = () => runs;

export function createWorld(seed, connect) {
  const random = generator(seed);
  const [timers, watchers] = [new Set(), new Set()];
  let nextPollAt = 0;
  const world = {
    now: 0,
    /** Everything that the store was asked and every fault, in order. */
    trace: [],
    /** What the store itself found wrong with a call. */
    refusals: [],
    /** The chance that a call to the store fails, and the time until which all do. */
    faultRate: 0,
    outageUntil: 0,
    int: (below) => Math.floor(random() * below),
    chance: (p) => random() < p,
    pick: (list) => list[world.int(list.length)],
    note: (what) => void world.trace.push(`${world.now} ${what}`),
    /** Mostly none, so that many things meet at one moment, and now and then long. */
    latency: () => (world.chance(0.6) ? 0 : world.chance(0.97) ? world.int(3) : world.int(60)),
    setTimer(ms, fire, process) {
      const timer = { at: world.now + ms, rank: random(), fire, process };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    sleep: (ms, process) => new Promise((resolve) => world.setTimer(ms, resolve, process)),
    timersOf: (process) => [...timers].filter((timer) => timer.process === process).length,

    /** Fires timers until `work` is done. Those of one moment fire in any order. */
    async run(work) {
      runs++;
      let done = false;
      const result = work.finally(() => (done = true));
      result.catch(() => {});
      while (!done) {
        await new Promise(setImmediate);
        let next;
        for (const timer of timers)
          if (!next || (timer.at - next.at || timer.rank - next.rank) < 0) next = timer;
        // Commits and replayed results are scheduled with setImmediate, which takes no time.
        if ((!next || next.at > world.now) && getActiveResourcesInfo().includes("Immediate")) continue;
        if (done) break;
        if (!next || next.at > 1e9) throw new Error("It hangs.");
        if (world.trace.length > MOST_CALLS) throw new Error("It goes round in circles.");
        timers.delete(next);
        world.now = next.at;
        next.fire();
      }
      return result;
    },

    /** Tells those who watch the topic, each a little later. */
    rowWrites: 0,
    wake(topic) {
      if (topic === "rows") world.rowWrites++;
      for (const each of watchers)
        if (each.topic === topic) world.setTimer(world.latency(), () => watchers.has(each) && each.wake());
    },

    /** A process has its own clock, ids and connection. Once it has crashed, nothing of it runs any more. */
    process(name, skewMs = 0) {
      const real = connect();
      let ids = 0;
      let paused;
      const setTimer = (ms, fire) => (process.alive ? world.setTimer(ms, fire, process) : () => {});
      const { wake } = world;
      const fails = (what) => {
        if (!(world.now < world.outageUntil || world.chance(world.faultRate))) return;
        world.note(`${name} ${what} fails`);
        // As the real stores do, so that a look that failed is made again.
        if (world.now >= nextPollAt) {
          nextPollAt = world.now + 500;
          world.setTimer(500, () => ["rows", "log", "due", "schedules"].forEach(wake));
        }
        throw new SealboxError("store_failed", FAULT);
      };
      /** A call travels to the store and back. It may fail on either way, and may outlive its process. */
      const remote =
        (what, call, { topics = () => [], before = true, after = true } = {}) =>
        async (...args) => {
          if (!process.alive) return never();
          await world.sleep(world.latency());
          if (process.closed) return never();
          let outcome;
          try {
            if (before) fails(what);
            world.note(`${name} ${what}`);
            const value = await call(...args);
            topics(...args).forEach(wake);
            if (after) fails(`the reply to ${what}`);
            outcome = () => value;
          } catch (error) {
            if (error.message !== FAULT && !["session_lost", "not_found"].includes(error.code))
              world.refusals.push(error);
            outcome = () => Promise.reject(error);
          }
          await process.sleep(world.latency());
          return outcome();
        };
      const slowLease = (given) => {
        if (!given.commit) return given;
        const hold = { given, lost: new AbortController(), fenced: false, waiting: [] };
        process.holds.set(given.ref.session, hold);
        const topics = ({ rows }) => (rows.some(({ session }) => session === "") ? ["log", "rows"] : ["log"]);
        const covered = new Map();
        const apply = async (commit) => {
          await given.commit(commit);
          for (const confirm of covered.get(commit.number).splice(0)) confirm();
        };
        const send = remote("commit", apply, { topics });
        return {
          ...given,
          onLost: (listener) =>
            hold.lost.signal.addEventListener("abort", () => listener(hold.lost.signal.reason)),
          commit(commit) {
            if (!covered.has(commit.number)) covered.set(commit.number, hold.waiting.splice(0));
            return send(commit);
          },
          release: remote("release", given.release, {
            topics: () => ["log", "due"],
            before: false,
            after: false,
          }),
        };
      };
      /** A lease loses its contents if rows are written while it is on its way. */
      const slowLeases = (claimed) => {
        const written = world.rowWrites;
        const withContents = (lease) =>
          Object.defineProperty(slowLease(lease), "contents", {
            get: () => (written === world.rowWrites ? lease.contents : undefined),
          });
        return { ...claimed, leases: claimed.leases.map(withContents) };
      };
      const claimDue = remote(
        "claimDue",
        (query) => (paused ? undefined : real.claimDue(query).then(slowLeases)),
        { after: false },
      );
      const process = {
        name,
        alive: true,
        closed: false,
        /** Its latest lease of each session. A function in `waiting` is called once a commit that began after it is stored. */
        holds: new Map(),
        clock: { now: () => world.now + skewMs, setTimer },
        ids: (prefix) => `${prefix}_${name}_${++ids}`,
        sleep: (ms) => new Promise((resolve) => setTimer(ms, resolve)),
        store: {
          claim: remote("claim", (...args) => real.claim(...args).then(slowLease), { after: false }),
          // It takes nothing while it does not know that it has lost its leases, so a session has one runtime in it.
          async claimDue(query) {
            for (;;) {
              await paused;
              const taken = await claimDue(query);
              if (taken) return taken;
            }
          },
          ...Object.fromEntries(READS.map((read) => [read, remote(read, (...args) => real[read](...args))])),
          create: remote("create", (...args) => real.create(...args), { topics: () => ["due"] }),
          write: remote("write", (...args) => real.write(...args), { topics: () => ["rows"] }),
          addWorker: (...args) => real.addWorker(...args),
          removeWorker: (...args) => real.removeWorker(...args),
          schedules: {
            find: remote("schedules.find", real.schedules.find),
            takeDue: remote("schedules.takeDue", real.schedules.takeDue),
            change: remote("schedules.change", real.schedules.change, { topics: () => ["schedules", "due"] }),
            delete: remote("schedules.delete", real.schedules.delete),
          },
          changeLimiter: remote("changeLimiter", async (...args) => {
            const decided = await real.changeLimiter(...args);
            if (decided.wakes) wake("limiter");
            return decided;
          }),
          watch(_ref, topic, listener) {
            const watcher = { topic, wake: () => process.alive && listener() };
            watchers.add(watcher);
            return () => watchers.delete(watcher);
          },
        },
        /** Its leases run out while it lives on, as after a long pause. */
        async loseLease() {
          if (paused) return;
          world.note(`${name} loses its lease`);
          process.fenced = true;
          const holds = [...process.holds.values()];
          // A heartbeat tells it, unless a commit does first.
          paused = process.sleep(world.int(2500)).then(() => {
            for (const { lost } of holds)
              lost.abort(new SealboxError("session_lost", "Another process has taken over."));
            paused = undefined;
          });
          for (const hold of holds) hold.fenced = true;
          await Promise.all(holds.map(({ given }) => given.release()));
          ["log", "due"].forEach(wake);
        },
        async crash() {
          if (!process.alive) return;
          world.note(`${name} ends`);
          process.alive = false;
          for (const timer of timers) if (timer.process === process) timers.delete(timer);
          await world.sleep(world.latency());
          process.closed = true;
          await real.close();
          ["log", "due", "limiter"].forEach(wake);
        },
      };
      return process;
    },
  };
  return world;
}
