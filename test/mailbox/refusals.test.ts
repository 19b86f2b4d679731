import { createMailbox, parseEnvelope } from "sealbox";
import { manualClock } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { never } from "../support/harness.ts";
import { note } from "./notes.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });

describe("a wrong argument is refused with its remedy", () => {
  test.each([
    ["a signal of null", () => createMailbox({ signal: null }), /mailbox options.*AbortSignal/s],
    ["a clock of null", () => createMailbox({ clock: null }), /clock.*setTimer/s],
    ["a clock with no timers", () => createMailbox({ clock: Date }), /clock.*setTimer/s],
    ["a fraction for after", (mailbox) => mailbox.receiver({ after: 1.5 }), /after is 1\.5.*0 to read from/],
    ["one kind for a list", (mailbox) => mailbox.receiver({ kinds: "progress" }), /kinds must be a list/],
    ["options before the handler", (mailbox) => mailbox.subscribe({}, () => {}), /function first/],
    ["an empty turn id", (mailbox) => mailbox.turn({ id: "" }), /id must be a string.*not empty/],
    ["a number for a turn id", (mailbox) => mailbox.turn({ id: 1 }), /id must be a string/],
    ["an envelope with no seq", () => parseEnvelope({ at: 0, message: note("a") }), /envelope.*seq/s],
  ])("%s", (_, act, words) => {
    expect(() => act(createMailbox())).toThrow(error("invalid", words));
  });
});

describe("a turn", () => {
  test("takes its id from the id source, which is free again once it is sealed", async () => {
    const mailbox = createMailbox({ ids: (prefix) => `${prefix}-1` });
    const turn = mailbox.turn();
    expect(() => mailbox.turn()).toThrow(error("duplicate_id", /"turn-1" is still open.*Seal it/));
    await turn.seal();
    expect(mailbox.turn().id).toBe("turn-1");
  });

  test("cannot be opened on a sealed mailbox", async () => {
    const mailbox = createMailbox();
    await mailbox.seal();
    expect(() => mailbox.turn()).toThrow(error("closed", /sealed.*Create another/));
  });
});

describe("a wait that fails says what it waited for", () => {
  test("a seal names a subscriber by its option, or else by its function", async () => {
    const clock = manualClock();
    const mailbox = createMailbox({ clock });
    mailbox.subscribe(never, { name: "tracer" });
    mailbox.subscribe(never);
    mailbox.subscribe(() => never());
    mailbox.send(note("a"));
    const sealed = mailbox.seal({ timeoutMs: 5 });
    await clock.advance(5);
    await expect(sealed).rejects.toEqual(error("timeout", /"tracer", "never", "\(unnamed\)"/));
  });

  test("ready names the slowest reader", async () => {
    const clock = manualClock();
    const mailbox = createMailbox({ clock, capacity: 1 });
    mailbox.receiver();
    mailbox.send(note("a"));
    const failure = mailbox.ready({ timeoutMs: 5 }).catch((thrown) => thrown);
    await clock.advance(5);
    expect(await failure).toEqual(error("timeout", /slowest reader.*5 ms/));
  });
});
