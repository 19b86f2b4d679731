// One run of a planned team under workers.
import { startWorker, storeClient } from "sealbox";
import { memory } from "../memory-store.js";
import { createWorld } from "../world.js";
import { agentsOf } from "./plan.js";

const REF = { scope: "default", session: "s" };
const LOOK_MS = 600_000;
/** Longer than every sleep of a plan in a row. */
const MOST_LOOKS = 300;

/**
 * `fault` is `crash` or `deploy`, and meets the worker at the commit with the number `at`. Now and then another
 * follows soon, while the next worker replays. Until then the run is the same as one without.
 */
export async function play(sdk, plan, seed, { fault, at } = {}) {
  const connect = memory();
  const [world, observer] = [createWorld(seed, connect), connect()];
  const [problems, stops, views] = [[], [], new Map()];
  const [idleMs, registersAll] = [world.pick([0, 10_000]), world.chance(0.5)];
  let [commits, processes, over] = [0, 0, false];
  let current;

  function addWorker() {
    const process = world.process(`worker${processes++}`);
    const agents = agentsOf(sdk, plan, {
      see: (id, view) => process.alive && views.set(id, [...(views.get(id) ?? []), view]),
      sleep: () => process.sleep(world.int(30)),
    });
    const { store, clock, ids } = process;
    const worker = startWorker({
      ...{ store, clock, ids, idleMs, policy: { allow: ["work"] } },
      agents: agents.filter(({ name }) => registersAll || name === plan.get("top").kind),
      onError: (error) => process.alive && problems.push(`onError got ${error.code}: ${error.message}`),
    });
    current = { process, worker };
  }

  function replaceWorker(how) {
    if (over) return;
    const { process, worker } = current;
    stops.push(how === "crash" ? process.crash() : worker.then((each) => each.stop()));
    addWorker();
  }

  const { note } = world;
  world.note = (what) => {
    note(what);
    if (!/^worker\d+ commit$/.test(what) || ++commits !== at) return;
    replaceWorker(fault);
    if (world.chance(0.3))
      world.setTimer(world.int(60), () => replaceWorker(world.pick(["crash", "deploy"])));
  };

  async function scenario() {
    const { store, clock, ids } = world.process("client");
    const session = storeClient(store, { clock, ids }).session("s");
    await session.enqueue(plan.get("top").kind, { id: "top", input: "top" });
    addWorker();
    await world.sleep(world.int(400));
    await session.send("top", "message of a person;").catch(({ code, message }) => {
      if (code !== "agent_ended") problems.push(`a person's message was refused: ${message}`);
    });
    const reader = storeClient(observer).session("s");
    for (
      let looks = 0;
      (await reader.snapshot()).tree.agents.some(({ ended_at }) => ended_at === undefined);
      looks++
    ) {
      if (looks === MOST_LOOKS) throw new Error("The team hangs.");
      await world.sleep(LOOK_MS);
    }
    over = true;
    await Promise.all([(await current.worker).stop(), ...stops]);
  }

  await world.run(scenario()).catch((error) => void problems.push(error.message));
  problems.push(...world.refusals.map(({ message }) => `the store refused a call: ${message}`));
  return { problems, views, commits, log: await observer.events(REF, 0, 1e6) };
}
