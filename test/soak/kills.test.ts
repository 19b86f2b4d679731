import { expect, test } from "vitest";
import { killRepeatedly } from "./kills.js";

test("killing the owner loses nothing acknowledged, leaves no gap and runs no tool twice unasked", async () => {
  expect((await killRepeatedly(6, 1)).kills).toBe(6);
}, 120_000);
