// What a divergence says of an input. Without `record` the journal keeps only short hashes of its fields.
import { expect, test } from "vitest";
import { redeployed } from "./redeployed.ts";
import { range, site } from "./site.ts";

const fields = (count, last) => ({ ...Object.fromEntries(range(count - 1).map((i) => [`f${i}`, i])), last });
const stepWith = (input) => (ctx) => ctx.step("s", () => {}, { input });

test.each(
  [
    [{ a: 1, b: 1, c: 1 }, { a: 2, b: 1, c: 2 }, " (a, c)"],
    [{ a: 1, b: 1 }, { a: 2 }, " (a, fewer fields)"],
    [{ a: 1 }, { a: 1, b: 1 }, " (b)"],
    [{ a: 1 }, "text", ""],
    ["text", { a: 1 }, ""],
    [undefined, { a: 1 }, ""],
    [{ a: 1n }, { a: 2n }, ""],
    [fields(32, 1), fields(32, 2), " (last)"],
    [fields(33, 1), fields(33, 2), ""],
  ].map((row, i) => [i, ...row]),
)(
  "the changed fields of a step's input are named where that is possible (%i)",
  async (_, before, after, named) =>
    expect((await redeployed(stepWith(before), stepWith(after))).error).toContain(
      `"s" was a step. Now it is a step with another input${named}. `,
    ),
);

test.each([
  [stepWith("old"), stepWith("new"), "was a step with old. Now it is a step with new."],
  [stepWith("old"), stepWith(undefined), "was a step with old. Now it is a step with another input."],
  [stepWith(undefined), stepWith("new"), "was a step. Now it is a step with another input."],
  [
    stepWith({ password: "a" }),
    stepWith({ password: "b" }),
    "Now it is a step with another input (password).",
  ],
  [stepWith("old"), (ctx) => ctx.sleep("s", 0), "was a step with old. Now it is a sleep."],
  [(ctx) => ctx.sleep("s", 0), stepWith("new"), "was a sleep. Now it is a step with new."],
  [
    (ctx) => ctx.spawn("echo", { input: "old" }).wait(),
    (ctx) => ctx.spawn("echo", { input: "new" }).wait(),
    "was the agent echo with old. Now it is the agent echo with new.",
  ],
])("with record, it shows the inputs as far as that tells them apart (%#)", async (before, after, words) =>
  expect((await redeployed(before, after, { record: true })).error).toContain(words),
);

test("without record, the journal holds nothing from which an input could be read or confirmed", async () => {
  const body = async (ctx) => {
    await ctx.step("a", () => {}, { input: { pin: "swordfish" } });
    await ctx.step("b", () => {}, { input: { pin: "swordfish" } });
    await ctx.external.operation("model", () => {}, { input: { pin: "swordfish" } });
    await ctx.step("c", () => {}, { input: "swordfish" });
    await ctx.sleep(1);
  };
  const { start, store } = site();
  await start({ main: body });
  const rows = await store.find("default", { session: "s", kind: "call" });
  const hashes = rows.map(({ data }) => data.field_hashes).filter(Boolean);
  expect(JSON.stringify(rows)).not.toContain("swordfish");
  expect(hashes).toEqual([[expect.stringMatching(/^.{3}$/)], [expect.stringMatching(/^.{3}$/)]]);
  expect(hashes[0]).not.toEqual(hashes[1]);
});
