import { expect, test } from "vitest";
import { LazyAbortController } from "../../src/util/lazy-abort.ts";

test.each(["before", "after"])("a signal that is first read %s the abort has the first reason", (when) => {
  const controller = new LazyAbortController();
  const early = when === "before" ? controller.signal : undefined;
  controller.abort("first");
  controller.abort("second");
  expect((early ?? controller.signal).reason).toBe("first");
});
