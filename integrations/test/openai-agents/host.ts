import { createRuntime } from "sealbox";
import { checkLog } from "sealbox/testing";
import { expect, onTestFinished } from "vitest";
import { firstPending } from "../../../test/support/durable.ts";

/** Runs `body` as the agent "top", and checks the log when the test is over. */
export function host(body, spawnOptions = {}, runtimeOptions = {}) {
  const [log, errors] = [[], []];
  const runtime = createRuntime({ onError: (error) => errors.push(error), ...runtimeOptions });
  runtime.mailbox.subscribe((envelope) => void log.push(envelope));
  onTestFinished(async () => {
    await runtime.close();
    expect([checkLog(log), errors]).toEqual([undefined, []]);
  });
  const sent = (kind) => log.map(({ message }) => message).filter((message) => message.kind === kind);
  const cards = () => runtime.tree.snapshot().agents;
  return {
    runtime,
    top: runtime.spawn(body, { id: "top", ...spawnOptions }),
    sent,
    asked: (count = 1) => firstPending(runtime, count),
    answer: async (answer) => {
      const request = await firstPending(runtime);
      expect(await runtime.inbox.answer(request.id, answer)).toMatchObject({ ok: true });
      return request;
    },
    card: (label) => cards().find((card) => card.label === label),
    children: () => cards().flatMap(({ id, label, status }) => (id === "top" ? [] : [`${label} ${status}`])),
    tools: () => sent("tool_call_completed").map(({ tool_name, ok }) => `${tool_name} ${ok}`),
  };
}

export const ALLOW = { behavior: "allow" };
export const ALLOW_ALL = { policy: { mode: "allow" } };
