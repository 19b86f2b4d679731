import { setMaxListeners } from "node:events";
import { sleep, systemClock } from "../util/clock.ts";
import { reporter, SealboxError } from "../util/errors.ts";
import { validate } from "../util/validate.ts";
import { take } from "./answering.ts";
import type { InboundMessage } from "./channel.ts";
import { deliver } from "./delivery.ts";
import { Lane } from "./lane.ts";
import { bindingSchema, Ledger } from "./ledger.ts";
import { checkOptions } from "./options.ts";
import { createThread, type Shared, type Thread } from "./thread.ts";
import type { Binding, Gateway, GatewayOptions } from "./types.ts";

/**
 * Posts a client's requests to the threads bound to them, and takes answers and turns from there.
 * It carries on from what the store holds. Rejects with `invalid` for bad options, or with the store's error.
 */
export async function openGateway(options: GatewayOptions): Promise<Gateway> {
  checkOptions(options);
  const { client, channel, onMessage, mode = "two-way", clock = systemClock, pollMs = 1000 } = options;
  const people = new Set(options.people);
  const report = reporter(options.onError);
  const ledger = new Ledger(options.store, options.scope ?? "default", options.name ?? "default");
  const controller = new AbortController();
  const { signal } = controller;
  // Every thread may wait on it at once.
  setMaxListeners(0, signal);
  const listening = mode === "two-way" && channel.listen !== undefined;
  const shared: Shared = { client, channel, ledger, clock, report, signal, listening, onMessage };

  const threads = new Map<string, Thread>();
  const threadOf = (id: string): Thread => {
    const thread = threads.get(id) ?? createThread(shared, id);
    threads.set(id, thread);
    return thread;
  };
  for (const entry of await ledger.load()) {
    if ("request" in entry) threadOf(entry.thread).prompts.set(entry.request, entry);
    else threadOf(entry.thread).record = entry;
  }

  const looks = new Lane();
  let version: string | undefined;
  /** A request of a session without an owner expires with no event. */
  let nextExpiry = Infinity;
  /** Starts the deliveries that are due. It waits for none, so a rate limit holds up only its own thread. */
  const look = (force: boolean): Promise<void> =>
    looks.run(async () => {
      if (signal.aborted || mode === "disabled") return;
      await ledger.flush().catch(report);
      // Listing brings every pending input with it, so it is done only when a log has grown.
      const now = JSON.stringify((await client.sessions()).map(({ session, seq }) => [session, seq]));
      const changed = force || now !== version || nextExpiry <= clock.now();
      const due = [...threads.values()].filter((thread) => changed || thread.behind);
      const free = due.filter((thread) => force || thread.deliveries.size === 0);
      const pending = free.length > 0 ? await client.inbox.list({ status: "pending" }) : [];
      version = now;
      if (free.length > 0) {
        nextExpiry = pending.reduce(
          (next, { expires_at = Infinity }) => Math.min(next, expires_at),
          Infinity,
        );
      }
      for (const thread of due) thread.behind = true;
      for (const thread of free) void deliver(thread, pending);
    });
  const drained = async (...lanes: ("incoming" | "turns" | "deliveries" | "outgoing")[]): Promise<void> => {
    for (const lane of lanes) await Promise.all([...threads.values()].map((thread) => thread[lane].idle()));
  };

  const receive = async (message: InboundMessage): Promise<void> => {
    if (signal.aborted || message.from.bot || !people.has(message.from.id)) return;
    await take(threadOf(message.thread), message);
  };
  const stopListening = listening ? channel.listen?.(receive) : undefined;

  const polling = (async () => {
    for (let failing = false; !signal.aborted; ) {
      try {
        await look(false);
        failing = false;
      } catch (error) {
        // Once for an outage, not once a second.
        if (!failing) report(error);
        failing = true;
      }
      if (!signal.aborted) await sleep(clock, pollMs, signal);
    }
  })();

  const checkOpen = (): void => {
    if (signal.aborted) throw new SealboxError("closed", "The chat gateway is closed. Open a new one.");
  };
  const rebind = async (thread: Thread, binding: Binding | undefined): Promise<void> => {
    thread.record.binding = binding;
    thread.behind = true;
    await ledger.save(thread.record);
  };
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= (async () => {
      controller.abort(new SealboxError("closed", "The chat gateway was closed."));
      stopListening?.();
      await polling;
      await looks.idle();
      await drained("incoming", "turns", "deliveries", "outgoing");
      await ledger.flush().catch(report);
    })();
    return closing;
  };

  return {
    async bind(thread, binding) {
      checkOpen();
      if (typeof thread !== "string" || thread === "") {
        throw new SealboxError("invalid", 'The thread has no id. Give one such as "telegram:42".');
      }
      const checked = Object.freeze(validate(bindingSchema, binding, "binding"));
      await rebind(threadOf(thread), checked);
    },
    async unbind(id) {
      checkOpen();
      const thread = threads.get(id);
      if (!thread?.record.binding) return false;
      await rebind(thread, undefined);
      return true;
    },
    bindings: () =>
      new Map(
        [...threads].flatMap(([id, { record }]) => (record.binding ? [[id, { ...record.binding }]] : [])),
      ),
    async flush() {
      checkOpen();
      await drained("incoming");
      await look(true);
      await drained("deliveries", "outgoing");
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
