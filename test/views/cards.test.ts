import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fold, from, opened, restored, settled, spawned, started, used } from "./fold.ts";

const none = { pending: 0, running: 0, waiting: 0, interrupted: 0, completed: 0, failed: 0, cancelled: 0 };

describe("a card", () => {
  test("starts as a pending, attached agent that goes by its id", () => {
    const card = fold(spawned("a")).tree.get("a");
    expect(card).toMatchObject({
      type: "agent",
      label: "a",
      status: "pending",
      detached: false,
      summary: "",
    });
    expect(card.timeline).toEqual([[1, "pending"]]);
  });

  test("shows what it was spawned with before it starts, and a second announcement changes nothing", () => {
    const given = { label: "Scout", detached: true, budget: { usd: 1 } };
    const { tree } = fold(spawned("a", "root", { agent_type: "scout", ...given }), spawned("a"));
    expect(tree.get("a")).toMatchObject({ type: "scout", ...given });
    expect(tree.counts()).toEqual({ ...none, pending: 1 });
  });

  test("is made by a start that was never announced, but by nothing else, and never for the host", () => {
    const { tree } = fold(started("a"), from("b", "progress", { status: "x" }), started("root"));
    expect(tree.snapshot().agents).toMatchObject([{ id: "a", parent_id: "root", status: "running" }]);
  });

  test("keeps its first start when it resumes, and drops the reason why it was parked", () => {
    const { tree, send } = fold(spawned("a"), started("a"), from("a", "interrupted", { reason: "lunch" }));
    expect(tree.get("a").summary).toBe("lunch");
    send(started("a"));
    send(started("a"));
    expect(tree.get("a")).toMatchObject({ started_at: 2, summary: "" });
    expect(tree.get("a").timeline).toEqual([
      [1, "pending"],
      [2, "running"],
      [3, "interrupted"],
      [4, "running"],
    ]);
  });

  test("keeps its latest 64 changes of status", () => {
    const { tree, send } = fold(spawned("a"));
    for (let i = 0; i < 50; i++) {
      send(started("a"));
      send(from("a", "interrupted", { reason: "" }));
    }
    const { timeline } = tree.get("a");
    expect([timeline.length, timeline[0], timeline.at(-1)]).toEqual([
      64,
      [38, "running"],
      [101, "interrupted"],
    ]);
  });

  test("lists a failed tool call among its last three actions, and not one that succeeded", () => {
    const done = (tool_name, ok) => from("a", "tool_call_completed", { tool_name, step: 1, ok });
    const { tree, send } = fold(
      spawned("a"),
      ...[..."wxyz"].map((status) => from("a", "progress", { status })),
    );
    send(done("Read", true));
    expect(tree.get("a").recent_actions).toEqual(["x", "y", "z"]);
    send(done("Bash", false));
    expect(tree.get("a").recent_actions).toEqual(["y", "z", "Bash failed"]);
  });

  test("has no summary when it is cancelled without a reason", () => {
    const { tree } = fold(spawned("a"), from("a", "cancelled"));
    expect(tree.get("a")).toMatchObject({ status: "cancelled", summary: "", ended_at: 2 });
  });

  test("is waiting when it resumes with a request still open", () => {
    const { tree, send } = fold(started("a"), opened("a", "r"));
    expect(tree.get("a")).toMatchObject({ status: "waiting", summary: "" });
    send(from("a", "interrupted", { reason: "deploy" }));
    send(started("a"));
    expect(tree.status("a")).toBe("waiting");
  });

  test.each(["interrupted", "cancelled"])("stays %s when its request is settled", (kind) => {
    const { tree } = fold(
      started("a"),
      opened("a", "r"),
      from("a", kind, { reason: "why" }),
      settled("a", "r"),
    );
    expect(tree.get("a")).toMatchObject({ status: kind, summary: "why" });
  });
});

