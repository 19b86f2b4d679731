// Programs of the replay simulation, one to a test, since the mutation runner leaves out a test that is slow.
import { test } from "vitest";
import { judgeReplay } from "../simulation/replay/judge.js";

test.each(Array.from({ length: 60 }, (_, i) => 501 + i))(
  "the program of seed %i does the same held, let go at every wait, and deployed",
  (seed) => judgeReplay(seed, { small: false }),
);
