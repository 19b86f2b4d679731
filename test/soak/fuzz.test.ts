import { test } from "vitest";
import { fuzz, targets } from "./fuzz.js";

test.each(Object.keys(targets))("broken %s are refused with a sealbox error, or do no harm", (name) =>
  fuzz(name, 200, 1),
);
