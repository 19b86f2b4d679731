import * as fc from "fast-check";
import { createRuntime, parseEnvelope } from "sealbox";
import { arbitraries, checkLog, manualClock, treeAgent } from "sealbox/testing";
import { expect, test } from "vitest";
import { code } from "../support/harness.ts";

const { message, agentTree } = arbitraries(fc);

test("every message is valid JSON of a known kind, and all kinds come up", () => {
  const messages = fc.sample(message, { seed: 1, numRuns: 1000 });
  for (const each of messages)
    expect(parseEnvelope(JSON.parse(JSON.stringify({ seq: 1, at: 0, message: each }))).message).toEqual(each);
  expect(new Set(messages.map(({ kind }) => kind)).size).toBeGreaterThanOrEqual(30);
});

test("an agent tree can be played in a plain runtime, and reaches every depth", async () => {
  const depths = new Set();
  const play = async (input) => {
    const clock = manualClock();
    const runtime = createRuntime({ clock, maxDepth: 4, policy: { mode: "allow" } });
    const log = runtime.mailbox.receiver();
    runtime.spawn(treeAgent(), { ...input.options, id: "top", input });
    await clock.advance(1000);
    await Promise.all([runtime.close(), clock.advance(5000)]);
    for (const { id } of runtime.tree.snapshot().agents) depths.add(id.split(".").length);
    expect(checkLog(log.drain())).toBeUndefined();
  };
  await fc.assert(fc.asyncProperty(agentTree, play), { seed: 1, numRuns: 200 });
  expect([...depths].sort()).toEqual([1, 2, 3, 4]);
});

test("without fast-check it says what to pass", () => expect(() => arbitraries()).toThrow(code("invalid")));
