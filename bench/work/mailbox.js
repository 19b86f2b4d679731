import { EventEmitter, on } from "node:events";
import { createMailbox } from "sealbox";
import { check, heapMegabytes, message, nanosEach, tick } from "../measure.js";

let seq = 0;
const stamp = (sent) => ({ seq: ++seq, at: Date.now(), message: sent });

const viaEmitter = (emitter) => ({
  listen: (handler) => emitter.on("e", handler),
  send: (sent) => emitter.emit("e", stamp(sent)),
});

const emitters = {
  sealbox() {
    const mailbox = createMailbox();
    return { listen: (handler) => mailbox.subscribe(handler), send: (sent) => mailbox.send(sent) };
  },
  "node:events": () => viaEmitter(new EventEmitter()),
  eventemitter3: async () => viaEmitter(new (await import("eventemitter3")).EventEmitter()),
  async rxjs() {
    const subject = new (await import("rxjs")).Subject();
    return { listen: (handler) => subject.subscribe(handler), send: (sent) => subject.next(stamp(sent)) };
  },
};

export async function synchronous(name, subscribers) {
  const count = 1_000_000;
  const { listen, send } = await emitters[name]();
  const last = Array(subscribers).fill(0);
  for (let i = 0; i < subscribers; i++) {
    listen((envelope) => {
      last[i] = envelope.seq;
    });
  }
  const nanos = await nanosEach(count, () => {
    for (let i = 0; i < count; i++) send(message());
  });
  check(Math.min(...last), 4 * count);
  return nanos;
}

const iterating = (open) => async (see) => {
  for await (const item of open()) see(item);
};

const iterables = {
  sealbox() {
    const mailbox = createMailbox();
    return { read: iterating(() => mailbox.receiver()), send: mailbox.send };
  },
  "sealbox batches"() {
    const mailbox = createMailbox();
    return {
      read: (see) => iterating(() => mailbox.receiver().batches())((batch) => batch.forEach(see)),
      send: mailbox.send,
    };
  },
  /** Not a peer: what `for await` itself costs, over an array that is read in place. */
  "bare loop"() {
    const items = Array(1024);
    const open = () => {
      let at = 0;
      const next = () =>
        at < seq ? Promise.resolve({ done: false, value: items[at++ % 1024] }) : tick().then(next);
      return { [Symbol.asyncIterator]: () => ({ next }) };
    };
    return { read: iterating(open), send: (sent) => (items[seq % 1024] = stamp(sent)) };
  },
  "events.on"() {
    const emitter = new EventEmitter();
    return { read: iterating(() => on(emitter, "e")), send: viaEmitter(emitter).send };
  },
  async emittery() {
    const emitter = new (await import("emittery")).default();
    return { read: iterating(() => emitter.events("e")), send: viaEmitter(emitter).send };
  },
  async "Effect PubSub"() {
    const { Effect, PubSub, Stream } = await import("effect");
    const hub = Effect.runSync(PubSub.unbounded());
    return {
      read: iterating(() => Stream.toAsyncIterable(Stream.fromPubSub(hub))),
      send: (sent) => PubSub.publishUnsafe(hub, stamp(sent)),
    };
  },
};

/** Bursts of 1,000, each read by all 8 readers before the next. */
export async function readers(name) {
  const count = 100_000;
  const { read, send } = await iterables[name]();
  let [sent, seen] = [0, 0];
  for (let i = 0; i < 8; i++) void read(() => void seen++);
  for (let i = 0; i < 5; i++) await tick();
  return nanosEach(count, async () => {
    for (let burst = 0; burst < count / 1000; burst++) {
      for (let i = 0; i < 1000; i++) send(message());
      for (sent += 1000; seen < 8 * sent; ) await tick();
    }
  });
}

export function stalledHeap() {
  const mailbox = createMailbox();
  const stalled = mailbox.receiver({ onGap() {} });
  const heapAfter = (count) => {
    while (mailbox.seq < count) mailbox.send(message());
    return heapMegabytes();
  };
  const growth = -heapAfter(1e6) + heapAfter(1e7);
  check(stalled.drain().length, 65_536);
  return growth;
}
