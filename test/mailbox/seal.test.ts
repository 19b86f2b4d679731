import { getEventListeners } from "node:events";
import { createMailbox } from "sealbox";
import { manualClock } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { code, collect, gate, never, tick } from "../support/harness.ts";
import { note, sendMany, texts } from "./notes.ts";

describe("M5 seal is a flush barrier", () => {
  test("it waits for subscribers, leaves receivers drainable, and cancels nothing", async () => {
    const mailbox = createMailbox();
    const rx = mailbox.receiver();
    let handled = 0;
    mailbox.subscribe(async () => {
      await tick();
      handled++;
    });
    const turn = mailbox.turn();
    sendMany(mailbox, 3);
    expect(await mailbox.seal()).toBe(5);
    expect(handled).toBe(5);
    expect(texts(rx.drain()).at(-1)).toBe("turn_completed");
    expect([mailbox.sealed, mailbox.signal.aborted, turn.signal.aborted]).toEqual([true, false, false]);
    expect(await rx.recv()).toBeUndefined();
    expect(() => mailbox.turn()).toThrow(code("closed"));
  });

  test("on a time-out it names who is behind, and can be tried again", async () => {
    const clock = manualClock();
    const mailbox = createMailbox({ clock });
    const release = gate();
    mailbox.subscribe(() => release, { name: "slow" });
    mailbox.subscribe(() => {}, { name: "quick" });
    mailbox.send(note("a"));
    const sealed = mailbox.seal();
    await clock.advance(30_000);
    await expect(sealed).rejects.toMatchObject({
      code: "timeout",
      message: expect.stringMatching(/behind: "slow"\./),
    });
    release.open();
    expect(await mailbox.seal()).toBe(1);
  });

  test("a handler that is no barrier may await the seal itself", async () => {
    const mailbox = createMailbox();
    const last = gate();
    mailbox.subscribe(async () => last.open(await mailbox.seal()), { barrier: false });
    mailbox.send(note("a"));
    expect(await last).toBe(1);
  });

  test("unsubscribing a stuck handler frees the seal", async () => {
    const mailbox = createMailbox();
    const stuck = mailbox.subscribe(never);
    mailbox.send(note("a"));
    const sealed = mailbox.seal();
    await tick();
    stuck.unsubscribe();
    expect(await sealed).toBe(1);
  });

  test("a handler cannot send behind a turn_completed that the seal sent", async () => {
    const mailbox = createMailbox();
    const results = [];
    const turn = mailbox.turn();
    mailbox.subscribe(() => results.push(turn.send(note("x")), mailbox.send(note("y"))));
    expect(await mailbox.seal()).toBe(2);
    expect(results).toEqual([undefined, undefined]);
  });
});

describe("M6 close is cancel", () => {
  test("it aborts at once with the first reason, and what was accepted stays readable", async () => {
    const mailbox = createMailbox();
    const rx = mailbox.receiver();
    mailbox.signal.addEventListener("abort", () => mailbox.send(note("from a listener")));
    mailbox.send(note("a"));
    const closed = mailbox.close("first");
    expect(mailbox.signal.reason).toBe("first");
    expect([await closed, await mailbox.close("second"), mailbox.signal.reason]).toEqual([1, 1, "first"]);
    expect(texts(await collect(rx))).toEqual(["a"]);
  });

  test("an outer signal closes it, before or after it is made, and is let go of", async () => {
    expect(createMailbox({ signal: AbortSignal.abort("early") }).signal.reason).toBe("early");
    const outer = new AbortController();
    await createMailbox({ signal: outer.signal }).close();
    expect(getEventListeners(outer.signal, "abort")).toEqual([]);
    const mailbox = createMailbox({ signal: outer.signal });
    outer.abort("late");
    expect([mailbox.sealed, mailbox.signal.reason]).toEqual([true, "late"]);
  });
});

describe("M7 turns", () => {
  test("a turn's envelopes carry its id, and ending it leaves the rest open", async () => {
    const mailbox = createMailbox();
    const rx = mailbox.receiver();
    const [one, two] = [mailbox.turn({ id: "1" }), mailbox.turn({ id: "2" })];
    expect(() => mailbox.turn({ id: "2" })).toThrow(code("duplicate_id"));
    one.send(note("a"));
    await one.close("stop");
    two.send(note("b"));
    mailbox.send(note("c"));
    expect(rx.drain().map((e) => `${texts([e])} ${e.turn_id}`)).toEqual([
      "turn_started 1",
      "turn_started 2",
      "a 1",
      "turn_completed 1",
      "b 2",
      "c undefined",
    ]);
    expect([one.signal.reason, two.signal.aborted, mailbox.signal.aborted]).toEqual(["stop", false, false]);
    await mailbox.close("all");
    expect(two.signal.reason).toBe("all");
  });

  test("a turn's seal waits only up to its own last envelope", async () => {
    const mailbox = createMailbox();
    mailbox.subscribe(({ message }) => (message.status === "later" ? never() : tick()));
    const turn = mailbox.turn();
    const sealed = turn.seal();
    mailbox.send(note("later"));
    expect(await sealed).toBe(2);
  });
});
