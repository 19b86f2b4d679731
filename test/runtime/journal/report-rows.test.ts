import { describe, expect, test } from "vitest";
import { never } from "../../support/harness.ts";
import { HELD, question, range, site } from "./site.ts";

const said = async ({ messages }) => (await messages("progress")).map(({ status }) => status);
const rowsOf = async ({ store }) =>
  (await store.find("default", { session: "s", kind: "call" })).filter(({ data }) => data.kind === "reports");

test("many reports share a few small rows, and none is made again", async () => {
  const place = site();
  const main = (ctx) => {
    for (const i of range(130)) ctx.progress(`${i}`);
    return question(ctx);
  };
  await place.start({ main });
  const rows = await rowsOf(place);
  expect(rows.map(({ data }) => data.digests.length)).toEqual([64, 64, 2]);
  expect(JSON.stringify(rows[0].data).length).toBeLessThan(1100);
  await place.answer();
  expect(await said(place)).toHaveLength(130);
});

describe("a step that makes no call of its own", () => {
  const agentsOf = (work) => ({ main: (ctx) => ctx.step("work", () => ctx.progress("working") ?? work()) });

  test("stores none of its reports, and makes them again if it was cut off, since it does its work again", async () => {
    const place = site();
    await place.start(agentsOf(never), { graceMs: 0 });
    expect(await rowsOf(place)).toEqual([]);
    await place.deploy(agentsOf(() => {}));
    expect(await said(place)).toEqual(["working", "working"]);
  });
});

test.each([
  ["before its first call", (ctx) => ctx.progress("once") ?? question(ctx)],
  ["only after a call", (ctx) => Promise.all([question(ctx), ctx.progress("once")])],
])("a step that is let go makes a report from %s once", async (_, run) => {
  const place = site();
  await place.start({ main: (ctx) => ctx.step("work", () => run(ctx)) });
  await place.answer();
  expect(await said(place)).toEqual(["once"]);
});

test("a report of the set-up does not use up an equal one of the last round", async () => {
  const place = site();
  const main = async (ctx) => {
    ctx.progress("same");
    for (let round = ctx.restored ?? 0; round < 2; await ctx.checkpoint(++round)) {
      await question(ctx);
      ctx.progress("same");
      await question(ctx);
    }
  };
  await place.start({ main });
  for (const _ of range(4)) await place.answer();
  expect(await said(place)).toHaveLength(3);
});

test("a round that opens with a report makes it once, and an equal one after its call too", async () => {
  const place = site();
  const main = async (ctx) => {
    for (let round = ctx.restored ?? 0; round < 2; await ctx.checkpoint(++round)) {
      ctx.progress("same");
      await place.step(ctx, "work");
      ctx.progress("other");
      await question(ctx);
      ctx.progress("same");
    }
  };
  await place.start({ main }, HELD);
  await place.answer();
  await place.deploy({ main });
  await place.answer();
  expect(await said(place)).toEqual(["same", "other", "same", "same", "other", "same"]);
});