describe("the tree", () => {
  test("gives children, statuses and counts, and nothing for an unknown id", () => {
    const { tree } = fold(spawned("a"), spawned("b"), spawned("c", "a"), started("a"));
    expect([tree.children(), tree.children("a"), tree.children("c")]).toEqual([["a", "b"], ["c"], []]);
    expect([tree.status("a"), tree.status("c")]).toEqual(["running", "pending"]);
    expect(tree.counts()).toEqual({ ...none, running: 1, pending: 2 });
    expect(tree.get("a").counts).toEqual({ ...none, pending: 1 });
    expect([tree.get("x"), tree.status("x"), tree.children("x")]).toEqual([undefined, undefined, []]);
  });

  test("is not redrawn for a message that no card shows", () => {
    const { tree, send } = fold(started("a"));
    const before = tree.snapshot();
    send(from("a", "custom", { name: "delta" }));
    expect(tree.snapshot()).toBe(before);
  });

  test("takes an envelope that comes twice only once", () => {
    const { tree, apply } = fold(started("a"));
    const [x, y] = [..."xy"].map((status, i) => ({
      seq: 2 + i,
      at: 0,
      message: from("a", "progress", { status }),
    }));
    for (const envelope of [x, x, y, x]) apply(envelope);
    expect(tree.get("a").recent_actions).toEqual(["x", "y"]);
  });
});

describe("past 10,000 finished agents", () => {
  const finish = ({ send }, count, prefix = "") => {
    for (let i = 0; i < count; i++) {
      send(spawned(`${prefix}${i}`));
      send(from(`${prefix}${i}`, "cancelled"));
    }
  };

  test("the oldest card and its row of spend go, while the totals and counts stay", () => {
    const views = fold(started("lead"), spawned("old", "lead"), used("old", "r"), from("old", "cancelled"));
    const { tree, meter, send } = views;
    finish(views, 9999);
    expect([tree.status("old"), Object.keys(meter.snapshot().own)]).toEqual(["cancelled", ["old"]]);
    const listener = vi.fn();
    meter.subscribe(listener);
    finish(views, 2, "late");
    expect(tree.get("old")).toBeUndefined();
    expect(tree.get("lead")).toMatchObject({ children: [], counts: { cancelled: 1 } });
    expect([tree.counts().cancelled, listener.mock.calls.length]).toEqual([10_002, 1]);
    expect([meter.snapshot().own, Object.keys(meter.snapshot().subtree)]).toEqual([{}, ["lead"]]);
    expect([meter.total().input_tokens, meter.subtree("lead").input_tokens]).toEqual([10, 10]);
    send(used("old", "r", { input_tokens: 25 }));
    expect([meter.total().input_tokens, meter.snapshot().own]).toEqual([25, {}]);
  });

  test("restored views drop cards in the order they ended, a parent not before its child", () => {
    const views = restored(
      fold(
        ...["live", "last", "parent", "first"].map((id) => spawned(id)),
        spawned("child", "parent"),
        ...["first", "parent", "child", "last"].map((id) => from(id, "cancelled")),
      ),
    );
    const kept = () => ["live", "first", "parent", "child", "last"].filter((id) => views.tree.status(id));
    finish(views, 9998);
    expect(kept()).toEqual(["live", "parent", "child", "last"]);
    finish(views, 1, "late");
    expect(kept()).toEqual(["live", "last"]);
  });
});

describe("listeners", () => {
  test.each([
    ["a spawn", spawned("b"), ["tree"]],
    ["usage", used("a", "r"), ["meter"]],
    ["a notification", opened("a", "n", { kind: "notification" }), ["requests"]],
    ["an answer", settled("a", "r"), ["tree", "requests"]],
    ["a custom event", from("a", "custom", { name: "delta" }), []],
  ])("%s is told only to the views that it changes", (_, message, expected) => {
    const views = restored(fold(started("a"), opened("a", "r")));
    views.send(from("a", "checkpointed"));
    const told = [];
    for (const name of ["tree", "meter", "requests"]) views[name].subscribe(() => told.push(name));
    views.send(message);
    expect(told).toEqual(expected);
  });

  test("one that unsubscribes leaves the others subscribed", () => {
    const { tree, send } = fold();
    const listener = vi.fn();
    tree.subscribe(listener);
    tree.subscribe(listener)();
    send(spawned("a"));
    expect(listener).toHaveBeenCalledTimes(1);
  });

  test("one that throws is logged, and the next is still told", () => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    const { tree, send } = fold();
    const [error, next] = [new Error("render failed"), vi.fn()];
    tree.subscribe(() => {
      throw error;
    });
    tree.subscribe(next);
    send(spawned("a"));
    expect(logged.mock.calls.flat()).toContain(error);
    expect(next).toHaveBeenCalledTimes(1);
  });
});

test("a log in which the host is spawned gives it no card", () => {
  expect(fold(spawned("root")).tree.snapshot().agents).toEqual([]);
});
