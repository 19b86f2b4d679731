import { storeClient } from "sealbox";
import { checkReplay } from "sealbox/testing";
import { expect, test } from "vitest";
import { memory } from "../simulation/memory-store.js";
import { sqlite } from "../support/durable.ts";
import { checkReplaySuite } from "./check-replay.ts";

checkReplaySuite(sqlite);

test("it goes through more sessions than one page holds, and runs no body that has yet to begin", async () => {
  const store = memory()();
  for (let i = 0; i < 260; i++)
    await storeClient(store)
      .session(`s${i}`)
      .enqueue(i % 259 ? "main" : "gone");
  let runs = 0;
  const { problems, sessions } = await checkReplay({ store, agents: { main: () => runs++ } });
  expect([sessions, problems.map(({ session }) => session), runs]).toEqual([260, ["s0", "s259"], 0]);
});
