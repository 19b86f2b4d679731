// npm run soak [-- PART COUNT FIRST_SEED]: the parts below, each spread over the cores.

import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { playApprovals } from "../simulation/approvals.js";
import { judgeReplay } from "../simulation/replay/judge.js";
import { playSchedules } from "../simulation/schedules.js";
import { simulate } from "../simulation/simulate.js";
import { judgeTeam } from "../simulation/teams/judge.js";
import { simulatedRuns } from "../simulation/world.js";
import { loadAiSdk } from "../support/load-ai-sdk.js";
import { fuzz, targets } from "./fuzz.js";
import { killOwners } from "./kills.js";
import { killWorkers } from "./worker-kills.js";

const simulating = (part, play) => async (count, first) => {
  for (let seed = first; seed < first + count; seed++) {
    await simulate(seed, undefined, play).catch(({ message, cause, trace, log }) => {
      process.exitCode = 1;
      if (count === 1)
        console.error(trace.join("\n"), log.map((each) => `\n${JSON.stringify(each)}`).join(""), "\n", cause);
      console.error(`${message.split("\n")[0]}. See it with: npm run soak -- ${part} 1 ${seed}`);
    });
  }
};

/** Only the first failure is shrunk and shown whole. */
async function replayAll(count, first) {
  let failures = 0;
  for (let seed = first; seed < first + count; seed++) {
    await judgeReplay(seed, { small: failures === 0 }).catch(({ message, log = [] }) => {
      process.exitCode = 1;
      if (count === 1) console.error(log.map((each) => JSON.stringify(each)).join("\n"), "\n");
      console.error(failures++ === 0 ? message : message.split("\n")[0]);
    });
  }
  if (failures > 0 && count > 1)
    console.error(`${failures} of ${count} seeds failed. See one with: npm run soak -- replay 1 SEED`);
}

async function teamsAll(count, first) {
  const sdk = await loadAiSdk();
  globalThis.AI_SDK_LOG_WARNINGS = false;
  for (let seed = first; seed < first + count; seed++) {
    await judgeTeam(sdk, seed).catch(({ message, log = [] }) => {
      process.exitCode = 1;
      if (count === 1) console.error(log.map((each) => JSON.stringify(each)).join("\n"), "\n");
      console.error(`${message}\nSee it with: npm run soak -- teams 1 ${seed}`);
    });
  }
}

async function fuzzAll(count, seed) {
  for (const name of Object.keys(targets)) await fuzz(name, count, seed);
}

async function killAll(count, seed) {
  const owners = Math.floor(count / 3);
  await killOwners(owners, seed);
  await killWorkers(count - owners, seed);
}

const PARTS = {
  simulation: [100_000, "seeds", simulating("simulation")],
  approvals: [20_000, "seeds of people who race to answer", simulating("approvals", playApprovals)],
  schedules: [5000, "seeds of days with schedules and events", simulating("schedules", playSchedules)],
  replay: [100_000, "programs, each held, let go and deployed", replayAll],
  teams: [40, "teams three deep, with a crash and a deploy at each commit", teamsAll],
  fuzz: [100_000, `inputs each for ${Object.keys(targets).join(", ")}`, fuzzAll],
  kills: [2000, "kills of an owner or a worker on SQLite", killAll],
};

/** A run leaves much garbage and keeps little, and every core has a process of its own. */
const V8_FLAGS = ["--min-semi-space-size=64", "--max-semi-space-size=64", "--single-threaded-gc"];

/** Runs some seeds of a part in a new process. */
async function runShare(name, count, first) {
  const child = fork(import.meta.filename, [name, count, first], {
    execArgv: [...process.execArgv, ...V8_FLAGS],
  });
  let runs = 0;
  child.on("message", (made) => (runs = made));
  const [code] = await once(child, "close");
  return { passed: code === 0, runs };
}

const [only, count, first = 1] = process.argv.slice(2);
if (process.send) {
  // No simulation looks at a stack, and a seed that is run alone shows them.
  if (Number(count) > 1 && only !== "fuzz" && only !== "kills") Error.stackTraceLimit = 0;
  await PARTS[only][2](Number(count), Number(first));
  process.send(simulatedRuns());
} else if (only !== undefined && !Object.hasOwn(PARTS, only)) {
  console.error(`Choose from ${Object.keys(PARTS).join(", ")}.`);
  process.exitCode = 2;
} else {
  for (const name of only ? [only] : Object.keys(PARTS)) {
    const [total, started] = [Number(count ?? PARTS[name][0]), Date.now()];
    const share = Math.ceil(total / availableParallelism());
    const running = [];
    for (let done = 0; done < total; done += share)
      running.push(runShare(name, Math.min(share, total - done), Number(first) + done));
    const shares = await Promise.all(running);
    const passed = shares.every((each) => each.passed);
    const runs = shares.reduce((sum, each) => sum + each.runs, 0);
    const made = runs > 0 ? ` (${runs} simulated runs)` : "";
    const seconds = Math.round((Date.now() - started) / 1000);
    console.log(
      `${passed ? "passed" : "FAILED"} ${name}: ${total} ${PARTS[name][1]}${made}, in ${seconds} s`,
    );
    if (!passed) process.exitCode = 1;
  }
}
