import { getEventListeners } from "node:events";
import { createMailbox } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { code, collect, gate, tick } from "../support/harness.ts";
import { note, sendMany, seqs } from "./notes.ts";

describe("a reader with a filter", () => {
  test("replays only what it wants, and is told what is no longer kept", () => {
    const mailbox = createMailbox({ capacity: 3 });
    for (const agent of "bbbab") mailbox.send(note("n", agent));
    const gaps = [];
    const read = (after) =>
      seqs(mailbox.receiver({ after, agentId: "b", onGap: (gap) => gaps.push(gap) }).drain());
    expect([read(2), gaps]).toEqual([[3, 5], []]);
    expect([read(1), gaps]).toEqual([[3, 5], [{ from: 2, to: 2 }]]);
  });

  test("skips up to an `after` that lies ahead", () => {
    const mailbox = createMailbox();
    const rx = mailbox.receiver({ after: 2, agentId: "a" });
    sendMany(mailbox, 3);
    expect(seqs(rx.drain())).toEqual([3]);
  });

  test("lags once more than the capacity of its own traffic is unread", () => {
    const mailbox = createMailbox({ capacity: 2 });
    const rx = mailbox.receiver({ agentId: "a" });
    sendMany(mailbox, 5);
    expect(() => rx.drain()).toThrow(/missed envelopes 1 to 3.*onGap/);
    expect(seqs(rx.drain())).toEqual([4, 5]);
  });

  test("goes on waiting through traffic that is not for it", async () => {
    const mailbox = createMailbox();
    const next = mailbox.receiver({ agentId: "b" }).recv();
    for (const agent of "ab") mailbox.send(note("n", agent));
    expect((await next).seq).toBe(2);
  });
});

describe("a gap", () => {
  test("is an error in a for await loop too", async () => {
    const mailbox = createMailbox({ capacity: 2 });
    const rx = mailbox.receiver({ agentId: "a" });
    sendMany(mailbox, 3);
    void mailbox.seal();
    await expect(collect(rx)).rejects.toEqual(code("lagged"));
  });

  test("whose onGap throws goes to onError, and reading goes on", () => {
    const [errors, error] = [[], new Error("no")];
    const mailbox = createMailbox({ capacity: 1, onError: (thrown) => errors.push(thrown) });
    const onGap = () => {
      throw error;
    };
    const rx = mailbox.receiver({ onGap });
    sendMany(mailbox, 2);
    expect([seqs(rx.drain()), errors]).toEqual([[2], [error]]);
  });
});

describe("the end of a reader", () => {
  test("a signal that is already aborted lets nothing through", async () => {
    const mailbox = createMailbox();
    const [handler, signal] = [vi.fn(), AbortSignal.abort()];
    mailbox.subscribe(handler, { signal });
    const rx = mailbox.receiver({ signal });
    mailbox.send(note("a"));
    expect([await rx.recv(), handler.mock.calls]).toEqual([undefined, []]);
  });

  test("the seal ends a wait, and an idle receiver lets go of its signal", async () => {
    const mailbox = createMailbox();
    const { signal } = new AbortController();
    const waiting = mailbox.receiver().recv();
    mailbox.receiver({ signal });
    await mailbox.seal();
    expect([await waiting, getEventListeners(signal, "abort")]).toEqual([undefined, []]);
  });

  test.each([
    ["returns", undefined],
    ["is async", Promise.resolve()],
  ])("a handler that unsubscribes while it replays, and %s, gets no more", async (_, result) => {
    const mailbox = createMailbox();
    const stop = new AbortController();
    const seen = [];
    sendMany(mailbox, 2);
    const handler = ({ seq }) => {
      seen.push(seq);
      stop.abort();
      return result;
    };
    mailbox.subscribe(handler, { after: 0, signal: stop.signal });
    await tick();
    sendMany(mailbox, 1);
    expect(seen).toEqual([1]);
  });

  test("a turn's seal waits for a busy subscriber to handle the turn's very last envelope", async () => {
    const mailbox = createMailbox();
    const release = gate();
    const seen = [];
    mailbox.subscribe(({ seq }) => seen.push(seq) && release);
    const sealed = mailbox
      .turn()
      .seal()
      .then(() => [...seen]);
    await tick();
    release.open();
    expect(await sealed).toEqual([1, 2]);
  });
});

describe("observables", () => {
  test("seq$ of an empty mailbox starts with the first envelope", () => {
    const mailbox = createMailbox();
    const seen = [];
    mailbox.seq$.subscribe((seq) => seen.push(seq));
    mailbox.send(note("a"));
    expect(seen).toEqual([1]);
  });

  test("leaving one does not keep the others from completing", async () => {
    const mailbox = createMailbox();
    const complete = vi.fn();
    mailbox.events$.subscribe({ complete });
    mailbox.events$.subscribe().unsubscribe();
    await mailbox.seal();
    expect(complete).toHaveBeenCalledTimes(1);
  });
});
