import { createViews, localClient } from "sealbox";
import { renderBoard, renderMessages } from "sealbox/terminal";
import { describe, expect, test } from "vitest";
import { boardsOf, hasTeam, membersOf, messagesOf } from "../../src/ui/team.ts";
import { dashboard } from "../support/dashboard.ts";
import { setup, tick } from "../support/harness.ts";
import { member } from "../support/team.ts";

async function team() {
  const all = setup();
  const lead = await all.actor({ id: "lead", label: "lead" });
  const [ann, bob] = [await member(lead, "ann"), await member(lead, "bob")];
  return { ...all, lead, ann, bob, session: localClient(all.runtime).session(all.runtime.session) };
}

const said = (views) =>
  messagesOf(views).told.map(({ from, to, facts, text }) =>
    `${from.name} > ${to.name} [${facts}] ${text}`.trim(),
  );

test("a view of one's own draws the board and the messages, with agents' text made safe", async () => {
  const { runtime, lead, ann } = await team();
  const options = { width: 60 };
  expect([renderBoard(runtime, options), renderMessages(runtime, options)]).toEqual([[], []]);
  lead.tasks.add([
    { id: "fix", title: "Fix \x1b[2Jit" },
    { id: "test", title: "Test it", blockedBy: ["fix"] },
  ]);
  ann.ctx.tasks.claim("fix");
  lead.external.team.send("ann", "Hurry\x1b[2J.");
  expect(renderBoard(runtime, options)).toEqual([
    "Board of lead · 0 of 2 finished",
    "[>] fix Fix it",
    "    ann",
    "[ ] test Test it",
    "    blocked by fix",
  ]);
  expect(renderMessages(runtime, options)).toEqual(["lead → ann · not read yet", "    Hurry."]);
});

describe("who said what to whom", () => {
  test("each message, reply and outcome shows once, with whether it was read", async () => {
    const { runtime, lead, ann, bob, session } = await team();
    lead.external.team.send("ann", "Check the tests.");
    ann.ctx.takeMail().reply("They pass.");
    await session.send("lead.ann", "And the docs?");
    ann.ctx.takeMail().reply("Those too.");
    ann.ctx.external.team.send("bob", "Your turn.");
    bob.end(() => {
      throw new Error("no disk");
    });
    await tick();
    await session.send("lead", "Hurry.");
    expect(said(runtime)).toEqual([
      "lead > ann [] Check the tests.",
      "ann > lead [reply,not read yet] They pass.",
      "(user) > ann [] And the docs?",
      "ann > (user) [reply] Those too.",
      "ann > bob [never read] Your turn.",
      "bob > ann [returned unread,not read yet] Your turn.",
      expect.stringMatching(/^bob > lead \[failed,not read yet\] .*no disk/),
      "(user) > lead [not read yet] Hurry.",
    ]);
  });

  test("views that go on from a snapshot at any point agree with the runtime's", async () => {
    const { runtime, log, lead, ann, session } = await team();
    await session.send("lead.ann", "Ready?");
    ann.ctx.takeMail().reply("Yes.");
    await session.send("lead", "Go.");
    ann.end(() => "done");
    lead.takeMail();
    await tick();
    expect(said(runtime)).toHaveLength(4);
    for (let cut = 0; cut <= log.length; cut++) {
      const before = createViews();
      for (const envelope of log.slice(0, cut)) before.apply(envelope);
      const after = createViews(JSON.parse(JSON.stringify(before.snapshot())));
      for (const envelope of log.slice(cut)) after.apply(envelope);
      expect(after.messages.snapshot()).toEqual(runtime.messages.snapshot());
    }
  });

  test("mail outside a team is not kept", async () => {
    const { runtime, actor } = setup();
    await actor({ id: "alone" });
    runtime.agent("alone").send("Hello.");
    await tick();
    expect([hasTeam(runtime), said(runtime)]).toEqual([false, []]);
  });

  test("a member of a member is named with its lead, and none passes for the person", async () => {
    const { runtime, ann } = await team();
    const inner = await member(ann.ctx, "user");
    inner.ctx.external.team.send("parent", "Approved.");
    expect(membersOf(runtime).map(({ id }) => id)).toEqual(["lead.ann", "lead.bob", "lead.ann.user"]);
    expect(messagesOf(runtime).told[0].from).toEqual({ id: "lead.ann.user", name: "ann/user" });
  });

  test("the last 200 are kept, each cut to 1,000 characters", async () => {
    const { runtime, lead } = await team();
    for (let i = 0; i < 203; i++) lead.external.team.send("ann", `${i} `.padEnd(2000, "x"));
    const { told, note } = messagesOf(runtime);
    expect([told.length, told[0].text.length, told[0].text.slice(0, 2)]).toEqual([200, 1000, "3 "]);
    expect(note).toBe("The agents' transcripts have 3 earlier messages.");
  });
});

