import { stripVTControlCharacters } from "node:util";
import { renderCard, renderFanout, renderRequest, renderTree } from "sealbox/terminal";
import stringWidth from "string-width";
import { describe, expect, test } from "vitest";
import { dashboard } from "../support/dashboard.ts";
import { setup, tick, tokens } from "../support/harness.ts";
import { asScheduled } from "../support/scheduled.ts";

describe("cards", () => {
  test("a row has status, last action, to-do progress, tokens and cost", async () => {
    const { runtime, actor } = setup();
    const top = await actor({ label: "lead" });
    await top.spawn((ctx) => ctx.usage({ ...tokens(1500), cost_usd: 0.25 }), { label: "reader" }).wait();
    top.progress("planning");
    top.todo(["completed", "in_progress"].map((status, id) => ({ id, content: `step ${id}`, status })));
    const options = { width: 72, now: 0 };
    expect(renderTree(runtime, options).map((line) => line.replace(/ +/g, " "))).toEqual([
      "● lead planning 1/2 1.5k tok $0.2500",
      "└ ✓ reader 1.5k tok $0.2500",
    ]);
    expect(renderCard(runtime, top.id, options).slice(-3)).toEqual([
      "  · planning",
      "  [x] step 0",
      "  [>] step 1",
    ]);
    expect(renderFanout(runtime, top.id, options).slice(1)).toEqual([
      `  ${"█".repeat(24)} 1/1 ended`,
      "  1 completed",
    ]);
  });

  test.each([8, 40, 120])(
    "at %i columns no line is too wide, and only the words of hostile text get through",
    async (width) => {
      const { runtime, actor, pending } = setup();
      const hostile = "before \x1b[2J\x1b]52;c;c2VjcmV0\x07\x9b31m\u202emiddle\n日本語🙂👩‍👩‍👧 \x1b";
      const ctx = await actor({ label: hostile }, await actor());
      ctx.progress(hostile);
      ctx.progress("[2Jafter");
      ctx.todo([{ id: 1, content: hostile.repeat(9), status: "pending" }]);
      ctx.permit({ tool: hostile, input: { [hostile]: hostile }, reason: hostile });
      const [request] = await pending();
      const options = { width, color: true };
      const lines = [
        ...renderTree(runtime, options),
        ...renderCard(runtime, ctx.id, options),
        ...renderRequest(request, options, runtime.tree),
        ...dashboard(runtime, { width, height: 20 }).frame().split("\n"),
      ];
      // biome-ignore lint/suspicious/noControlCharactersInRegex: only our own colours may be there
      expect(lines.join(" ").replace(/\x1b\[\d+m/g, "")).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(width);
      if (width === 120)
        expect(stripVTControlCharacters(lines.join("\n"))).toMatch(
          /before middle 日本語[\s\S]*after[\s\S]*before \\u001b\[2J.*\\u202emiddle/,
        );
    },
  );
});

test("a request shows the lines and files that its input does not", () => {
  const touches = { commands: ["ls\nrm x"], writes: ["/etc/a"] };
  const request = setup().runtime.inbox.open({ kind: "approval", tool: "T", touches });
  expect(renderRequest(request, { width: 80 }).slice(-2)).toEqual(["runs ls\\nrm x", "writes /etc/a"]);
});

test("a request shows its questions with their options, and a plan its modes", () => {
  const { inbox } = setup().runtime;
  const options = [{ label: "patch" }, { label: "minor", description: "adds \x1b[2Jthings" }];
  const questions = [{ id: "bump", text: "Which version?", options, initial: "patch" }];
  const asked = inbox.open({ kind: "question", title: "Release", questions });
  expect(renderRequest(asked, { width: 80 }).slice(2)).toEqual([
    "bump: Which version? [patch]",
    "  1 patch",
    "  2 minor: adds \\u001b[2Jthings",
  ]);
  const plan = inbox.open({ kind: "plan", title: "Plan", body: "Do it.", options: ["fast", "safe"] });
  expect(renderRequest(plan, { width: 80 }).at(-1)).toBe("modes: fast, safe");
});

test("the row of an agent that waits for a person says so, and does not name the tool that ran before", async () => {
  const { runtime, actor, pending } = setup({ policy: { allow: ["Read"] } });
  const ctx = await actor({ label: "coder" });
  await ctx.tool("Read", {}, () => "text");
  ctx.permit({ tool: "Edit", input: {} });
  await pending();
  expect(renderTree(runtime, { width: 50 })).toEqual(["? coder  waits for an answer"]);
});

describe("the interactive view", () => {
  test("with more agents than rows it scrolls, folds, opens and cancels", async () => {
    const { runtime, actor } = setup({ concurrency: 100 });
    const top = await actor({ id: "top" });
    for (let i = 0; i < 30; i++) await top.spawn(() => {}).wait();
    for (let i = 0; i < 30; i++) await actor({ id: `live${i}` }, top);
    const { frame, press } = dashboard(runtime, { width: 40, height: 12 });
    expect([frame().split("\n").length, frame()]).toEqual([12, expect.stringContaining("of 32")]);
    expect(await press("end")).toMatch(/live29[\s\S]*› └ ✓ 30 more completed/);
    expect(await press("up", "return")).toContain("agent · live29");
    await press("c", "n", "up", "ccc", "escape", "up", "cy");
    expect(["live29", "live28", "live27"].map((id) => runtime.tree.status(id))).toEqual([
      "running",
      "running",
      "cancelled",
    ]);
    expect(await press("escape", "left", "left")).toContain("› ● top ▸ 60");
  });

  test("before a cancel it says what else that ends", async () => {
    const { runtime, actor } = setup();
    const top = await actor({ id: "top" });
    top.map([1, 2], (ctx) => ctx.sleep(1000)).catch(() => {});
    await expect.poll(() => runtime.tree.children("top").length).toBe(2);
    const { frame, press } = dashboard(runtime, { width: 200, height: 12 });
    await press("end", "c");
    await expect.poll(frame).toContain("the map's other agents are cancelled too");
  });

  test.each([
    [["y"], { behavior: "allow" }],
    [["a", "y"], { behavior: "allow", remember: "always" }],
    [["s", "r"], { behavior: "allow", remember: "session", rule: "Bash(ls *)" }],
    [["aaa"], undefined],
    [["a", "escape", "y"], { behavior: "allow" }],
    [["a", "tab", "tab", "y"], { behavior: "allow" }],
    [["t", "be brief", "return"], { behavior: "allow", message: "be brief" }],
    [["e", "backspace", "x", "return"], { behavior: "allow", updatedInput: { command: "lx" } }],
    [["e", "escape", "m", "yes no", "return"], { behavior: "deny", message: "yes no" }],
    [["x"], { behavior: "deny", cancel_agent: true }],
    [["N", "y"], { behavior: "deny" }],
    [["NN"], undefined],
    [["tab", "y"], undefined],
  ])("the keys %j answer an approval with %j", async (keys, answer) => {
    const { runtime, actor } = setup();
    (await actor()).permit({ tool: "Bash", input: { command: "ls" } });
    await dashboard(runtime).press(...keys);
    expect(runtime.inbox.list()[0].answer).toEqual(answer);
  });

  test("it says when no answer can reach the agent of the request on screen", async () => {
    const { runtime, actor, pending } = setup();
    (await actor()).permit({ tool: "Deploy", input: {} });
    const [{ id }] = await pending();
    const { view, frame } = dashboard(runtime);
    expect(frame()).not.toContain("No answer");
    const unreachable = new Map([[view.request.id, "Its process died."]]);
    expect(view.request.id).toBe(id);
    expect(view.frame(runtime, { width: 80, height: 24, unreachable }).join("\n")).toMatch(
      /request 1 of 1 ─+\nNo answer can reach its agent. Its process died.\nDeploy/,
    );
  });

  test("a question does not bar the way to the requests behind it", async () => {
    const { runtime } = setup();
    runtime.inbox.open({ kind: "question", questions: [{ id: "name", text: "Name?" }] });
    runtime.inbox.open({ kind: "approval", tool: "T", input: {} });
    await dashboard(runtime).press("right", "y", "b", "left", "a", "return");
    expect(runtime.inbox.list().map(({ answer }) => answer)).toEqual([
      { behavior: "allow", answers: { name: "ab" } },
      { behavior: "allow" },
    ]);
  });

  test("a key counts only for the request that is on screen, and a long input says that there is more", async () => {
    const { runtime } = setup();
    for (const input of [{ text: "line\n".repeat(99) }, {}])
      runtime.inbox.open({ kind: "approval", tool: "T", input });
    const { view, frame } = dashboard(runtime);
    expect(frame()).toMatch(/lines 1-\d+ of 104/);
    for (const _ of "yy") await (view.press({ sequence: "y" }) ?? tick());
    expect(runtime.inbox.list().map(({ status }) => status)).toEqual(["resolved", "pending"]);
  });
});

describe("I7: a key that was meant for one request lands on no other", () => {
  function twoPending(first = { kind: "approval", tool: "First", input: {} }) {
    const world = setup();
    const { inbox } = world.runtime;
    const { id } = inbox.open(first);
    inbox.open({ kind: "approval", tool: "Second", input: {} });
    const statuses = () => inbox.list().map(({ status }) => status);
    return { ...world, ...dashboard(world.runtime), inbox, id, statuses };
  }

  test("a doubled or held key answers once, and counts again after a pause", async () => {
    const { press, pressEvery, statuses } = twoPending();
    await press("y");
    await pressEvery(660, "y");
    expect(await pressEvery(30, "y".repeat(100))).toContain("Too soon");
    expect(statuses()).toEqual(["resolved", "pending"]);
    await press("y");
    expect(statuses()).toEqual(["resolved", "resolved"]);
  });

  test.each(["resolved", "expired"])(
    "a key that comes just after the request was %s does nothing",
    async (how) => {
      const { frame, pressEvery, statuses, inbox, id, clock } = twoPending({
        kind: "approval",
        tool: "First",
        timeoutMs: 5,
      });
      frame();
      await (how === "expired" ? clock.advance(5) : inbox.answer(id, { behavior: "deny" }, { by: "ann" }));
      expect(await pressEvery(300, "y")).toContain(
        how === "expired" ? "First: expired" : "First: denied by ann",
      );
      expect(statuses()).toEqual([how, "pending"]);
    },
  );

  test("the rest of a text whose request was settled meanwhile is no shortcut", async () => {
    const { view, press, statuses, inbox, id } = twoPending();
    await press("m", "tr");
    await inbox.answer(id, { behavior: "allow" });
    expect(await press("y staging")).toContain("while you typed");
    expect(view.takesText).toBe(true);
    await press("return");
    expect(statuses()).toEqual(["resolved", "pending"]);
    await press("n");
    expect(statuses()).toEqual(["resolved", "resolved"]);
  });

  test("a key for a notification does not allow the request that takes its place", async () => {
    const { runtime } = setup();
    const { frame, pressEvery } = dashboard(runtime);
    runtime.inbox.open({ kind: "notification", title: "Hello" });
    frame();
    const { id } = runtime.inbox.open({ kind: "approval", tool: "T" });
    await pressEvery(200, "y");
    expect(runtime.inbox.get(id).status).toBe("pending");
  });

  test("a key on the tree does not answer a request that has just arrived", async () => {
    const { runtime, actor } = setup();
    await actor();
    const { press, pressEvery } = dashboard(runtime);
    await press("c");
    const { id } = runtime.inbox.open({ kind: "approval", tool: "T" });
    await pressEvery(200, "y");
    expect([runtime.inbox.get(id).status, runtime.tree.counts().running]).toEqual(["pending", 1]);
  });

  test("a doubled Enter does not confirm the next question", async () => {
    const questions = ["a", "b"].map((id) => ({ id, text: id, options: [{ label: "yes" }] }));
    const { pressEvery, statuses } = twoPending({ kind: "question", questions });
    expect(await pressEvery(100, "return", "return")).toContain("(2/2)");
    expect(statuses()).toEqual(["pending", "pending"]);
  });

  test("deny all lists what it denies, and spares a request that came later", async () => {
    const { press, statuses, inbox } = twoPending();
    expect(await press("N")).toMatch(/Deny 2 requests\?\nFirst.*\nSecond/);
    inbox.open({ kind: "approval", tool: "Third" });
    await press("y");
    expect(statuses()).toEqual(["resolved", "resolved", "pending"]);
  });

  test("in a run of a schedule, S allows the call for that schedule", async () => {
    const { runtime, actor } = setup();
    asScheduled(runtime);
    (await actor()).tool("Bash", { command: "npm test" }, () => {});
    const { press } = dashboard(runtime);
    expect(await press("S")).toContain('Allow in every run of schedule "nightly"?');
    expect(await press("y")).toContain("remembered for this schedule");
  });

  test("always shows what it covers first, and afterwards what was saved and that the call ran", async () => {
    const { runtime, actor } = setup({ policy: { cwd: "/work" } });
    (await actor()).tool("Bash", { command: "npm test" }, () => {});
    const { press } = dashboard(runtime);
    expect(await press("a")).toContain("y  exactly Bash(npm test), in /work\nr  Bash(npm test *), in /work");
    expect(await press("r")).toMatch(
      /allowed by me\n {2}remembered always as rule_\w+: Bash\(npm test \*\), in \/work\n {2}It ran\./,
    );
  });
});

describe("secrets", () => {
  test("v reveals a request's secrets until it is left, and an edit keeps them", async () => {
    const { runtime, actor } = setup();
    const ran = (await actor()).tool("Bash", { command: "TOKEN=swordfish deploy" }, ({ command }) => command);
    await tick();
    const { frame, press } = dashboard(runtime);
    expect(frame()).toMatch(/Masked as •••: command\..*TOKEN=••• deploy.*v reveal/s);
    expect(await press("v")).toContain("TOKEN=swordfish deploy");
    expect(await press("tab", "tab")).not.toContain("swordfish");
    expect(await press("e", " -n", "return")).not.toContain("swordfish");
    expect(await ran).toBe("TOKEN=swordfish deploy -n");
  });

  test("Ctrl-R reveals those of a question", async () => {
    const { runtime, actor } = setup();
    const questions = [{ id: "done", text: "Open https://x.test/?token=swordfish. Done?" }];
    void (await actor()).request({ kind: "question", questions });
    await tick();
    const { view, frame } = dashboard(runtime);
    expect(frame()).toMatch(/token=•••.*ctrl-r reveal/s);
    view.press({ name: "r", ctrl: true }, 5000);
    await tick();
    expect(frame()).toContain("token=swordfish");
  });
});

describe("a request that needs several people", () => {
  async function team() {
    const world = setup({ policy: { approvals: [{ when: "Refund", inbox: "managers", count: 2 }] } });
    for (const [by, usd] of Object.entries({ me: 600, sam: 900 }))
      void (await world.actor({ by })).permit({ tool: "Refund", input: { usd } });
    const [, { id }] = await world.pending();
    return { ...world, ...dashboard(world.runtime), id };
  }

  test("the person's own comes first, and another says why no key answers it", async () => {
    const { frame, press, pending } = await team();
    expect(frame()).toMatch(/request 1 of 2.*usd: 900.*Needs 2 people of managers.*y allow/s);
    expect(await press("right", "y", "n")).toMatch(/usd: 600.*You started this run/s);
    expect(await press("left", "y")).toMatch(/Allowed so far by me.*You have allowed this/s);
    expect((await pending()).map(({ votes = [] }) => votes.length)).toEqual([0, 1]);
  });

  test("a key that was meant for the call before an edit does not allow the edit", async () => {
    const { runtime, frame, press, pressEvery, id } = await team();
    frame();
    await runtime.inbox.answer(id, { behavior: "allow", updatedInput: { usd: 9000 } }, { by: "bob" });
    expect(await pressEvery(10, "y")).toMatch(/usd: 9000.*Edited by bob/s);
    expect(runtime.inbox.get(id).status).toBe("pending");
    await press("y");
    expect(runtime.inbox.get(id).answer.updatedInput).toEqual({ usd: 9000 });
  });
});
