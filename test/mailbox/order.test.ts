import { createMailbox, parseEnvelope, subjectOf } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { code, gate, tick } from "../support/harness.ts";
import { note, texts } from "./notes.ts";

describe("M1 order", () => {
  test("seq starts at 1 and rises by 1 across turns, and a refused send uses none", async () => {
    const mailbox = createMailbox();
    expect(mailbox.send(note("a"))).toBe(1);
    const turn = mailbox.turn();
    expect(turn.send(note("b"))).toBe(3);
    await turn.seal();
    expect(turn.send(note("late"))).toBeUndefined();
    expect(mailbox.send(note("c"))).toBe(5);
    await mailbox.seal();
    expect(mailbox.send(note("late"))).toBeUndefined();
    expect(mailbox.seq).toBe(5);
  });

  test("an envelope carries the injected time", () => {
    const mailbox = createMailbox({ clock: { now: () => 42, setTimer: () => () => {} } });
    const rx = mailbox.receiver();
    mailbox.send(note("a"));
    expect(rx.drain()).toStrictEqual([{ seq: 1, at: 42, message: note("a") }]);
  });
});

describe("M2 one order for all", () => {
  test("every subscriber sees A before the B that a handler sent on seeing A", () => {
    const mailbox = createMailbox();
    const seen = [[], [], []];
    for (const [i, list] of seen.entries()) {
      mailbox.subscribe(({ message }) => {
        list.push(message.status);
        if (i === 1 && message.status === "A") mailbox.send(note("B"));
      });
    }
    mailbox.send(note("A"));
    expect(seen).toEqual([
      ["A", "B"],
      ["A", "B"],
      ["A", "B"],
    ]);
  });

  test("sends from a handler queue past the capacity and do not grow the stack", () => {
    const mailbox = createMailbox({ capacity: 4 });
    let last = 0;
    mailbox.subscribe(({ seq }) => {
      if (seq === 1) for (let i = 0; i < 100; i++) mailbox.send(note("burst"));
      if (seq > 100 && seq < 100_000) mailbox.send(note("chain"));
    });
    mailbox.subscribe(({ seq }) => {
      if (seq === last + 1) last = seq;
    });
    mailbox.send(note("go"));
    expect(last).toBe(100_000);
  });

  test("a subscriber added in a handler starts at the present, and one removed there gets no more", () => {
    const mailbox = createMailbox();
    const [late, replayed, removed] = [[], [], []];
    mailbox.subscribe(({ seq }) => {
      if (seq !== 1) return;
      mailbox.send(note("queued"));
      mailbox.subscribe((envelope) => late.push(envelope.seq));
      mailbox.subscribe((envelope) => replayed.push(envelope.seq), { after: 0 });
      victim.unsubscribe();
      mailbox.send(note("after"));
    });
    const victim = mailbox.subscribe((envelope) => removed.push(envelope.seq));
    mailbox.send(note("first"));
    expect({ late, replayed, removed }).toEqual({ late: [3], replayed: [1, 2, 3], removed: [] });
  });

  test("an async handler gets one envelope at a time", async () => {
    const mailbox = createMailbox();
    const release = gate();
    const seen = [];
    mailbox.send(note("unseen"));
    mailbox.subscribe(({ seq }) => (seen.push(seq) === 2 ? release : undefined));
    for (const text of "abcd") mailbox.send(note(text));
    await tick();
    expect(seen).toEqual([2, 3]);
    release.open();
    await tick();
    mailbox.send(note("e"));
    expect(seen).toEqual([2, 3, 4, 5, 6]);
  });

  test("observables keep the order and complete at the seal", async () => {
    const mailbox = createMailbox();
    const [events, seqs] = [[], []];
    mailbox.send(note("before"));
    mailbox.subscribe(({ seq }) => {
      if (seq === 2) mailbox.send(note("B")) && mailbox.seal();
    });
    mailbox.events$.subscribe({
      next: (e) => events.push(...texts([e])),
      complete: () => events.push("done"),
    });
    mailbox.seq$.subscribe({ next: (seq) => seqs.push(seq), complete: () => seqs.push("done") });
    mailbox.send(note("A"));
    expect(events).toEqual(["A", "B", "done"]);
    expect(seqs).toEqual([1, 2, 3, "done"]);
    const complete = vi.fn();
    mailbox.events$.subscribe({ complete });
    expect(complete).toHaveBeenCalledOnce();
  });
});

describe("M3 isolation", () => {
  test("throws and rejections go to onError, and everyone goes on", async () => {
    const errors = [];
    const mailbox = createMailbox({ onError: (error) => errors.push(error) });
    const seen = [];
    mailbox.subscribe(() => {
      throw "thrown";
    });
    mailbox.subscribe(() => Promise.reject("rejected"));
    mailbox.subscribe(({ seq }) => seen.push(seq));
    mailbox.send(note("a"));
    mailbox.send(note("b"));
    await mailbox.seal();
    expect(seen).toEqual([1, 2]);
    expect(errors).toEqual(["thrown", "thrown", "rejected", "rejected"]);
  });

  test("errors are logged by default, as is an onError that fails", async () => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    const fail = () => {
      throw new Error("no");
    };
    for (const onError of [undefined, fail, async () => fail()]) {
      const mailbox = createMailbox({ onError });
      mailbox.subscribe(fail);
      expect(mailbox.send(note("a"))).toBe(1);
    }
    await tick();
    expect(logged).toHaveBeenCalledTimes(3);
    logged.mockRestore();
  });
});

describe("messages", () => {
  test("the subject of a spawn is the child", () => {
    expect(subjectOf({ kind: "child_spawned", parent_id: "p", child_id: "c" })).toBe("c");
    expect(subjectOf(note("x", "a"))).toBe("a");
    expect(subjectOf({ kind: "turn_started" })).toBeUndefined();
  });

  test("parsing keeps unknown kinds and fields, and names a wrong field", () => {
    const future = { seq: 1, at: 0, extra: 1, message: { kind: "hologram", depth: 3 } };
    expect(parseEnvelope(future)).toEqual(future);
    expect(() => parseEnvelope({ seq: 1, at: 0, message: { kind: "progress", agent_id: "a" } })).toThrow(
      /progress message. status/,
    );
  });

  test.each([{ capacity: 0 }, { capacty: 8 }, { signal: 1 }, { onError: "x" }])(
    "the option %o is refused",
    (options) => {
      expect(() => createMailbox(options)).toThrow(code("invalid"));
      expect(() => createMailbox(options)).toThrow(Object.keys(options)[0]);
    },
  );
});
