import { describe, expect, test } from "vitest";
import { fold, opened, restored, settled, started } from "./fold.ts";

describe("the requests view", () => {
  test.each([
    [undefined, "wxyz"],
    [{ status: "pending" }, "wz"],
    [{ status: "resolved" }, "y"],
    [{ agentId: "b" }, "xz"],
  ])("lists %j oldest first, whatever the order of settling", (filter, ids) => {
    const { requests } = fold(
      ...[..."wxyz"].map((id, i) => opened(i % 2 ? "b" : "a", id, { seq: i + 1 })),
      settled("a", "y"),
      settled("b", "x", "expired"),
    );
    expect(requests.list(filter).map(({ id }) => id)).toEqual([...ids]);
  });

  test("a request is neither reopened nor settled again, and an unknown one is passed over", () => {
    const { requests, tree, send } = fold(
      started("a"),
      opened("a", "r"),
      opened("a", "r"),
      settled("a", "r"),
    );
    const before = requests.snapshot();
    for (const message of [opened("a", "r"), settled("a", "r", "expired"), settled("a", "other")])
      send(message);
    expect(requests.snapshot()).toBe(before);
    expect([requests.get("r").status, tree.status("a")]).toEqual(["resolved", "running"]);
  });

  test("after a restore an agent waits until its last blocking request is settled", () => {
    const notice = opened("a", "n", { kind: "notification" });
    const views = fold(
      started("a"),
      opened("a", "old"),
      settled("a", "old"),
      notice,
      opened("a", "x"),
      opened("a", "y"),
    );
    const { requests, tree, send } = restored(views);
    expect(requests.snapshot()).toEqual(views.requests.snapshot());
    send(settled("a", "x"));
    expect(tree.status("a")).toBe("waiting");
    send(settled("a", "y"));
    expect(tree.status("a")).toBe("running");
  });
});