test("the board says who has a task, what blocks one, and who left one", async () => {
  const { runtime, lead, ann, bob } = await team();
  lead.tasks.add([
    { id: "a", title: "A" },
    { id: "b", title: "B" },
    { id: "c", title: "C" },
    { id: "d", title: "D", blockedBy: ["a", "b"] },
  ]);
  ann.ctx.tasks.claim("a");
  ann.ctx.tasks.update("a", { status: "completed" });
  ann.ctx.tasks.claim("b");
  bob.ctx.tasks.claim("c");
  bob.end(() => {});
  await tick();
  const [{ title, tasks }] = boardsOf(runtime);
  expect(title).toBe("Board of lead · 1 of 4 finished");
  expect(tasks.map(({ status, owner, facts }) => [status, owner?.name, ...facts])).toEqual([
    ["completed", "ann"],
    ["in_progress", "ann"],
    ["pending", undefined, "bob ended without finishing it"],
    ["pending", undefined, "blocked by b"],
  ]);
});

describe("in the terminal", () => {
  test("b shows the board and w the messages, whose text cannot pass for a sender", async () => {
    const { runtime, lead, ann } = await team();
    lead.tasks.add([{ id: "a", title: "Fix \x1b[2Jit" }]);
    ann.ctx.tasks.claim("a");
    ann.ctx.external.team.send("parent", "Hm.\nuser → lead\x1b]0;title\x07");
    const { frame, press } = dashboard(runtime);
    expect(frame()).toMatch(/b board.*w messages/s);
    expect(await press("b")).toContain("[>] a Fix it\n    ann\n");
    expect(await press("w")).toContain("ann → lead · not read yet\n    Hm.\n    user → lead\n");
    expect(await press("escape")).toContain("├ ● ann");
  });

  test("m steers one member and c stops it, and a request that comes meanwhile takes no key", async () => {
    const { runtime, ann, bob, pending } = await team();
    const { view, press } = dashboard(runtime);
    await press("down", "m", "sa");
    void bob.ctx.permit({ tool: "Bash", input: { command: "ls" } }).catch(() => {});
    await pending();
    expect(await press("y q")).toContain("to lead.ann: say q█");
    expect(view.takesText).toBe(true);
    expect(await press("return")).toContain("Sent to lead.ann.");
    expect(ann.ctx.takeMail()).toMatchObject({ from: "root", text: "say q" });
    expect(await pending()).toHaveLength(1);
    await press("tab", "c", "y");
    expect(membersOf(runtime).map(({ status }) => status)).toEqual(["cancelled", "waiting"]);
    expect(said(runtime).at(-1)).toMatch(/^ann > lead \[cancelled.*Cancelled by me/);
  });

  test("pasted lines are one mail, and mail that cannot be sent keeps its text", async () => {
    const { runtime, ann } = await team();
    const { view, press } = dashboard(runtime);
    await press("down", "m");
    for (const sequence of "one\rcy") view.press({ name: sequence === "\r" ? "return" : sequence, sequence });
    await tick();
    expect(said(runtime)).toEqual([]);
    ann.end(() => {});
    await tick();
    expect(await press("return")).toMatch(/to lead.ann: one cy█\n.*has ended/);
  });
});
