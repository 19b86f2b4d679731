import { createViews, startWorker, storeClient } from "sealbox";
import { checkLog } from "sealbox/testing";
import { expect, vi } from "vitest";
import { agents, policy, ran } from "../fixtures/mid-run-agents.js";
import { ALLOW } from "../support/harness.ts";

/** Format 1 wrote no summaries. The migration works them out, so a list reads no log. */
async function expectSummariesFromLogs(store, client) {
  const listed = await client.sessions();
  expect(Object.fromEntries(listed.map(({ session, status }) => [session, status]))).toMatchObject({
    finished: "completed",
    killed: "died",
    suspended: "interrupted",
  });
  for (const { session, counts, spend, pending_requests } of listed) {
    const { tree, meter, requests } = createViews(await client.session(session).snapshot());
    expect([counts, spend, pending_requests]).toEqual([
      tree.counts(),
      meter.total(),
      requests.snapshot().pending.length,
    ]);
  }
  const events = vi.spyOn(store, "events");
  expect(await client.sessions({ status: "died" })).toEqual(listed.filter(({ status }) => status === "died"));
  expect(events).not.toHaveBeenCalled();
  events.mockRestore();
}

/** Checks that a worker finishes every session of a `*-mid-run` file, and runs nothing twice unasked. */
export async function expectWorkerToFinish(store) {
  ran.length = 0;
  const [client, errors] = [storeClient(store), []];
  const [killed, suspended] = [client.session("killed"), client.session("suspended")];
  const finished = await store.sessions("default", "finished");
  const stored = await client.inbox.list({ status: "pending" });
  await expectSummariesFromLogs(store, client);
  const worker = await startWorker({ store, agents, policy, onError: (error) => errors.push(error) });

  // The tool that was running when its process was killed is asked about.
  const [charge, question, slow] = await vi.waitUntil(
    async () => {
      const pending = await client.inbox.list({ status: "pending" });
      return (
        pending.length === 3 && ["order", "asker", "slow"].map((id) => pending.find((r) => r.agent_id === id))
      );
    },
    { timeout: 20_000 },
  );
  expect([charge.id, question.id].sort()).toEqual(stored.map(({ id }) => id).sort());
  expect(slow.why).toContain("may have run");
  await client.inbox.answer(charge.id, ALLOW);
  await client.inbox.answer(question.id, { ...ALLOW, answers: { q: "that one" } });
  await client.inbox.answer(slow.id, ALLOW);
  await killed.send("reader", "second");
  const result = (tool, given) => ({ tool, given });
  expect((await killed.wait("lead")).value).toEqual([
    result("Quote", {}),
    [result("Quote", { order: 7 }), result("Charge", { order: 7 })],
    ["it failed", { q: "that one" }],
    ["first", "second"],
    result("Slow", {}),
  ]);

  const outcome = await vi.waitUntil(
    () => suspended.wait("answered").then((each) => each.status !== "interrupted" && each),
    { timeout: 20_000 },
  );
  expect(outcome.value).toEqual([result("Quote", { order: 8 }), result("Charge", { order: 9 })]);
  expect(await suspended.wait("parker")).toMatchObject({ status: "interrupted", reason: "for a reason" });
  await suspended.resume("parker", "go on");
  expect((await suspended.wait("parker")).value).toBe("go on");

  await worker.stop();
  expect([ran.sort(), errors]).toEqual([["answered Charge", "order Charge", "slow Slow"], []]);
  expect(await store.sessions("default", "finished")).toEqual(finished);
  for (const { session } of await client.sessions())
    expect(checkLog(await store.events({ scope: "default", session }, 0, 1e6))).toBeUndefined();
  await store.close();
}
