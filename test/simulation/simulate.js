// One seeded run of a scenario.
import { openRuntime, storeClient } from "sealbox";
import { playHosts } from "./hosts.js";
import { logOf } from "./judge.js";
import { memory } from "./memory-store.js";
import { playWorkers } from "./workers.js";
import { createWorld } from "./world.js";

// A client loads the runtime when it first stands in for an owner. That takes real time, so no run may be the first.
const warm = memory()();
await (await openRuntime({ store: warm })).close();
await storeClient(warm)
  .session("default")
  .cancel("nobody")
  .catch(() => {});
await storeClient(warm).session("new").enqueue("nobody");

/** A stack differs from one loader to another, and a seed must give the same log in all. */
const withoutStacks = (value, { type }) =>
  type === "error" ? value.map(({ stack: _, ...rest }) => rest) : value;

/** Resolves with the trace and the stored logs, or rejects with the first broken guarantee. */
export async function simulate(seed, backend = memory, play = seed % 3 === 0 ? playHosts : playWorkers) {
  const connect = backend();
  const world = createWorld(seed, connect);
  /** The judge's view of the store is never slow and never fails. */
  const observer = connect();
  const result = async () => ({
    trace: world.trace,
    log: [...(await logOf(observer, "s")), ...(await logOf(observer, "t"))],
  });
  try {
    await world.run(play({ seed, world, observer, record: seed % 2 === 0 && { redact: withoutStacks } }));
    return await result();
  } catch (error) {
    throw Object.assign(new Error(`Seed ${seed}: ${error.message}`, { cause: error }), await result());
  } finally {
    await observer.close();
  }
}
