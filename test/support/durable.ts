import path from "node:path";
import { openRuntime, storeClient } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";
import { checkLog, manualClock } from "sealbox/testing";
import { expect, onTestFinished } from "vitest";
import { scratch } from "./files.ts";

/** Gives a function that opens one more connection to the same new, empty SQLite store. */
export function sqlite() {
  const file = path.join(scratch(), "store", "sealbox.db");
  return Object.assign(() => sqliteStore(file), { file });
}

/** Resolves with the first truthy result of `look`, asked again after each of the runtime's events. */
export async function eventually(runtime, look) {
  const events = runtime.mailbox.receiver();
  try {
    for (;;) {
      const found = look();
      if (found) return found;
      if (!(await events.recv())) throw new Error("The runtime closed first.");
    }
  } finally {
    events.close();
  }
}

export const firstPending = (runtime, count = 1) =>
  eventually(runtime, () => runtime.inbox.list({ status: "pending" })[count - 1]);

/** Sessions on one store, each opening on a connection of its own, as separate processes would. */
export function durable(backend = sqlite, defaults = {}) {
  const connectTo = backend();
  const [clock, errors, stores, runtimes] = [manualClock(1000), [], [], []];
  const connect = () => stores[stores.push(connectTo()) - 1];
  const store = connect();
  onTestFinished(async () => {
    const suspended = Promise.allSettled(runtimes.map((runtime) => runtime.suspend()));
    await clock.advance(60_000);
    await suspended;
    for (const { session } of await store.sessions("default"))
      expect(checkLog(await log(session))).toBeUndefined();
    await Promise.all(stores.map((each) => each.close()));
  });
  const log = (session = "s") => store.events({ scope: "default", session }, 0, 1e6);
  const open = async (options = {}) => {
    const own = connect();
    const runtime = await openRuntime({
      store: own,
      session: "s",
      clock,
      onError: (error) => errors.push(error),
      ...defaults,
      ...options,
    });
    runtimes.push(runtime);
    /** Ends the owner as a kill would: what it has committed stays, and nothing more is written. */
    const crash = async () => {
      await runtime.inbox.rules.revoke("flush");
      await own.close();
    };
    return Object.assign(runtime, { crash });
  };
  return {
    open,
    connect,
    store,
    clock,
    errors,
    log,
    file: connectTo.file,
    client: storeClient(store, { clock }),
  };
}
