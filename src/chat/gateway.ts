import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { sleep, systemClock } from "../util/clock.ts";
import { withIds } from "../util/error-ids.ts";
import { reporter, SealboxError } from "../util/errors.ts";
import { validate } from "../util/validate.ts";
import { nextEscalation } from "../views/terms.ts";
import type { InboundMessage } from "./channel.ts";
import { announceDeaths } from "./deaths.ts";
import { deliver } from "./delivery.ts";
import { inboxWithoutErrors } from "./errors.ts";
import { bindingSchema, GatewayStore } from "./gateway-store.ts";
import { handleInbound } from "./inbound.ts";
import { checkOptions } from "./options.ts";
import { readPeople } from "./people.ts";
import { jobCount, serialQueue } from "./queue.ts";
import { routeToParent } from "./route.ts";
import { createThread, type GatewayContext, type Thread } from "./thread.ts";
import type { Binding, Gateway, GatewayOptions } from "./types.ts";
import { markLogPosition } from "./unasked-replies.ts";

/**
 * Posts a client's requests to the threads bound to them, and takes answers and turns from there.
 * It carries on from what the store holds. Rejects with `invalid` for bad options, or with the store's error.
 */
export async function openGateway(options: GatewayOptions): Promise<Gateway> {
  checkOptions(options);
  const { channel, onMessage, mode = "two-way", clock = systemClock, pollMs = 1000 } = options;
  const people = readPeople(options.people);
  const report = reporter(options.onError);
  const reportWithId = withIds(report, "agent_failed");
  const client = { ...options.client, inbox: inboxWithoutErrors(options.client.inbox, reportWithId) };
  const store = new GatewayStore(options.store, options.scope ?? "default", options.name ?? "default");
  const controller = new AbortController();
  const { signal } = controller;
  // Every thread may listen to this signal at once, which is no leak.
  setMaxListeners(0, signal);
  const listening = mode === "two-way" && channel.listen !== undefined;
  const context: GatewayContext = {
    client,
    channel,
    store,
    clock,
    people,
    report,
    reportWithId,
    signal,
    listening,
    onMessage,
  };

  const threads = new Map<string, Thread>();
  const threadOf = (id: string): Thread => {
    const thread = threads.get(id) ?? createThread(context, id);
    threads.set(id, thread);
    return thread;
  };
  for (const entry of await store.load()) {
    if ("request" in entry) threadOf(entry.thread).prompts.set(entry.request, entry);
    else threadOf(entry.thread).record = entry;
  }
  store.onErased = (entry) => {
    const thread = threadOf(entry.thread);
    if ("request" in entry) thread.prompts.delete(entry.request);
    else
      Object.assign(thread.record, {
        binding: undefined,
        subject: undefined,
        deaths: undefined,
        read: undefined,
      });
  };

  const polls = serialQueue();
  /** The scope's version at the previous poll. */
  let version: string | undefined;
  /** When a pending request next escalates or expires. No event announces the first, nor the second if no process runs its session. */
  let nextChange = Infinity;
  /** Starts the deliveries that are due. It waits for none, so a rate limit holds up only its own thread. */
  const poll = (force: boolean): Promise<void> =>
    polls.add(async () => {
      if (signal.aborted || mode === "disabled") return;
      await store.flush().catch(report);
      // Listing requests loads their whole inputs, so it is done only when something has changed.
      const { version: latest } = await client.overview();
      const changed = force || latest !== version || nextChange <= clock.now();
      const due = [...threads.values()].filter((thread) => changed || thread.needsDelivery);
      const ready = due.filter((thread) => force || jobCount(thread.deliveries) === 0);
      const pending = ready.length > 0 ? await client.inbox.list({ status: "pending" }) : [];
      if (changed && threads.size > 0)
        announceDeaths(threads.values(), await client.sessions({ status: "died" }), pending);
      version = latest;
      if (ready.length > 0) {
        nextChange = pending.reduce(
          (next, request) =>
            Math.min(next, request.expires_at ?? Infinity, nextEscalation(request, clock.now())),
          Infinity,
        );
      }
      for (const thread of due) thread.needsDelivery = true;
      for (const thread of ready) void deliver(thread, pending);
    });
  const waitForQueues = async (
    ...queues: ("incoming" | "turns" | "deliveries" | "outgoing")[]
  ): Promise<void> => {
    for (const queue of queues)
      await Promise.all([...threads.values()].map((thread) => thread[queue].onIdle()));
  };

  const receive = async (message: InboundMessage): Promise<void> => {
    if (signal.aborted || message.from.bot || !people.has(message.from.id)) return;
    const origin = (): Thread => threadOf(message.thread);
    const routed = routeToParent(threads, message) ?? { thread: origin(), message };
    await handleInbound(routed.thread, routed.message, origin);
  };
  const stopListening = listening ? channel.listen?.(receive) : undefined;

  const polling = (async () => {
    for (let failing = false; !signal.aborted; ) {
      try {
        await poll(false);
        failing = false;
      } catch (error) {
        // An outage is reported once, and not at every poll.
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
    const { record } = thread;
    // A program that binds its threads at each start still gets what was said while it was down.
    if (!isDeepStrictEqual(record.binding, binding)) Object.assign(record, { binding, read: undefined });
    await markLogPosition(thread).catch(report);
    thread.needsDelivery = true;
    await store.saveAnew(record);
  };
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= (async () => {
      controller.abort(new SealboxError("closed", "The chat gateway was closed."));
      stopListening?.();
      await polling;
      await polls.onIdle();
      await waitForQueues("incoming", "turns", "deliveries", "outgoing");
      await store.flush().catch(report);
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
      await waitForQueues("incoming");
      await poll(true);
      await waitForQueues("deliveries", "outgoing");
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
