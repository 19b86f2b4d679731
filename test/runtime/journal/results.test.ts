import { describe, expect, test } from "vitest";
import { setup } from "../../support/harness.ts";
import { caught, fail, redeployed } from "./redeployed.ts";
import { completed, question, range, site } from "./site.ts";

describe("large results", () => {
  const textOf = (i, size) => `${i}`.padEnd(size, "x");

  /** An agent whose steps have given texts of these sizes, and that waits for an answer. */
  async function waiting(sizes) {
    const place = site();
    const main = async (ctx) => {
      const same = [];
      for (const [i, size] of sizes.entries())
        same.push((await ctx.step("read", () => place.ran.push(i) && textOf(i, size))) === textOf(i, size));
      await question(ctx);
      return same.every(Boolean);
    };
    await place.start({ main });
    const rows = (kind) => place.store.find("default", { session: "s", kind });
    return { ...place, main, rows };
  }

  test("are kept apart from the entries, and a small one is not", async () => {
    const { rows, answer, outcome, ran } = await waiting([100, 100_000, 100]);
    expect((await rows("result")).length).toBe(1);
    expect(JSON.stringify(await rows("call")).length).toBeLessThan(5000);
    await answer();
    expect([await outcome(), ran]).toEqual([completed(true), [0, 1, 2]]);
  });

  test("are read back many to a query", async () => {
    const { main, stop, worker, connect, answer, outcome } = await waiting(range(20).map(() => 40_000));
    const [store, reads] = [connect(), []];
    const { find } = store;
    store.find = (scope, query) => {
      if (query.kind === "result") reads.push(query);
      return find.call(store, scope, query);
    };
    await stop();
    await worker({ main }, { store });
    await answer();
    expect([await outcome(), reads.length]).toEqual([completed(true), 1]);
  });

  test("whose row is lost fail the call with the cause, and do not run it again", async () => {
    const { rows, store, answer, outcome, ran } = await waiting([100_000]);
    await store.write("default", [{ ...(await rows("result"))[0], data: undefined }]);
    await answer();
    expect([(await outcome()).error, ran]).toEqual([
      expect.stringMatching(
        /The step "read" has completed, but its result could not be kept\. Its row is missing\.$/,
      ),
      [0],
    ]);
  });
});

describe("the error of a step", () => {
  test("has the stack of the place that threw it", async () => {
    const stacks = [];
    const throwsHere = () => {
      throw new Error("It is down.");
    };
    await redeployed(async (ctx) => void stacks.push((await caught(ctx.step("x", throwsHere))).stack));
    expect(stacks[0]).toContain("throwsHere");
    expect(stacks[1]).toContain("It is down.");
  });

  test.each([[undefined], [null], ["It is down."], [{ stack: 5 }]])(
    "is an Error with a stack if %j was thrown",
    async (thrown) => {
      const seen = [];
      await redeployed(
        async (ctx) => void seen.push(await caught(ctx.step("x", () => Promise.reject(thrown)))),
      );
      expect(seen.map((error) => error instanceof Error && typeof error.stack)).toEqual(["string", "string"]);
    },
  );

  test("is the very one that was thrown, without a store", async () => {
    const error = new (class Down extends Error {})();
    const main = async (ctx) => (await caught(ctx.step("x", () => Promise.reject(error)))) === error;
    expect(
      await setup()
        .runtime.spawn(main, { retry: { attempts: 2 } })
        .result(),
    ).toBe(true);
  });
});

describe("the error of a call with a signal", () => {
  test("is the signal's own reason if that ended it, in a replay too", async () => {
    const seen = [];
    await redeployed(async (ctx) => {
      const [stop, reason] = [new AbortController(), new Error("Enough.")];
      const sleep = caught(ctx.sleep(1000, { signal: stop.signal }));
      stop.abort(reason);
      seen.push((await sleep) === reason);
    });
    expect(seen).toEqual([true, true]);
  });

  test("says why it was aborted, in a replay whose signal is not", async () => {
    const body = (aborts) => async (ctx) => {
      const stop = new AbortController();
      const sleep = caught(ctx.sleep(1000, { signal: stop.signal }));
      if (aborts) stop.abort(new Error("Enough."));
      return (await sleep).message;
    };
    expect((await redeployed(body(true), body(false))).value).toBe("Enough.");
  });

  test("is its own if it failed for another cause", async () => {
    const body = async (ctx) => {
      const stop = new AbortController();
      const run = () => stop.abort(new Error("Enough.")) ?? fail();
      const failing = caught(ctx.external.operation("x", run, { signal: stop.signal }));
      return (await failing).message;
    };
    expect(
      (
        await redeployed(body, async (ctx) => {
          const signal = AbortSignal.abort(new Error("Enough."));
          return (await caught(ctx.external.operation("x", fail, { signal }))).message;
        })
      ).value,
    ).toBe("It is down.");
  });
});

test("a step whose result is past the limit is refused as too large", async () => {
  const body = async (ctx) =>
    (await caught(ctx.step("x", () => JSON.parse("[".repeat(300) + "]".repeat(300))))).code;
  expect((await redeployed(body)).value).toBe("too_large");
});

test("the card says which result keeps a session with its worker", async () => {
  const { start, card } = site();
  await start({
    main: (ctx) => ctx.tool("Read", {}, () => new (class Draft {})()).then(() => question(ctx)),
  });
  expect((await card()).kept_because).toMatch(
    /^It holds a result of Read that cannot be kept\. The result.*Draft/,
  );
});

describe("without a store, a retry whose first result keptBytes had no room for", () => {
  async function retried(first) {
    const { runtime } = setup({ keptBytes: 1, policy: { mode: "allow" } });
    const got = [];
    const main = async (ctx) => {
      got.push(await caught(first(ctx)));
      if (got.length === 2) return;
      for (const i of range(8)) await ctx.step(`fill ${i}`, large);
      await fail();
    };
    await runtime.spawn(main, { retry: { attempts: 2, delayMs: 0 } }).result();
    return got[1];
  }
  const large = () => "x".repeat(2000);

  test.each([
    [undefined, /^This call of Read has completed.*raise keptBytes, or use a store\.$/],
    ["once", /^This call of Read has completed.*To run it again, give it a new id\.$/],
  ])("is told so, with the callId %s", async (callId, words) =>
    expect(await retried((ctx) => ctx.tool("Read", {}, large, { callId }))).toMatchObject({
      code: "result_unavailable",
      message: expect.stringMatching(words),
    }),
  );
});
