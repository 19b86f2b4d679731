import { getEventListeners } from "node:events";
import { createMailbox } from "sealbox";
import { manualClock } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { code, collect, gate, heapUsed, tick } from "../support/harness.ts";
import { note, sendMany, seqs, texts } from "./notes.ts";

describe("M4 no silent loss, bounded memory", () => {
  test("a stalled reader is told exactly what it missed, while a synchronous one gets all", () => {
    const mailbox = createMailbox({ capacity: 1000 });
    const gaps = [];
    let count = 0;
    const rx = mailbox.receiver({ onGap: (gap) => gaps.push(gap) });
    mailbox.subscribe(() => void count++);
    sendMany(mailbox, 10_000);
    const before = heapUsed();
    sendMany(mailbox, 90_000);
    expect(heapUsed() - before).toBeLessThan(1_000_000);
    const kept = rx.drain();
    expect(gaps).toEqual([{ from: 1, to: 99_000 }]);
    expect([kept.length, kept[0].seq, count]).toEqual([1000, 99_001, 100_000]);
  });

  test("without onGap the gap is an error, and reading goes on from the oldest kept", async () => {
    const errors = [];
    const mailbox = createMailbox({ capacity: 2, onError: (error) => errors.push(error) });
    const rx = mailbox.receiver();
    const release = gate();
    const handled = [];
    mailbox.subscribe(({ seq }) => handled.push(seq) && release);
    sendMany(mailbox, 5);
    await expect(rx.recv()).rejects.toMatchObject({ code: "lagged", cause: { from: 1, to: 3 } });
    expect(seqs(rx.drain())).toEqual([4, 5]);
    release.open();
    await mailbox.seal();
    expect(handled).toEqual([1, 4, 5]);
    expect(errors).toMatchObject([{ code: "lagged", cause: { from: 2, to: 3 } }]);
  });

  test("a batch reader keeps the envelope that woke it when a burst overruns it", async () => {
    const mailbox = createMailbox({ capacity: 2 });
    const batches = mailbox.receiver().batches();
    const first = batches.next();
    sendMany(mailbox, 6);
    expect(seqs((await first).value)).toEqual([1]);
    await expect(batches.next()).rejects.toMatchObject({ cause: { from: 2, to: 4 } });
    expect(seqs((await batches.next()).value)).toEqual([5, 6]);
  });

  test("traffic that a filter leaves out causes no lag", () => {
    const mailbox = createMailbox({ capacity: 4 });
    const byAgent = mailbox.receiver({ agentId: "b" });
    const byKind = mailbox.receiver({ kinds: ["child_spawned"] });
    mailbox.send({ kind: "child_spawned", parent_id: "a", child_id: "b" });
    sendMany(mailbox, 100);
    mailbox.send(note("mine", "b"));
    expect(texts(byAgent.drain())).toEqual(["child_spawned", "mine"]);
    expect(seqs(byKind.drain())).toEqual([1]);
  });

  test("a reader starts at the present, or after `after`", () => {
    const mailbox = createMailbox({ capacity: 3 });
    const gaps = [];
    sendMany(mailbox, 5);
    expect(mailbox.receiver().hasPending).toBe(false);
    expect(seqs(mailbox.receiver({ after: 3 }).drain())).toEqual([4, 5]);
    expect(seqs(mailbox.receiver({ after: 1, onGap: (gap) => gaps.push(gap) }).drain())).toEqual([3, 4, 5]);
    expect(gaps).toEqual([{ from: 2, to: 2 }]);
    const ahead = mailbox.receiver({ after: 6 });
    sendMany(mailbox, 2);
    expect(seqs(ahead.drain())).toEqual([7]);
    expect(() => mailbox.receiver({ after: -1 })).toThrow(code("invalid"));
  });

  test("a replaying handler never lags behind its own sends", () => {
    const mailbox = createMailbox({ capacity: 2 });
    const seen = [];
    mailbox.send(note("a"));
    mailbox.subscribe(({ seq }) => seen.push(seq) === 1 && sendMany(mailbox, 5), { after: 0 });
    expect(seen).toEqual([1, 2, 3, 4, 5, 6]);
  });

  test("an idle mailbox is small", () => {
    const before = heapUsed();
    const many = Array.from({ length: 1000 }, () => createMailbox());
    expect((heapUsed() - before) / many.length).toBeLessThan(5000);
  });

  test("ready waits for the slowest reader, so a sender that awaits it loses nothing", async () => {
    const mailbox = createMailbox({ capacity: 2 });
    const rx = mailbox.receiver();
    const sending = (async () => {
      for (let i = 0; i < 20; i++) {
        await mailbox.ready();
        mailbox.send(note("n"));
      }
      await mailbox.seal();
    })();
    await tick();
    expect(mailbox.seq).toBe(2);
    expect((await collect(rx)).length).toBe(20);
    await sending;
  });
});

