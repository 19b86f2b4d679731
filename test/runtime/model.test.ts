import fc from "fast-check";
import { expect, test } from "vitest";
import { play, scenario } from "./model.ts";

const numRuns = Number(process.env.SEALBOX_RUNS ?? 600);
const seed = Number(process.env.SEALBOX_SEED ?? 1);

test(
  "random trees keep every guarantee under every order that the scheduler tries",
  async () => {
    const seen = new Set();
    await fc.assert(
      fc.asyncProperty(scenario, fc.scheduler(), async (given, scheduler) => {
        for (const { message } of await play(given, scheduler))
          seen.add(message.stopped_by ?? message.status ?? message.kind);
      }),
      { seed, numRuns },
    );
    const reached = [
      "completed",
      "cancelled",
      "failed",
      "expired",
      "resolved",
      "deadline",
      "token_budget",
      "tool_budget",
      "detached",
      "mail_replied",
    ];
    expect([...seen]).toEqual(expect.arrayContaining(reached));
  },
  30_000 + numRuns * 100,
);
