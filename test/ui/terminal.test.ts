import { stripVTControlCharacters } from "node:util";
import { localClient } from "sealbox";
import { renderCard, renderFanout, renderRequest, renderTree } from "sealbox/terminal";
import stringWidth from "string-width";
import { describe, expect, test } from "vitest";
import { Dashboard } from "../../src/ui/terminal/dashboard.ts";
import { setup, tick, tokens } from "../support/harness.ts";

const NAMES = ["up", "down", "left", "right", "return", "tab", "escape", "space", "end", "backspace"];

function dashboard(runtime, size = { width: 80, height: 24 }) {
  const view = new Dashboard({
    client: localClient(runtime),
    session: runtime.session,
    by: "me",
    answers: true,
    leave: "q quit",
    onChange() {},
  });
  const requests = { list: runtime.inbox.list, get: runtime.inbox.get };
  const frame = () => view.frame({ ...runtime, requests }, { ...size, now: 0 }).join("\n");
  const press = async (...keys) => {
    for (const key of keys.flatMap((each) =>
      NAMES.includes(each)
        ? [{ name: each, sequence: each === "space" ? " " : "" }]
        : [...each].map((sequence) => ({ name: sequence, sequence })),
    )) {
      frame();
      view.press(key);
      await tick();
    }
    return frame();
  };
  return { view, frame, press };
}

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
    await press("c", "n", "up", "cc");
    expect(["live29", "live28"].map((id) => runtime.tree.status(id))).toEqual(["running", "cancelled"]);
    expect(await press("escape", "left", "left")).toContain("› ● top ▸ 60");
  });

  test.each([
    [["y"], { behavior: "allow" }],
    [["a"], { behavior: "allow", remember: "always" }],
    [["e", "backspace", "x", "return"], { behavior: "allow", updatedInput: { command: "lx" } }],
    [["e", "escape", "m", "yes no", "return"], { behavior: "deny", message: "yes no" }],
    [["x"], { behavior: "deny", cancel_agent: true }],
    [["N"], { behavior: "deny" }],
    [["tab", "y"], undefined],
  ])("the keys %j answer an approval with %j", async (keys, answer) => {
    const { runtime, actor } = setup();
    (await actor()).permit({ tool: "Bash", input: { command: "ls" } });
    await dashboard(runtime).press(...keys);
    expect(runtime.inbox.list()[0].answer).toEqual(answer);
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
