import { openRuntime, storeClient } from "sealbox";
import { checkLog } from "sealbox/testing";
import { expect, test } from "vitest";
import { agents, ran } from "../fixtures/format-agents.js";
import { ALLOW, tokens } from "../support/harness.ts";
import { expectWorkerToFinish } from "./mid-run.ts";
import { waitingTests } from "./waiting.ts";

/** Checks that a store made from `format-1` in test/fixtures/stored opens whole, and that its agent goes on where it was. */
async function expectToGoOn(store) {
  ran.length = 0;
  const runtime = await openRuntime({ store, session: "nightly", agents });
  const [request] = runtime.inbox.list({ status: "pending" });
  expect([request.input, runtime.inbox.rules.list()[0].literal, runtime.tree.get("lead").budget]).toEqual([
    { command: "make deploy" },
    "make",
    { usd: 2 },
  ]);
  await runtime.inbox.answer(request.id, ALLOW);
  expect(await runtime.spawn("lead", { id: "lead" }).result()).toEqual([
    "the input",
    { step: 1 },
    { found: 2 },
    "ran make",
    "ran make deploy",
    "unread mail",
    "deny",
  ]);
  await runtime
    .spawn((ctx) => ctx.usage({ ...tokens(100, 20), source_id: "r1", route: { provider: "p", model: "m" } }))
    .result();
  expect([ran, runtime.meter.total()]).toMatchObject([
    ["make deploy"],
    { calls: 1, input_tokens: 100, usd: 0.5 },
  ]);
  await runtime.close();
  expect(checkLog(await store.events({ scope: "default", session: "nightly" }, 0, 1e6))).toBeUndefined();
  // The spend from before the migration and the repeat after it make one call, which outlives the session.
  const client = storeClient(store);
  await client.session("nightly").delete();
  for (const { total } of await Promise.all([1, 2].map(() => client.cost({ session: "nightly" }))))
    expect(total).toEqual(runtime.meter.total());
  await store.close();
}

/** `open(name)` gives a store that holds a copy of that fixture. */
export function storedTests(open) {
  test.each([
    ["format-1", expectToGoOn],
    ["format-1-mid-run", expectWorkerToFinish],
    ["format-2-mid-run", expectWorkerToFinish],
  ])("%s opens whole, and its agents go on where they were", async (name, check) => check(await open(name)));

  waitingTests(() => open("format-2-waiting"));
}
