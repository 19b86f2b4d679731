import { describe, expect, test } from "vitest";
import { STATUSES } from "../../src/views/card.ts";
import {
  activityOf,
  elapsedOf,
  fateOf,
  fieldsOf,
  formatCost,
  formatCount,
  formatCounts,
  formatDuration,
  formatSpend,
  formatTodo,
  formatUsd,
  GLYPHS,
  lineageOf,
  offers,
  totalOf,
} from "../../src/views/format.ts";
import { addSpend, NO_SPEND } from "../../src/views/spend.ts";
import { ALLOW, DENY } from "../support/harness.ts";
import { fold, spawned } from "./fold.ts";

const spend = (fields) => ({ ...NO_SPEND, ...fields });

describe("numbers", () => {
  test.each([
    [0, "0"],
    [999, "999"],
    [1000, "1.0k"],
    [12_340, "12.3k"],
    [99_949, "99.9k"],
    [99_950, "100k"],
    [999_499, "999k"],
    [999_500, "1.0M"],
    [999_499_999, "999M"],
    [999_500_000, "1.0B"],
  ])("a count of %d keeps at most three digits: %s", (count, text) => {
    expect(formatCount(count)).toBe(text);
  });

  test.each([
    [0, "$0.00"],
    [0.000049, "<$0.0001"],
    [0.00005, "$0.0001"],
    [0.012, "$0.0120"],
    [1, "$1.00"],
    [12.346, "$12.35"],
  ])("%d dollars read as %s, and only nothing reads as zero", (usd, text) => {
    expect(formatUsd(usd)).toBe(text);
  });

  test.each([
    [-500, "0.0s"],
    [1290, "1.2s"],
    [9999, "9.9s"],
    [10_000, "10s"],
    [59_999, "59s"],
    [60_000, "1m00s"],
    [125_000, "2m05s"],
    [3_599_999, "59m59s"],
    [3_600_000, "1h00m"],
    [86_399_999, "23h59m"],
    [86_400_000, "1d00h"],
    [51 * 3_600_000, "2d03h"],
  ])("%d ms read as %s, never rounded up", (ms, text) => {
    expect(formatDuration(ms)).toBe(text);
  });
});

describe("spend", () => {
  test.each([
    [{}, "$0.00"],
    [{ calls: 2, usd: 3 }, "$3.00"],
    [{ calls: 2, usd: 3, unpriced_calls: 1 }, "$3.00+"],
    [{ calls: 2, usd: 1.239, unpriced_calls: 1 }, "$1.23+"],
    [{ calls: 2, usd: 0.99999, incomplete_calls: 1 }, "$0.9999+"],
    [{ calls: 2, unpriced_calls: 2 }, "unpriced"],
  ])("an unknown price never passes for a full cost: %j is %s", (fields, text) => {
    expect(formatCost(spend(fields))).toBe(text);
  });

  test.each([
    [
      { calls: 1, input_tokens: 1200, output_tokens: 34, usd: 2 },
      "1,234 tokens in 1 call, estimated cost $2.00",
    ],
    [
      { calls: 3, input_tokens: 1, usd: 2, unpriced_calls: 2 },
      "1 token in 3 calls, estimated cost $2.00+ (2 calls with no known price)",
    ],
  ])("a summary gives tokens, calls and what has no price: %j", (fields, text) => {
    expect(formatSpend(spend(fields))).toBe(text);
  });

  test("spends add and subtract field by field, with no rounding error in the dollars", () => {
    const one = spend({ calls: 1, input_tokens: 10, usd: 0.1 });
    const other = spend({ calls: 2, input_tokens: 5, unpriced_calls: 1, usd: 0.2 });
    const both = spend({ calls: 3, input_tokens: 15, unpriced_calls: 1, usd: 0.3 });
    expect(addSpend(one, other)).toEqual(both);
    expect(addSpend(both, other, -1)).toEqual(one);
  });
});

