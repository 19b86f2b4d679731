import { createRuntime, localClient } from "sealbox";
import { describe, expect, test } from "vitest";
import { never, setup } from "../../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });
const idle = () => {};

describe("child_spawned", () => {
  test.each([
    [{}, {}],
    [{ type: "coder" }, { agent_type: "coder" }],
    [{ label: "Fix it" }, { label: "Fix it" }],
    [{ detached: true }, { detached: true }],
    [{ budget: { tokens: 1, usd: 2, toolCalls: 3 } }, { budget: { tokens: 1, usd: 2, tool_calls: 3 } }],
  ])("of an agent spawned with %j carries %j", (options, fields) => {
    const { runtime, log } = setup();
    runtime.spawn(idle, { id: "a", ...options });
    expect(log[0].message).toStrictEqual({
      kind: "child_spawned",
      parent_id: "root",
      child_id: "a",
      ...fields,
    });
  });

  test("of a detached agent belongs to the turn that spawned it", async () => {
    const { runtime, log } = setup();
    await runtime.turn((turn) => void turn.spawn(idle, { detached: true }), { id: "t" });
    expect(log.find(({ message }) => message.kind === "child_spawned").turn_id).toBe("t");
  });
});

test("an agent's type is its registered name, or else agent", async () => {
  const { runtime, log } = setup({ agents: { coder: idle } });
  await runtime.spawn("coder").wait();
  const unnamed = runtime.spawn(idle);
  await unnamed.wait();
  expect(log.filter(({ message }) => message.kind === "started")).toMatchObject([
    { message: { agent_type: "coder" } },
    { message: { agent_type: "agent", agent_id: expect.stringMatching(/^agent_/) } },
  ]);
});

describe("a refused spawn names its cause and remedy", () => {
  test.each([
    [{ maxDepth: 1 }, [idle], "depth_limit", /Raise maxDepth/],
    [{ maxAgents: 1 }, [idle], "agent_limit", /raise maxAgents/],
    [{}, [idle, { approver: true }], "forbidden", /"a" is not an approver/],
    [{}, [idle, { deadline: 5 }], "invalid", /spawn options.*deadlineMs/],
    [{}, [{ id: "b" }], "invalid", /takes a function/],
    [{}, ["poet"], "not_found", /"poet".*Add it/],
    [{ agents: { coder: idle, judge: idle } }, ["poet"], "not_found", /Choose from coder, judge/],
  ])("%j, %j: %s", async (options, args, code, words) => {
    const ctx = await setup(options).actor({ id: "a" });
    expect(() => ctx.spawn(...args)).toThrow(error(code, words));
  });

  test("its parent has used the id", async () => {
    const ctx = await setup().actor();
    ctx.spawn(idle, { id: "kid" });
    expect(() => ctx.spawn(idle, { id: "kid" })).toThrow(error("duplicate_id", /"kid".*another id/));
  });

  test("its parent is stopping", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor({ id: "a" });
    runtime.agent("a").cancel();
    expect(() => ctx.spawn(idle)).toThrow(error("parent_ended", /"a" has ended or is stopping/));
  });

  test("the runtime has closed", async () => {
    const { runtime } = setup();
    await runtime.close();
    expect(() => runtime.spawn(idle)).toThrow(error("closed", /Create or open another/));
  });

  test("its turn has failed, though an agent of the turn is still in its grace", async () => {
    const { runtime, clock, actor } = setup();
    const controller = new AbortController();
    let turn;
    const done = runtime.turn(
      (own) => {
        turn = own;
        own.spawn(never);
      },
      { id: "t", signal: controller.signal },
    );
    await actor();
    controller.abort(new Error("Enough."));
    expect(() => turn.spawn(idle)).toThrow(error("parent_ended", /"t" is over.*new turn/));
    await clock.advance(5000);
    await expect(done).rejects.toThrow("Enough.");
  });
});

test("the host's wrong arguments are refused as invalid", async () => {
  const { runtime } = setup();
  expect(() => createRuntime({ concurrency: 0 })).toThrow(error("invalid", /runtime options.*concurrency/));
  expect(() => runtime.setAttended("no")).toThrow(error("invalid", /true or false/));
  expect(() => localClient({})).toThrow(error("invalid", /not a runtime.*createRuntime/));
  await expect(runtime.turn({ id: "t" })).rejects.toEqual(error("invalid", /takes a function/));
  expect(await localClient(runtime).sessions()).toMatchObject([{ session: "default", seq: 0 }]);
});
