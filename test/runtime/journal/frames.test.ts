// Which piece of code a call belongs to, and when that code counts as running.
import { describe, expect, test, vi } from "vitest";
import {
  Frame,
  frameAfterEnd,
  frameOf,
  holdFor,
  isRepeat,
  outsideJournal,
} from "../../../src/runtime/journal/frame.ts";
import { observers } from "../../../src/runtime/journal/observer.ts";
import { tick } from "../../support/harness.ts";
import { bareAgent, done, replaying } from "./bare.ts";

/** The frame of a new step or tool that `around` calls. */
function inside(around, repeatable = true) {
  const call = around.journal.add({ kind: "step", name: "work", n: 8 });
  call.reach(around);
  return new Frame(around.journal, call, repeatable);
}

describe("a call through an agent's context is recorded", () => {
  test("with the child whose code makes it, but with the agent itself once that child has ended, or from a stranger", async () => {
    const parent = await replaying();
    const [child, stranger] = [await replaying([], { parent: parent.agent }), await replaying()];
    const whose = ({ body }) => (body.run(() => frameOf(parent.agent)) === body ? "theirs" : "its own");
    expect([whose(child), whose(stranger)]).toEqual(["theirs", "its own"]);
    child.agent.ended = true;
    expect(whose(child)).toBe("its own");
  });

  test("nowhere if a client makes it", async () => {
    const { agent } = await replaying();
    expect(outsideJournal(agent, () => frameOf(agent))).toBeUndefined();
  });
});

test("only the code of an agent that has ended finds its old frame", async () => {
  const [own, other] = [await replaying(), await replaying()];
  own.agent.ended = true;
  expect([own, other].map(({ body }) => body.run(() => frameAfterEnd(own.agent)) === body)).toEqual([
    true,
    false,
  ]);
});

test("a branch that outlives its agent repeats no recorded report, and makes a new one", async () => {
  const { agent, body } = await replaying();
  Object.assign(agent, { ended: true, journal: undefined });
  expect(body.run(() => isRepeat(agent, ["new"]))).toBe(false);
});

test("a body that its process has left reports nothing, unless the report has an id or comes from a step that still works", async () => {
  const { agent, body } = await replaying();
  const step = inside(body);
  Object.assign(agent, { journal: undefined, status: { leftByProcess: true } });
  const dropped = (frame, hasOwnId) => frame.run(() => isRepeat(agent, ["text"], hasOwnId));
  expect([dropped(body, false), dropped(body, true), dropped(step, false)]).toEqual([true, false, false]);
});

test("a replay check hears of a hold, if it wants to, and of none outside a frame", async () => {
  const [{ agent, body }, holding] = [await replaying(), vi.fn()];
  observers.set(agent.session, {});
  holdFor(agent, "A browser is open.");
  expect(isRepeat(agent, ["text"])).toBe(false);
  observers.set(agent.session, { holding });
  holdFor(agent, "A browser is open.");
  holdFor(bareAgent({ session: agent.session }), "A browser is open.");
  expect(holding.mock.calls).toEqual([[body]]);
});

test.each([
  [["mail", "sleep"], true],
  [["mail"], false],
  [["sleep", "step"], false],
])("with %j open at once, a loop over mail has had a call beside it: %s", async (kinds, beside) => {
  const { body } = await replaying();
  for (const change of [1, -1]) for (const kind of kinds) body.countOpen({ kind }, change);
  expect(body.ranBesideMail).toBe(beside);
});

describe("a tool that is not idempotent and waits in a call of its own", () => {
  test("still counts as running, so that a suspend waits for it, but as only waiting until that call ends", async () => {
    const { body, activity, clock } = await replaying();
    const tool = inside(body, false);
    activity.countRunningTool(1);
    tool.countOpen({ kind: "sleep" }, 1);
    expect([activity.idle, activity.onlyWaits]).toEqual([false, true]);
    tool.countOpen({ kind: "sleep" }, -1);
    expect([activity.onlyWaits, clock.timers]).toEqual([false, 0]);
    activity.countRunningTool(-1);
    expect(activity.onlyWaits).toBe(true);
  });
});

test("a step is saved once, with its first call, and that causes no commit", async () => {
  const { body, journal } = await replaying();
  const [step, save] = [inside(body), vi.spyOn(journal.storage, "save")];
  step.countCall();
  step.countCall();
  expect([save.mock.calls.map(([, , lazily]) => lazily), step.begun]).toEqual([[true], 2]);
});

