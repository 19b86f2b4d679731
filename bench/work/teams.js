import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent, openRuntime, startWorker, storeClient } from "sealbox";
import { manualClock } from "sealbox/testing";
import { loadAiSdk } from "../../test/support/load-ai-sdk.js";
import { modelOf, startAgent, stepsOf, WAIT } from "../../test/support/team-model.js";
import { connect, withStore } from "../hosts.js";
import { check, median } from "../measure.js";

const { taskAgent, teamTools } = await loadAiSdk();
const HOUR = 3_600_000;
const range = (count) => Array.from({ length: count }, (_, i) => i);

async function until(look) {
  while (!(await look())) await sleep(5);
}

/** A lead, 5 middle agents and 25 leaves that sleep for an hour of the injected clock. Gives the `calls` or the `held` minutes of that hour. */
export const waiting = (figure) =>
  withStore("SQLite", async (where) => {
    const [store, clock] = [connect(where), manualClock(0)];
    const leadOf = (name, member) => {
      const model = stepsOf(
        range(5).map(() => startAgent(member.name)),
        ({ news }) => (news.length < 5 ? [WAIT] : "done"),
      );
      return [taskAgent({ name, model, tools: teamTools({ agents: [member] }) }), model];
    };
    const [middle, inner] = leadOf(
      "middle",
      defineAgent({ name: "leaf", run: (ctx) => ctx.sleep(HOUR + 60_000) }),
    );
    const [lead, outer] = leadOf("lead", middle);
    const calls = () => inner.views.length + outer.views.length;
    const owned = async () => (await store.sessions("default", "s"))[0].owned;
    const worker = await startWorker({ store, clock, agents: [lead], idleMs: 0 });
    const session = storeClient(store).session("s");
    await session.enqueue("lead", { id: "lead", input: "go" });
    await until(() => clock.advance(1).then(async () => calls() === 12 && !(await owned())));
    let held = 0;
    for (const _ of range(60)) {
      await clock.advance(60_000);
      await sleep(10);
      held += Number(await owned());
    }
    const figures = { calls: calls() - 12, held };
    await clock.advance(60_000);
    check((await session.wait("lead")).value, "done");
    await worker.stop();
    return figures[figure];
  });

/** Ends four of the members one by one, and gives the milliseconds from each one's return to the lead's next model call. */
async function wakes(store, session, members) {
  const [ends, times] = [[], []];
  let [endedAt, calledAt, calls] = [0, 0, 0];
  const member = defineAgent({
    name: "member",
    run: () =>
      new Promise((end) => ends.push(end)).then(() => {
        endedAt = performance.now();
      }),
  });
  const scripted = modelOf(({ step }) =>
    step === 0 ? range(members).map(() => startAgent("member")) : [WAIT],
  );
  const doStream = (params) => {
    [calledAt, calls] = [performance.now(), calls + 1];
    return scripted.doStream(params);
  };
  const lead = taskAgent({
    name: "lead",
    model: { ...scripted, doStream },
    tools: teamTools({ agents: [member] }),
  });
  const runtime = await openRuntime({ store, session, agents: [lead, member], concurrency: members + 1 });
  runtime.spawn(lead, { id: "lead", input: "go" });
  for (const i of range(4)) {
    await until(() => ends.length === members && calls === i + 2 && runtime.tree.get("lead").waiting_for);
    await sleep(30);
    ends[i]();
    await until(() => calls === i + 3);
    times.push(calledAt - endedAt);
  }
  for (const end of ends) end();
  await runtime.close();
  return times;
}

export const wake = (kind, members) =>
  withStore(kind, async (where) => {
    const [store, times] = [connect(where), []];
    // The first sessions only warm the code up.
    for (const i of range(8)) await wakes(store, `warm-${i}`, 5);
    for (const i of range(3)) times.push(...(await wakes(store, `s${i}`, members)));
    await store.close();
    return median(times);
  });

/** The milliseconds of a step that does nothing, after the same pause as a wake. */
export const commit = (kind) =>
  withStore(kind, async (where) => {
    const [store, times] = [connect(where), []];
    async function main(ctx) {
      for (const i of range(70)) {
        await sleep(30);
        const began = performance.now();
        await ctx.step(`step-${i}`, () => i);
        times.push(performance.now() - began);
      }
    }
    const runtime = await openRuntime({ store, session: "s", agents: { main } });
    await runtime.spawn("main").result();
    await runtime.close();
    await store.close();
    return median(times.slice(40));
  });
