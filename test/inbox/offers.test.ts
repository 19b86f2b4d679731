// What a request offers to remember, and what is then saved.
import { describe, expect, test } from "vitest";
import { site } from "../runtime/journal/site.ts";
import { ALLOW, setup } from "../support/harness.ts";

async function asked(spec, policy) {
  const world = setup({ policy });
  const ctx = await world.actor();
  const permit = (command) => ctx.permit({ tool: "Bash", input: { command }, ...spec });
  void permit("git status");
  const [request] = await world.pending();
  return { ...world, permit, request, answer: (given) => world.runtime.inbox.answer(request.id, given) };
}

test.each(["session", "always"])("a request that offers only %s shows what it would save", async (option) => {
  const { request } = await asked({ options: [option] });
  expect(request.saves).toMatchObject({
    exact: { literal: "git status" },
    suggested: { rule: expect.any(String) },
  });
  expect(() => Object.assign(request.saves.exact, { literal: "rm -r /" })).toThrow(TypeError);
});

test("no wider rule is suggested where an ask rule would still ask", async () => {
  const { request } = await asked({}, { ask: ["Bash(git status)"] });
  expect(Object.keys(request.saves)).toEqual(["exact"]);
});

test("a plan whose modes are named like those options saves nothing", () => {
  const plan = setup().runtime.inbox.open({ kind: "plan", title: "Plan", body: "", options: ["always"] });
  expect(plan.saves).toBeUndefined();
});

test("an edit that is remembered saves the edited call, and not the one that was asked", async () => {
  const { answer } = await asked();
  const { request } = await answer({ ...ALLOW, updatedInput: { command: "git log" }, remember: "session" });
  expect(request.remembered).toMatchObject({ literal: "git log", id: expect.stringMatching(/^rule/) });
});

test("the host's request can be allowed after its session has replaced its policy", async () => {
  const { runtime } = setup();
  const { id } = runtime.inbox.open({ kind: "approval", tool: "Bash", input: { command: "make" } });
  runtime.setPolicy({ deny: ["Bash"] });
  expect((await runtime.inbox.answer(id, ALLOW)).request.execution).toMatchObject({ status: "not_run" });
});

test("a denial is only a denial, also of a call that a new deny rule matches", async () => {
  const { runtime, answer } = await asked();
  runtime.setPolicy({ deny: ["Bash"] });
  expect((await answer({ behavior: "deny" })).request.execution?.why ?? "").not.toContain("deny rule");
});

describe("in a run of a schedule", () => {
  async function running(main) {
    const place = site();
    await place.worker({ main });
    await place.settled(place.client.schedules.put("nightly", { cron: "0 0 * * *", agent: "main" }));
    await place.settled(place.client.schedules.run("nightly"));
    return place;
  }

  test("a call may be allowed for the schedule, and one that is allowed always is not tied to it", async () => {
    const { pending, answer, client } = await running((ctx) => ctx.permit({ tool: "Deploy" }));
    expect((await pending())[0].options).toEqual(["allow", "edit", "session", "schedule", "always", "deny"]);
    await answer({ ...ALLOW, remember: "always" });
    expect((await client.inbox.rules.list()).map(({ schedule }) => schedule)).toEqual([undefined]);
  });

  test("a plan keeps the modes that its agent gave", async () => {
    const plan = { kind: "plan", title: "Plan", body: "", options: ["always"] };
    const { pending } = await running((ctx) => ctx.request(plan));
    expect((await pending())[0].options).toEqual(["always"]);
  });
});