describe("receivers", () => {
  test("draining gives the right envelopes wherever the ring wraps", () => {
    for (let sent = 0; sent <= 9; sent++) {
      const mailbox = createMailbox({ capacity: 4 });
      sendMany(mailbox, sent);
      for (let after = Math.max(0, sent - 4); after <= sent; after++) {
        const expected = Array.from({ length: sent - after }, (_, i) => after + i + 1);
        for (const kinds of [undefined, ["progress"]])
          expect(seqs(mailbox.receiver({ after, kinds }).drain())).toEqual(expected);
      }
    }
  });

  test("a closed receiver with a filter takes nothing more, and one that waits gets what it wants", async () => {
    const mailbox = createMailbox({ capacity: 1 });
    const [closed, waiting] = [mailbox.receiver({ agentId: "b" }), mailbox.receiver({ agentId: "b" })];
    const next = waiting.recv();
    closed.close();
    for (const agent of "abb") mailbox.send(note("n", agent));
    expect([(await next).seq, seqs(waiting.drain()), closed.hasPending]).toEqual([2, [3], false]);
  });

  test("a time-out or an abort consumes nothing", async () => {
    const clock = manualClock();
    const mailbox = createMailbox({ clock });
    const rx = mailbox.receiver();
    const controller = new AbortController();
    const late = rx.recv({ timeoutMs: 10 });
    await clock.advance(10);
    expect(await late).toBeUndefined();
    const aborted = rx.recv({ signal: controller.signal });
    controller.abort("why");
    await expect(aborted).rejects.toBe("why");
    const both = Promise.all([rx.recv({ timeoutMs: 10 }), rx.recv()]);
    sendMany(mailbox, 2);
    expect(seqs(await both)).toEqual([1, 2]);
    expect(clock.timers).toBe(0);
  });

  test("batches hold everything once, in order, and none is empty", async () => {
    const mailbox = createMailbox();
    const batches = collect(mailbox.receiver().batches());
    sendMany(mailbox, 3);
    await tick();
    sendMany(mailbox, 2);
    await mailbox.seal();
    expect((await batches).map(seqs)).toEqual([
      [1, 2, 3],
      [4, 5],
    ]);
  });

  test("leaving a loop closes the receiver, so it holds up no sender", async () => {
    const mailbox = createMailbox({ capacity: 1 });
    const rx = mailbox.receiver();
    mailbox.send(note("a"));
    for await (const _ of rx) break;
    sendMany(mailbox, 3);
    await mailbox.ready({ timeoutMs: 0 });
    expect(await rx.recv()).toBeUndefined();
  });

  test("an aborted signal ends a reader, and an ended reader leaves no listener", async () => {
    const mailbox = createMailbox();
    const [stop, outer] = [new AbortController(), new AbortController()];
    const seen = [];
    mailbox.subscribe(({ seq }) => seen.push(seq), { signal: stop.signal });
    const reading = collect(mailbox.receiver({ signal: stop.signal }));
    mailbox.subscribe(() => {}, { signal: outer.signal });
    mailbox.receiver({ signal: outer.signal }).close();
    mailbox.send(note("a"));
    stop.abort();
    mailbox.send(note("b"));
    await mailbox.seal();
    expect([seen, seqs(await reading)]).toEqual([[1], [1]]);
    expect(getEventListeners(outer.signal, "abort")).toEqual([]);
  });
});

test("a late reader gets the envelopes that a subscriber saw, whoever was reading when they were sent", async () => {
  const clock = manualClock(0.5);
  const [mailbox, seen] = [createMailbox({ clock, capacity: 7 }), []];
  mailbox.subscribe((envelope) => void seen.push(envelope));
  const turn = mailbox.turn();
  for (const reading of [false, true, false]) {
    const receiver = reading && mailbox.receiver();
    mailbox.send(note("outside"));
    await clock.advance(1);
    turn.send(note("inside"));
    if (receiver) receiver.close();
  }
  sendMany(mailbox, 1);
  expect(mailbox.receiver({ after: 1 }).drain()).toStrictEqual(seen.slice(1));
});