describe("a replay from the last checkpoint comes again to", () => {
  const callIn = (frame, n) => {
    const call = frame.journal.add({ kind: "child" });
    call.note({ n });
    call.reach(frame);
    return call;
  };

  test.each([
    ["the first call of the round", { from: 5 }, 5, true],
    ["no call of a round that is over", { from: 5 }, 4, false],
    ["a call from before a marked loop", { from: 5, marks_loop: true }, 4, true],
  ])("%s", async (_, round, n, comes) =>
    expect(callIn((await replaying([], { round })).body, n).inReplay).toBe(comes),
  );

  test("a call inside a step only until the step has ended", async () => {
    const step = inside((await replaying()).body);
    const call = callIn(step, 9);
    expect(call.inReplay).toBe(true);
    step.end();
    expect(call.inReplay).toBe(false);
  });
});

test("a worker looks again at a child without a name when the step that spawned it ends", async () => {
  const [inline, named] = [{ inline: true }, {}];
  const { agent, body } = await replaying([], { children: [inline, named] });
  const waitsChanged = vi.fn();
  agent.session.persistence = { waitsChanged };
  const [idle, spawning] = [inside(body), inside(body)];
  spawning.countCall();
  idle.end();
  expect(waitsChanged).not.toHaveBeenCalled();
  spawning.end();
  expect(waitsChanged.mock.calls).toEqual([[inline]]);
});

describe("a body in an await of its own, on its way to a recorded call,", () => {
  test("holds back a suspend and overdue timers for five seconds", async () => {
    const { activity, clock } = await replaying([{}]);
    await clock.advance(4999);
    expect(activity.idle).toBe(false);
    await clock.advance(1);
    expect(activity.idle).toBe(true);
  });

  test.each([
    ["its agent is stopped", ({ agent }) => agent.stop()],
    ["its frame has ended", ({ body }) => body.end()],
    [
      "it has returned",
      ({ agent, journal }) => {
        agent.status.inBody = false;
        journal.bodyLeft();
      },
    ],
    [
      "its agent is no longer active",
      ({ agent, body }) => {
        agent.active = false;
        body.order.goOn();
      },
    ],
  ])("holds nothing back once %s", async (_, act) => {
    const world = await replaying([{}]);
    act(world);
    await tick();
    expect([world.activity.idle, world.clock.timers]).toEqual([true, 0]);
  });

  test.each([
    ["came after an await of the body's own", { late: 5 }, false],
    ["did not", {}, true],
    ["came after a result that is still to come", { late: 5, after: 7 }, true],
  ])(
    "beside an open call, holds them back only if the missing one was late: it %s",
    async (_, entry, idle) => {
      const { body, activity } = await replaying([entry]);
      body.countOpen({ kind: "sleep" }, 1);
      body.order.goOn();
      await tick();
      expect(activity.idle).toBe(idle);
    },
  );
});

describe("the results of a frame", () => {
  /** Asks for the turn at each place, and gives the list of those that have come. */
  function turns(body, ...places) {
    const handed = [];
    for (const place of places) void body.order.turn(place, true).then(() => handed.push(place));
    return handed;
  }

  test("that are recorded wait while a divergence is open, and a new one does not", async () => {
    const { body, journal } = await replaying([{ replaced: true, ...done(5) }]);
    const answers = [];
    const ask = () => journal.awaitSettlement(new Promise((resolve) => answers.push(resolve)));
    ask();
    const fresh = turns(body, 6);
    await tick();
    const recorded = turns(body, 5, journal.recordEnd);
    ask();
    answers[0]();
    await tick();
    expect([fresh, recorded, journal.settling]).toEqual([[6], [], expect.anything()]);
    answers[1]();
    await tick();
    expect(recorded).toHaveLength(2);
  });

  test("are told apart from the turns that only let a call start, and never move the frame back", async () => {
    const { body } = await replaying();
    for (const [place, hands] of [
      [5, true],
      [3, true],
      [9, false],
    ])
      await body.order.turn(place, hands);
    expect([body.order.handed, body.order.replaying]).toEqual([5, false]);
  });

  test("give up at once on a call that the code has dropped, but not on a late one behind it", async () => {
    const { body, clock } = await replaying([{}, { late: 0 }]);
    const handed = turns(body, 5);
    for (let i = 0; i < 3; i++) await tick();
    expect(handed).toEqual([]);
    await clock.advance(5000);
    await tick();
    expect(handed).toEqual([5]);
  });
});
