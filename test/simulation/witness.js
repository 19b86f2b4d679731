// What the bodies of durable agents did and saw, across all processes. It finds what no log can show.
import { inspect, isDeepStrictEqual } from "node:util";

/**
 * A fact binds later runs of a body once it is durable: when a commit that began after it has been stored. Until then
 * it binds only the runs under the same lease.
 */
export function createWitness(world, observer, { concurrency, limiter }) {
  const durable = new Map();
  const counts = new Map();
  const running = new Set();
  /** When the limiter's latest calls started, in any process. */
  let starts = [];
  const witness = {
    problems: world.refusals,
    /** Goes up whenever a body in the session does or sees something for the first time. */
    progress: (session) => witness.counted(session),
    /** Each run of a tool, and each time that a body went on after it had diverged. */
    toolRuns: [],
    wentOn: [],
    /** The children that take the place of a recorded one, with the id at which their parent diverged. */
    heldChildren: new Map(),
    firstTimes: {},
    /** Counts one more of `key`, whatever becomes of the process. */
    count: (key) => counts.set(key, witness.counted(key) + 1).get(key),
    counted: (key) => counts.get(key) ?? 0,

    /** For one run of a body. A body that was stopped, or whose lease is lost, bears no witness. */
    of(process, session, ctx) {
      const hold = process.holds.get(session);
      hold.facts ??= new Map();
      const valid = () => !ctx.signal.aborted && !hold.fenced;
      const get = (key) => hold.facts.get(`${session} ${key}`) ?? durable.get(`${session} ${key}`);
      const require = (holds, problem) => {
        if (!holds && valid())
          witness.problems.push(`${problem} (${ctx.id} in ${process.name} at ${world.now})`);
      };
      const set = (key, value) => {
        if (!valid()) return;
        world.note(`${process.name} ${session} ${key}`);
        witness.count(session);
        hold.facts.set(`${session} ${key}`, { value });
        hold.waiting.push(() => durable.set(`${session} ${key}`, { value }));
      };
      const committed = () => observer.sessions("default", session).then(([{ seq }]) => seq);
      return {
        get,
        set,
        require,
        saw(key, value) {
          const earlier = get(key);
          if (!earlier) set(key, value);
          else if (!isDeepStrictEqual(earlier.value, value))
            require(false, `D1: ${key} was ${inspect(earlier.value)}, and is ${inspect(value)} in a replay`);
        },
        ranTool: (run) => valid() && witness.toolRuns.push({ ...run, session, committed: committed() }),
        wentOn: (id, tool) => valid() && witness.wentOn.push({ id, tool, session, committed: committed() }),
        /** Takes the time of a step or a tool. An agent has a slot for it, unless another strand of it waits. */
        async work(ms, { limited, hasSlot }) {
          const work = { process, hold, limited, hasSlot, valid };
          running.add(work);
          if (valid()) witness.count(session);
          const others = (same) =>
            [...running].filter((each) => each.process.alive && each.valid() && same(each)).length;
          require(others((each) => each.hold === hold && each.hasSlot) <=
            concurrency, "more agents work than there are slots");
          require(others((each) => each.limited) <= limiter.concurrency, "a limiter lets too many run");
          if (limited && valid()) {
            // A call starts some time after its turn came, so this is less than a minute.
            starts = [...starts.filter((at) => at > world.now - 45_000), world.now];
            require(starts.length <= (limiter.perMinute ?? Infinity), "a limiter lets too many start");
          }
          await process.sleep(ms);
          running.delete(work);
        },
      };
    },
  };
  return witness;
}
