import { startWorker } from "sealbox";
import { onTestFinished, vi } from "vitest";
import { durable, firstPending } from "../../../test/support/durable.ts";

export const ALLOW = { behavior: "allow" };
export const until = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 5 });

/** Starts `top` on a store. `deploy` kills the owner, and resumes the session with other agents. */
export async function deployed(agents, options = {}, input = undefined) {
  const { open, ...rest } = durable(undefined, options);
  const session = {
    ...rest,
    runtime: await open({ agents }),
    async deploy(next = agents) {
      await session.runtime.crash();
      session.runtime = await open({ agents: next });
      session.top().resume();
    },
    top: () => session.runtime.agent("top"),
    pending: () => firstPending(session.runtime),
    answer: async (answer = ALLOW) => session.runtime.inbox.answer((await session.pending()).id, answer),
  };
  session.runtime.spawn("top", { id: "top", input });
  return session;
}

/** Enqueues `top` for a worker, which lets go of a session that has been idle for a second. */
export async function underWorker(agents, input = undefined) {
  const { connect, store, clock, client } = durable();
  const worker = await startWorker({ store: connect(), clock, agents, idleMs: 1000 });
  onTestFinished(async () => {
    await Promise.all([worker.stop(), clock.advance(60_000)]);
  });
  const session = client.session("s");
  await session.enqueue("top", { id: "top", input });
  const owned = async (name = "s") => (await store.sessions("default", name))[0].owned;
  return {
    session,
    clock,
    owned,
    client,
    letGo: (name = "s") => until(() => clock.advance(1000).then(async () => !(await owned(name)))),
    pending: () => until(async () => (await client.inbox.list({ status: "pending" }))[0]),
    answer: ({ id }) => client.inbox.answer(id, ALLOW),
  };
}
