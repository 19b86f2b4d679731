import fc from "fast-check";
import { localClient } from "sealbox";
import { renderCard, renderTranscript, renderTree } from "sealbox/terminal";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import * as z from "zod";
import { messages } from "../../src/testing/messages.ts";
import { Dashboard } from "../../src/ui/terminal/dashboard.ts";
import { TranscriptFold } from "../../src/views/transcript.ts";
import { setup, tick } from "../support/harness.ts";

test("a row shows the end of the line that is being streamed, and a card the last lines", async () => {
  const { runtime, actor } = setup();
  const ctx = await actor({ label: "a" });
  ctx.text("one\ntwo\n\nthree\nfour\n\u001b[2Jfive is a line of 漢字 that is too long\n");
  const row = () => renderTree(runtime, { width: 40 })[0];
  expect(row()).toBe("● a  …of 漢字 that is too long");
  expect(renderCard(runtime, ctx.id, { width: 60 }).slice(2)).toEqual(
    ["two", "three", "four", "five is a line of 漢字 that is too long"].map((text) => `  │ ${text}`),
  );
  ctx.progress("thinking");
  expect(row()).toBe("● a  thinking");
});

test("a card shows the causes of a failure", async () => {
  const { runtime } = setup();
  await runtime
    .spawn(() => Promise.reject(new Error("a", { cause: new RangeError("b") })), { id: "x" })
    .wait();
  expect(renderCard(runtime, "x", { width: 60 }).slice(2)).toEqual(["  a", "  caused by: RangeError: b"]);
});

test("a long text is shortened to maxLines, and says how much more there is", () => {
  const entries = [{ type: "input", seq: 1, at: 0, input: "line\n".repeat(100) }];
  expect(renderTranscript(entries, { width: 40, maxLines: 2 })).toEqual([
    "+0.0s   input",
    "  line",
    "  line",
    "  … 491 more characters",
  ]);
  expect(renderTranscript(entries, { width: 40 })).toHaveLength(101);
});

test("a transcript has the events that an agent took or set aside", async () => {
  const { runtime } = setup();
  const session = localClient(runtime).session(runtime.session);
  await session.post("paid", "ninety");
  await session.post("paid", 90);
  await runtime.spawn((ctx) => ctx.waitFor("paid", { schema: z.number() }), { id: "invoice" }).result();
  const { entries } = await session.transcript("invoice");
  expect(renderTranscript(entries, { width: 200 }).join("\n")).toMatch(
    /sets aside an event "paid" · \S+\n +why: .*number[\s\S]*takes the event "paid" · \S+\n.*completed/,
  );
});

test("any log gives a transcript whose lines fit and hold no control character", () => {
  const holds = (log, width) => {
    const fold = new TranscriptFold("a0");
    for (const [i, message] of log.entries())
      fold.apply({ seq: i + 1, at: i, message: { ...message, agent_id: "a0" } });
    for (const line of renderTranscript(fold.entries(), { width })) {
      expect(line).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
      expect(stringWidth(line)).toBeLessThanOrEqual(width);
    }
  };
  const logs = fc.array(messages(fc).message, { minLength: 20, maxLength: 60 });
  fc.assert(fc.property(logs, fc.integer({ min: 1, max: 90 }), holds), { seed: 14, numRuns: 60 });
});

test("in the live view, t opens a transcript at its end, which scrolls, and Escape closes it", async () => {
  const { runtime, actor } = setup({ record: true });
  const ctx = await actor({ label: "a", input: "the task" });
  for (let i = 0; i < 40; i++) ctx.progress(`step ${i}`);
  const options = { session: "default", by: "me", answers: true, leave: "q quit", onChange() {} };
  const view = new Dashboard({ ...options, client: localClient(runtime) });
  const frame = () =>
    view.frame({ ...runtime, requests: runtime.inbox }, { width: 80, height: 12, now: 0 }).join("\n");
  const press = async (name) => {
    frame();
    view.press({ name, sequence: name });
    frame();
    await tick();
    return frame();
  };
  expect(await press("t")).toMatch(/lines 35-43 of 43[\s\S]*step 39/);
  expect(await press("up")).not.toContain("step 39");
  expect(await press("home")).toContain("the task");
  expect(await press("escape")).toContain("t transcript");
});
