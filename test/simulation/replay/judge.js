// A replay is invisible: a program does the same held, let go at every wait, and deployed.
// Importing the other simulation loads what a client needs, which would otherwise take real time in the first run.
import "../simulate.js";
import { checkLog } from "sealbox/testing";
import { differenceOf, problemOf } from "./compare.js";
import { play } from "./play.js";
import { generate } from "./programs.js";
import { compile, shrink, sourceOf } from "./source.js";

/** Runs the source held and then in each of `modes`. Gives the first run that is wrong, as `{ mode, fault, run }`. */
export async function faultOf(source, seed, modes = ["let go", "deployed"]) {
  const program = { source, seed, makeAgents: compile(source) };
  let held;
  for (const [i, mode] of ["held", ...modes].entries()) {
    const run = await play(program, mode, seed * 8 + i);
    const fault = problemOf(run) ?? (held && differenceOf(held, run)) ?? checkLog(run.log)?.message;
    if (fault) return { mode, fault, run };
    held ??= run;
  }
  return undefined;
}

/**
 * Rejects if the seed's program fails. The message's first line says how, and the rest is the program, which is first
 * made as `small` as will still fail. The error has the failed run's `log`.
 */
export async function judgeReplay(seed, { small = true } = {}) {
  const program = generate(seed);
  const judge = () => faultOf(sourceOf(program), seed);
  let found = await judge();
  if (!found) return;
  if (small) {
    await shrink(program, async () => {
      const again = await judge();
      if (again?.mode === found.mode) found = again;
      return found === again;
    });
  }
  const error = new Error(`Seed ${seed}, ${found.mode}: ${found.fault}\n\n${sourceOf(program)}\n`);
  throw Object.defineProperty(error, "log", { value: found.run.log });
}
