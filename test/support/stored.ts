import { copyFileSync } from "node:fs";
import path from "node:path";
import { startWorker, storeClient } from "sealbox";
import { checkLog, manualClock } from "sealbox/testing";
import { expect, onTestFinished, vi } from "vitest";
import { systemClock } from "../../src/util/clock.ts";
import { scratch } from "./files.ts";

export const STORED = path.join(import.meta.dirname, "../fixtures/stored");

/** The path of a new copy of the SQLite fixture `name`. */
export function storedFile(name) {
  const file = path.join(scratch(), `${name}.db`);
  copyFileSync(path.join(STORED, `${name}.db`), file);
  return file;
}

/** A manual clock whose short timers are real, so that skipping an hour times out no write that is under way. */
function skippingClock(start) {
  const manual = manualClock(start);
  return { ...manual, setTimer: (ms, fire) => (ms < 600_000 ? systemClock : manual).setTimer(ms, fire) };
}

/**
 * Starts a worker on a fixture's store, with the `agents`, `policy` and `ran` of the module that made it, and
 * gives the means to drive the session `name`. At the end of the test, its log must be in order.
 */
export async function goOn(store, { agents, policy, ran }, name, now = 0) {
  ran.length = 0;
  const [clock, errors] = [skippingClock(now), []];
  const client = storeClient(store, { clock });
  const log = () => store.events({ scope: "default", session: name }, 0, 1e6);
  const requests = async () =>
    (await client.inbox.list({ session: name, status: "pending" })).filter(
      ({ kind }) => kind !== "notification",
    );
  const stored = await requests();
  const worker = await startWorker({ store, clock, agents, policy, onError: (error) => errors.push(error) });
  onTestFinished(async () => {
    await worker.stop();
    const broken = checkLog(await log());
    await store.close();
    expect([broken, errors]).toEqual([undefined, []]);
  });
  return {
    client,
    session: client.session(name),
    /** Answers the requests that the fixture held, and returns them. */
    async answerStored(answer = { behavior: "allow" }) {
      for (const { id } of stored) await client.inbox.answer(id, answer);
      return stored;
    },
    /** Moves the clock on by `stepMs` at a time until the agent of the session's name has ended, and gives its value. */
    async result(stepMs = 0) {
      let outcome;
      void client
        .session(name)
        .wait(name)
        .then((ended) => {
          outcome = ended;
        });
      await vi.waitUntil(() => clock.advance(stepMs).then(() => outcome), { timeout: 20_000, interval: 10 });
      expect(outcome).toMatchObject({ status: "completed" });
      return outcome.value;
    },
    spend: async () => (await client.cost({ session: name })).total,
    messages: async (kind) =>
      (await log()).map(({ message }) => message).filter((each) => each.kind === kind),
  };
}

/** The one lease that a worker gets for this query, or else the next due time. */
export async function claimOne(store, query) {
  const { leases, nextAt } = await store.claimDue(query);
  return leases[0] ?? { nextAt };
}
