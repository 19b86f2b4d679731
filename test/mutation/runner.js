// A Stryker test runner that loads the tests once and switches mutants in place.
// Stryker's own runner starts Vitest anew for each mutant, which takes hours for thousands of them.
import { readdirSync } from "node:fs";
import { register } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";

const FOLDERS = ["mailbox", "views", "inbox", "runtime", "store", "client"];
/** Slower tests are left out, which can only lower the score. */
const SLOWEST_MS = 400;
const stryker = {};
globalThis.__stryker__ = stryker;

class Runner {
  #tests = new Map();
  #cleanups;
  #onStray;
  /** For each source file, the tests that killed its latest mutants. They go first. */
  #killers = new Map();

  capabilities() {
    return { reloadEnvironment: false };
  }

  async init() {
    const here = pathToFileURL(path.resolve("test/mutation/runner.js"));
    register("./hooks.js", here);
    const { collected, cleanups } = await import(new URL("collect.js", here));
    this.#cleanups = cleanups;
    for (const event of ["unhandledRejection", "uncaughtException"])
      process.removeAllListeners(event).on(event, (error) => this.#onStray?.(error));
    for (const file of readdirSync("test", { recursive: true })) {
      if (!FOLDERS.includes(path.dirname(file)) || !file.endsWith(".test.ts")) continue;
      await import(new URL(`../${file}`, here));
      for (const test of collected.splice(0))
        this.#tests.set(`${file} ${test.name}`, { ...test, fileName: path.resolve("test", file) });
    }
  }

  async dryRun() {
    const tests = [];
    for (const [id, { fileName }] of this.#tests) {
      stryker.currentTestId = id;
      const started = process.cpuUsage();
      const failureMessage = await this.#failureOf(id);
      const { user, system } = process.cpuUsage(started);
      const timeSpentMs = (user + system) / 1000;
      if (timeSpentMs > SLOWEST_MS && !failureMessage) delete stryker.mutantCoverage.perTest[id];
      else
        tests.push({ id, name: id, fileName, timeSpentMs, failureMessage, status: failureMessage ? 1 : 0 });
    }
    return { status: "complete", tests, mutantCoverage: stryker.mutantCoverage };
  }

  async mutantRun({ activeMutant, testFilter, hitLimit }) {
    const killers = this.#killers.get(activeMutant.fileName) ?? [];
    const ids = new Set([...killers.filter((id) => testFilter.includes(id)), ...testFilter]);
    for (const id of ids) {
      Object.assign(stryker, { activeMutant: activeMutant.id, hitLimit, hitCount: 0 });
      const failureMessage = await this.#failureOf(id);
      Object.assign(stryker, { activeMutant: undefined, hitCount: undefined });
      if (!failureMessage) continue;
      // Throwing has Stryker try again in a new process.
      if (await this.#failureOf(id)) throw new Error(`"${id}" also fails without the mutant.`);
      this.#killers.set(activeMutant.fileName, [...new Set([id, ...killers])]);
      return { status: "killed", killedBy: [id], failureMessage, nrOfTests: ids.size };
    }
    return { status: "survived", nrOfTests: ids.size };
  }

  /** A test hangs once the process has been idle for long enough, which a busy machine cannot fake. */
  async #failureOf(id) {
    const patience = /^(store|client)/.test(id) ? 1200 : 300;
    const idle = () => performance.eventLoopUtilization().idle;
    const since = idle();
    const stray = new Promise((_, reject) => (this.#onStray = reject));
    const watch = setInterval(() => idle() - since > patience && this.#onStray(new Error("It hangs.")), 100);
    const run = async () => {
      try {
        await this.#tests.get(id).body();
      } finally {
        for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
      }
      await new Promise(setImmediate);
    };
    try {
      await Promise.race([run(), stray]);
    } catch (error) {
      return String(error?.message ?? error).slice(0, 200) || "It failed.";
    } finally {
      clearInterval(watch);
      this.#cleanups.length = 0;
    }
  }
}

export const strykerPlugins = [{ kind: "TestRunner", name: "resident", injectableClass: Runner }];
