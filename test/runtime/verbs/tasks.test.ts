import { createViews } from "sealbox";
import { checkLog } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { setup, tick, untilStopped } from "../../support/harness.ts";
import { completed, HELD_AND_LET_GO, HOUR, range, site } from "../journal/site.ts";

const brief = (tasks) => tasks.map(({ id, status, owner }) => [id, status, owner].join(" ").trim());
const titled = (...titles) => titles.map((title) => ({ title }));
const codeOf = (call) => {
  try {
    call();
  } catch (error) {
    return `${error.code}: ${error.message}`;
  }
};
const run = (body) => setup().runtime.spawn(body, { id: "lead" }).result();

describe("the board", () => {
  test("gives a task to one of those who claim it, and is shared by one tree alone", async () => {
    const { runtime } = setup();
    const member = async (ctx) => {
      const task = ctx.tasks.claim("1");
      await tick();
      return task?.owner === ctx.id;
    };
    const lead = (ctx) => {
      ctx.tasks.add(titled("write"));
      return ctx.map(range(3), (child) => child.spawn(member).result());
    };
    expect((await runtime.spawn(lead).result()).filter(Boolean)).toHaveLength(1);
    expect(await runtime.spawn((ctx) => ctx.tasks.list()).result()).toEqual([]);
  });

  test("keeps a blocked task from everyone until its blockers are finished", () =>
    run(({ tasks }) => {
      tasks.add([
        { id: "ship", title: "Ship", blockedBy: ["a", "b"] },
        { id: "a", title: "A" },
        { id: "b", title: "B" },
      ]);
      expect(tasks.list().map(({ blocked }) => blocked)).toEqual([true, false, false]);
      expect(tasks.claim("ship")).toBeUndefined();
      expect(codeOf(() => tasks.update("ship", { status: "in_progress" }))).toMatch(/blocked by a, b/);
      expect(codeOf(() => tasks.update("ship", { status: "completed" }))).toMatch(/blocked by a, b/);
      expect(tasks.update(tasks.claim().id, { status: "completed", result: "ok" })).toMatchObject({
        id: "a",
        result: "ok",
      });
      expect(tasks.claim("ship")).toBeUndefined();
      tasks.update("b", { status: "cancelled" });
      expect(tasks.claim()).toMatchObject({ id: "ship", owner: "lead", blocked: false });
      expect(tasks.claim()).toBeUndefined();
    }));

  test("refuses a cycle, an unknown blocker and an id in use, and then adds nothing", () =>
    run(({ tasks }) => {
      tasks.add([{ title: "A" }, { title: "B", blockedBy: ["1"] }]);
      expect([
        codeOf(() => tasks.update("1", { blockedBy: ["2"] })),
        codeOf(() => tasks.add([{ title: "C" }, { id: "x", title: "X", blockedBy: ["x"] }])),
        codeOf(() => tasks.add([{ title: "C", blockedBy: ["9"] }])),
        codeOf(() => tasks.add([{ id: "2", title: "C" }])),
        codeOf(() => tasks.claim("9")),
        codeOf(() => tasks.add(titled(...range(999).map(String)))),
      ]).toEqual(
        [
          /^invalid.*1 waits for 2 waits for 1/,
          /^invalid.*x waits for x/,
          /^not_found.*"9"/,
          /^duplicate_id/,
          /^not_found/,
          /^too_large/,
        ].map((pattern) => expect.stringMatching(pattern)),
      );
      expect(brief(tasks.list())).toEqual(["1 pending", "2 pending"]);
      expect(tasks.add([{ title: "C" }, { id: "3", title: "D" }]).map(({ id }) => id)).toEqual(["4", "3"]);
    }));

  test("lets only the owner and those above it change a claimed task, which goes back when its owner ends", () =>
    run(async (ctx) => {
      ctx.tasks.add(titled("A", "B"));
      const owner = ctx.spawn((own) => [own.tasks.claim(), own.tasks.claim()] && untilStopped(own), {
        id: "owner",
      });
      await tick();
      const other = ctx.spawn(({ tasks }) => codeOf(() => tasks.update("1", { status: "completed" })));
      expect(await other.result()).toMatch(/^forbidden.*"owner"/);
      ctx.tasks.update("2", { status: "completed" });
      owner.cancel();
      await owner.wait();
      expect(brief(ctx.tasks.list())).toEqual(["1 pending", "2 completed owner"]);
    }));

  test("keeps the latest 1,000 finished tasks, and never gives a number twice", () =>
    run(({ tasks }) => {
      for (const _ of range(1005)) tasks.update(tasks.add(titled("t"))[0].id, { status: "completed" });
      const ids = tasks.list().map(({ id }) => id);
      expect([ids.length, ids[0], ids.at(-1)]).toEqual([1000, "6", "1005"]);
    }));

  test("is the same in the runtime, in a fold of the log, and from a snapshot at any point", async () => {
    const { runtime, log } = setup();
    const lead = async (ctx) => {
      ctx.tasks.add([{ title: "A" }, { title: "B", blockedBy: ["1"] }]);
      await ctx.spawn(({ tasks }) => tasks.claim()).wait();
      await ctx
        .spawn(({ tasks }) => tasks.update(tasks.claim().id, { status: "completed" }), { id: "m" })
        .wait();
      ctx.tasks.claim();
    };
    await runtime.spawn(lead).wait();
    await tick();
    expect(brief(runtime.board.tasks("m"))).toEqual(["1 completed m", "2 pending"]);
    for (const cut of range(log.length + 1)) {
      const first = createViews();
      log.slice(0, cut).forEach(first.apply);
      const views = createViews(JSON.parse(JSON.stringify(first.snapshot())));
      log.slice(cut).forEach(views.apply);
      expect(views.board.snapshot()).toEqual(runtime.board.snapshot());
    }
  });

  test("is held to its rules by checkLog", () => {
    const start = (id) => [
      { kind: "child_spawned", parent_id: "root", child_id: id },
      { kind: "started", agent_id: id, agent_type: "t" },
    ];
    const task = (agent_id, id, more) => ({
      ...{ kind: "task_changed", agent_id, board: "a" },
      task: { id, title: "t", status: "pending", blocked_by: [], ...more },
    });
    const claim = (agent, id, more) => task(agent, id, { status: "in_progress", owner: agent, ...more });
    const check = (...messages) =>
      checkLog(
        [...start("a"), ...start("b"), task("a", "1"), ...messages].map((message, i) => ({
          seq: i + 1,
          at: 0,
          message,
        })),
      );
    const blocked = { blocked_by: ["1"] };
    expect(check(claim("a", "1"), { kind: "cancelled", agent_id: "a" }, claim("b", "1"))).toBeUndefined();
    expect(check(claim("a", "1"), claim("b", "1"))).toMatchObject({ rule: "B1", seq: 7 });
    expect(check(task("a", "2", blocked), claim("b", "2", blocked)).message).toMatch(/blocked/);
    expect(check(task("a", "2", blocked), task("a", "1", { blocked_by: ["2"] })).message).toMatch(/cycle/);
    expect(check(task("a", "1", { status: "in_progress" })).message).toMatch(/no owner/);
  });
});

