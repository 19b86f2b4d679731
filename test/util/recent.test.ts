import { expect, test } from "vitest";
import { Recent } from "../../src/util/recent.ts";

test("it forgets the oldest key, and a key that was deleted takes no room and comes back as the newest", () => {
  const forgotten = [];
  const recent = new Recent(3, (value) => forgotten.push(value));
  const set = (keys) => {
    for (const key of keys) recent.set(key, key);
  };
  set("abcbd");
  recent.delete("b");
  set("bef");
  expect([forgotten.join(""), [...recent.values()].join("")]).toEqual(["acd", "bef"]);
});