describe("cards", () => {
  test("statuses can be told apart without colour, by one character each", () => {
    const glyphs = STATUSES.map((status) => GLYPHS[status]);
    expect(new Set(glyphs).size).toBe(STATUSES.length);
    for (const glyph of glyphs) expect(glyph).toMatch(/^\S$/);
  });

  test("an agent's time runs from its spawn, and stops at its end", () => {
    expect(elapsedOf({ spawned_at: 5000 }, 50_000)).toBe("45s");
    expect(elapsedOf({ spawned_at: 5000, ended_at: 20_000 }, 50_000)).toBe("15s");
  });

  test("counts name only the statuses that occur", () => {
    const counts = { ...Object.fromEntries(STATUSES.map((status) => [status, 0])), failed: 1, running: 2 };
    expect([formatCounts(counts), totalOf(counts)]).toEqual(["2 running, 1 failed", 3]);
  });

  test.each([
    [[], 0, ""],
    [["completed", "cancelled", "in_progress"], 67, "2/3"],
    [["pending", "pending"], 0, "0/2"],
    [["completed", "pending"], 10, "10%"],
    [["completed", "pending"], 90, "90%"],
  ])(
    "to-dos %j at %d percent read as %j: a clipped list gives no fraction",
    (statuses, completion_pct, text) => {
      expect(formatTodo({ items: statuses.map((status) => ({ status })), completion_pct })).toBe(text);
    },
  );

  test.each([
    ["pending", "", [], "queued"],
    ["running", "", [], ""],
    ["running", "", ["a", "b", "c"], "c"],
    ["completed", "", ["a"], ""],
    ["failed", "no disk", ["a"], "no disk"],
  ])("a %s agent with summary %j and actions %j shows %j", (status, summary, recent_actions, text) => {
    expect(activityOf({ status, summary, recent_actions })).toBe(text);
  });
});

describe("requests", () => {
  test("the asker's line goes by label where there is a card, and stays on one line", () => {
    const { tree } = fold(spawned("a", "root", { label: "lead\ner" }), spawned("c", "b"));
    const request = { ancestors: ["a", "b"], agent_id: "c" };
    expect(lineageOf(request, tree)).toBe("lead\\ner › b › c");
    expect(lineageOf(request)).toBe("a › b › c");
  });

  test.each([
    [undefined, {}],
    ["ls", { input: "ls" }],
    [null, { input: "null" }],
    [[1], { input: "[\n  1\n]" }],
    [
      { command: "a\nb", retries: 2 },
      { command: "a\nb", retries: "2" },
    ],
    [
      { "a\nb": "x\u202e", c: ["\u200b"] },
      { "a\\nb": "x\\u202e", c: '[\n  "\\u200b"\n]' },
    ],
  ])("the input %j is shown whole, with nothing invisible", (input, fields) => {
    expect(fieldsOf(input)).toEqual(Object.entries(fields));
  });

  const all = ["allow", "edit", "session", "always"];
  test.each([
    ["mode", all, all],
    ["mode", ["allow", "session"], ["allow", "session"]],
    ["rule", all, ["allow", "edit"]],
    ["force", ["edit", "always"], ["edit"]],
  ])(
    "remembering is offered only if it spares a question: asked by %s with %j",
    (asked_by, options, shown) => {
      expect(all.filter((option) => offers({ asked_by, options }, option))).toEqual(shown);
    },
  );

  test.each([
    [{ status: "pending" }, "pending"],
    [{ status: "expired", answer: DENY }, "expired"],
    [{ status: "cancelled" }, "cancelled"],
    [{ status: "cancelled", reason: "its agent ended" }, "cancelled: its agent ended"],
    [{ status: "resolved" }, "dismissed"],
    [{ status: "resolved", answer: ALLOW }, "allowed"],
    [{ status: "resolved", answer: { ...ALLOW, answers: { q: "a" } }, by: "ann" }, "answered by ann"],
    [{ status: "resolved", answer: { ...DENY, message: "not now" }, by: "ann" }, "denied by ann: not now"],
  ])("the fate of %j reads as %j", (request, text) => {
    expect(fateOf(request)).toBe(text);
  });
});