describe.each(HELD_AND_LET_GO)("the board of a session that is %s", (_, options) => {
  const member = async (ctx) => {
    const done = [];
    for (let task = ctx.tasks.claim(); task; task = ctx.tasks.claim()) {
      await ctx.sleep(HOUR);
      done.push(ctx.tasks.update(task.id, { status: "completed" }).title);
    }
    return done;
  };

  test("has each task added once and done once, across deploys", async () => {
    const { start, pass, deploy, outcome, messages } = site();
    const main = (ctx) => ctx.tasks.add(titled("a", "b", "c", "d")) && ctx.map([1, 2], "member");
    await start({ main, member }, options);
    for (const _ of range(2)) {
      await deploy({ main, member }, options);
      await pass(HOUR);
    }
    expect((await outcome()).value.flat().sort()).toEqual(["a", "b", "c", "d"]);
    expect(await messages("task_changed")).toHaveLength(12);
  });

  test("takes back the task of an agent that is cancelled while no worker runs", async () => {
    const { start, stop, settled, session } = site();
    const main = (ctx) => ctx.tasks.add(titled("a")) && ctx.spawn("member", { id: "m" }).wait();
    await start({ main, member }, options);
    await stop();
    const tasks = async () => brief(createViews(await session.snapshot()).board.tasks("a"));
    expect(await tasks()).toEqual(["1 in_progress m"]);
    await settled(session.cancel("m"));
    expect(await tasks()).toEqual(["1 pending"]);
  });

  test("gives the retry of a failed agent its board and its task again", async () => {
    const { start, settled, session, pass, outcome } = site();
    let tries = 0;
    const main = async (ctx) => {
      ctx.tasks.add(titled("a"));
      ctx.tasks.claim();
      await ctx.step("work", () => (++tries === 1 ? Promise.reject(new Error("down")) : 1));
      return brief(ctx.tasks.list());
    };
    await start({ main }, options);
    const id = await settled(session.retry("a"));
    await pass();
    expect(await outcome(id)).toEqual(completed([`1 in_progress ${id}`]));
  });
});

test("ctx tells an agent its session, scope and tags", async () => {
  const { start, outcome } = site();
  const tell = ({ session, scope, tags }) => ({ session, scope, tags });
  await start({ main: (ctx) => ctx.spawn(tell, { tags: { b: "2" } }).result() }, {}, { tags: { a: "1" } });
  expect(await outcome()).toEqual(completed({ session: "s", scope: "default", tags: { a: "1", b: "2" } }));
  expect(await run(tell)).toEqual({ session: "default", scope: "default", tags: {} });
});

test("a runtime's requests view has what its inbox has", async () => {
  const { runtime } = setup();
  await runtime.spawn((ctx) => ctx.notify("Look")).wait();
  expect(runtime.requests.snapshot().pending).toEqual([expect.objectContaining({ title: "Look" })]);
});
