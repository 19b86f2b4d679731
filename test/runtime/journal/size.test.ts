import { describe, expect, test } from "vitest";
import { code, setup } from "../../support/harness.ts";
import { completed, HELD, question, range, site } from "./site.ts";

test("a wake after 1,000 steps and sleeps makes at most 10 queries", async () => {
  const { start, stop, answer, worker, connect, pending, pass, outcome } = site();
  let [queries, queriesAtEnd] = [0, undefined];
  const main = async (ctx) => {
    let sum = 0;
    for (const i of range(500)) {
      sum += await ctx.step(`add-${i}`, () => i);
      await ctx.sleep(`pause-${i}`, 0);
    }
    await question(ctx);
    queriesAtEnd = queries;
    return sum;
  };
  await start({ main }, HELD);
  for (let round = 0; round < 500 && (await pending()).length === 0; round++) await pass();
  await stop();
  await answer();
  const store = connect();
  const counted = Object.entries(store).map(([name, method]) => [
    name,
    (...args) => {
      if (name !== "addWorker" && name !== "claimDue") queries++;
      return method(...args);
    },
  ]);
  // This store would wake its watchers at every write, which a real one does not.
  await worker({ main }, { store: { ...Object.fromEntries(counted), watch: () => () => {} } });
  expect(await outcome()).toEqual(completed(124_750));
  // The claim is one more.
  expect(queriesAtEnd + 1).toBeLessThanOrEqual(10);
});

describe("an agent that makes 10,500 calls", () => {
  async function started(checkpoints) {
    const place = site();
    const main = async (ctx) => {
      for (let round = ctx.restored ?? 0; round < 21; round++) {
        await Promise.all(range(500).map((i) => ctx.step(`${round}-${i}`, () => i)));
        if (checkpoints) await ctx.checkpoint(round + 1);
      }
      await question(ctx);
      return ctx.step("last", () => "done");
    };
    async function notices() {
      const requests = await place.messages("request_opened");
      const texts = requests.map(({ request }) => `${request.title} ${request.body}`);
      return [...texts, ...place.errors.map(({ message }) => message)].filter((text) =>
        /checkpoint/.test(text),
      );
    }
    await place.start({ main });
    return { ...place, notices };
  }

  test("without a checkpoint is told so once, and not again at a wake", async () => {
    const { notices, answer, outcome } = await started(false);
    expect(await notices()).toHaveLength(1);
    await answer();
    expect([await outcome(), (await notices()).length]).toEqual([completed("done"), 1]);
  });

  test("with checkpoints is told nothing", async () => {
    const { notices, card } = await started(true);
    expect([(await card()).status, await notices()]).toEqual(["waiting", []]);
  });
});

describe("without a store, when the children's values outgrow keptBytes,", () => {
  const SIZE = 100_000;
  const large = (ctx) => Buffer.alloc(SIZE, `${ctx.input} `).toString("latin1");

  async function collect(outcomes) {
    const all = [];
    for await (const outcome of outcomes) all.push(outcome);
    return all;
  }

  test.each([
    ["outcomes", (ctx) => collect(ctx.outcomes())],
    ["waits that began at once", (_, children) => Promise.all(children.map((child) => child.wait()))],
    [
      "waits that began after the last had ended",
      (_, children) =>
        children
          .at(-1)
          .wait()
          .then(() => Promise.all(children.map((child) => child.wait()))),
    ],
  ])("%s give every value, or an error", async (_, read) => {
    const { runtime } = setup({ keptBytes: 10 * SIZE });
    const parent = runtime.spawn(async (ctx) => {
      const children = range(150).map((input) => ctx.spawn(large, { input }));
      return (await read(ctx, children)).filter(({ value }) => value?.length === SIZE).length;
    });
    const got = await parent.result().catch((error) => error);
    expect(got).toEqual(got instanceof Error ? code("result_unavailable") : 150);
  });
});
