// A Stryker test runner that compiles the tests once and keeps the modules loaded from one mutant to the next.
// Stryker's own runner starts Vitest anew for each mutant, which takes hours for thousands of them.
// Each way in which it leaves a test out can only lower the score.
import { readdirSync } from "node:fs";
import path from "node:path";
import { bundle } from "./bundle.js";
import { cleanups, collected, vi } from "./collect.js";
import { watchImmediates } from "./immediates.js";
import { partOf } from "./parts.js";

const CHOSEN = process.env.SEALBOX_TESTS && new RegExp(process.env.SEALBOX_TESTS);
/** A test that takes more CPU than this is left out. */
const SLOWEST_MS = 300;
/** A mutant meets every test of its own folder that it can affect, and this much CPU of the others, quickest first. */
const OTHERS_MS = Number(process.env.SEALBOX_OTHERS_MS ?? 3000);
/** The id of a stand-in test. It reaches the code that runs only once, such as a constant or a lazy schema. */
const ONCE = "once";

const idleMs = () => performance.eventLoopUtilization().idle;
const belowSrc = (file) => file.split(`${path.sep}src${path.sep}`).at(-1).replaceAll(path.sep, "/");
const testPatternOf = (sourceFile) => CHOSEN || partOf(`src/${belowSrc(sourceFile)}`).tests;

/** One copy of the modules. It is also the object that Stryker's switches in them read. */
class Copy {
  /** How many switches the running test has passed. Past `maxSteps` each one throws, which ends an endless loop. */
  steps = 0;
  maxSteps = Infinity;
  mutant;
  /** While it is set, it collects the mutants that would have changed what ran. */
  reached;
  /** Each empties a cache of some module. */
  resets = [];
  #loaders;
  #tests = new Map();

  constructor(makeLoaders) {
    this.#loaders = makeLoaders();
  }

  get activeMutant() {
    if (++this.steps > this.maxSteps) throw new Error("It loops.");
    return this.mutant;
  }

  has(file) {
    return file in this.#loaders;
  }

  testsOf(file) {
    globalThis.__stryker__ = this;
    if (!this.#tests.has(file)) {
      collected.length = 0;
      this.#loaders[file]();
      this.#tests.set(file, collected.splice(0));
    }
    return this.#tests.get(file);
  }
}

class Runner {
  static inject = ["logger"];
  #log;
  #files;
  #makeLoaders;
  #resident;
  #onStray;
  /** For each source file, the tests that killed its latest mutants. They go first. */
  #killers = new Map();

  constructor(log) {
    this.#log = log;
  }

  capabilities() {
    return { reloadEnvironment: false };
  }

  async init() {
    for (const event of ["unhandledRejection", "uncaughtException"])
      process.removeAllListeners(event).on(event, (error) => this.#onStray?.(error));
    this.#files = readdirSync("test", { recursive: true })
      .filter((file) => file.endsWith(".test.ts"))
      .sort();
  }

  /** Compiles the tests of these source files, unless that has been done, and gives their names. */
  async #load(sourceFiles) {
    const patterns = sourceFiles.map(testPatternOf);
    const files = this.#files.filter((file) => patterns.some((pattern) => pattern.test(file)));
    if (!files.every((file) => this.#resident?.has(file))) {
      this.#makeLoaders = await bundle(files);
      this.#resident = new Copy(this.#makeLoaders);
    }
    return files;
  }

  async dryRun({ files: sourceFiles }) {
    const began = performance.now();
    const files = await this.#load(sourceFiles);
    const [measured, ever] = [[], new Set()];
    for (const file of files) {
      this.#resident.reached = ever;
      for (const [index, { name }] of this.#resident.testsOf(file).entries())
        measured.push(await this.#measure({ file, index }, `${file} > ${name}`, ever));
    }
    const once = new Set(ever);
    for (const { reached } of measured) for (const mutant of reached) once.delete(mutant);
    const usable = measured.filter(({ id }) => id !== undefined);
    const tests = [...usable, { id: ONCE, name: ONCE, reached: [] }];
    // Stryker adds the time that no test accounts for to its time-out.
    const timeSpentMs = (performance.now() - began) / tests.length;
    const hits = (reached) => Object.fromEntries([...reached, ...once].map((mutant) => [mutant, 1]));
    return {
      status: "complete",
      tests: tests.map(({ id, name }) => ({ id, name, timeSpentMs, status: 0 })),
      mutantCoverage: {
        static: {},
        perTest: Object.fromEntries(tests.map(({ id, reached }) => [id, hits(reached)])),
      },
    };
  }

  /**
   * Runs a test twice, so that the second run shows what it costs and reaches without the code that runs only once.
   * Its id holds the cost, because mutants run in other processes. One that is left out has no id.
   */
  async #measure(test, name, ever) {
    const copy = this.#resident;
    const run = async (reached) => {
      copy.reached = reached;
      const [cpu, idle, turns] = [process.cpuUsage(), idleMs(), immediates.count];
      const failure = await this.#failureOf(copy, {
        ...test,
        idleMs: 1000,
        steps: Infinity,
        turns: Infinity,
      });
      const { user, system } = process.cpuUsage(cpu);
      const cpuMs = Math.round((user + system) / 1000);
      return {
        failure,
        reached,
        cost: {
          cpuMs,
          idleMs: Math.round(idleMs() - idle),
          steps: copy.steps,
          turns: immediates.count - turns,
        },
      };
    };
    const first = await run(new Set());
    for (const mutant of first.reached) ever.add(mutant);
    const hopeless = first.failure || first.cost.cpuMs > 4 * SLOWEST_MS;
    const { failure, reached, cost } = hopeless ? first : await run(new Set());
    copy.reached = undefined;
    if (failure) this.#log.warn(`Left out, because it fails with no mutant: ${name}: ${failure}`);
    else if (cost.cpuMs > SLOWEST_MS) this.#log.info(`Left out, because it takes ${cost.cpuMs} ms: ${name}`);
    else return { id: JSON.stringify({ ...test, ...cost }), name, reached };
    return { reached };
  }

  async mutantRun({ activeMutant: { id: mutant, fileName }, testFilter }) {
    await this.#load([fileName]);
    const killers = this.#killers.get(fileName) ?? [];
    const ids = new Set([
      ...killers.filter((id) => testFilter.includes(id)),
      ...testsFor(fileName, testFilter),
    ]);
    const fresh = testFilter.includes(ONCE) ? new Copy(this.#makeLoaders) : undefined;
    for (const id of ids) {
      const test = JSON.parse(id);
      const mutated = () => this.#failureOf(fresh ?? this.#resident, test, mutant);
      if (!(await mutated())) continue;
      // Neither chance nor what an earlier mutant left behind may count: it must pass without the mutant, and fail again with it.
      await this.#requirePass(test);
      const failureMessage = await mutated();
      if (!failureMessage) continue;
      this.#killers.set(fileName, [...new Set([id, ...killers])].slice(0, 20));
      return { status: "killed", killedBy: [id], failureMessage, nrOfTests: ids.size };
    }
    return { status: "survived", nrOfTests: ids.size };
  }

  async #requirePass(test) {
    if (!(await this.#failureOf(this.#resident, test))) return;
    // A mutant has spoiled the state of some module.
    this.#resident = new Copy(this.#makeLoaders);
    // Throwing has Stryker try again in a new process.
    if (await this.#failureOf(this.#resident, test))
      throw new Error(`${JSON.stringify(test)} also fails without the mutant.`);
  }

  async #failureOf(copy, test, mutant) {
    for (const reset of copy.resets) reset();
    Object.assign(copy, { mutant, steps: 0, maxSteps: 20 * test.steps + 2e5 });
    const failure = await this.#watch(() => copy.testsOf(test.file)[test.index].body(), test);
    // What a failed test left running goes on without the mutant.
    const switchOff = () => Object.assign(copy, { mutant: undefined, maxSteps: Infinity });
    if (failure) switchOff();
    if (failure) immediates.clear();
    const undo = cleanups.splice(0).reverse();
    const late = await this.#watch(async () => {
      for (const cleanup of undo) await cleanup();
      await new Promise(setImmediate);
    }, test);
    switchOff();
    if (failure ?? late) immediates.clear();
    vi.useRealTimers();
    return failure ?? late;
  }

  /**
   * A test hangs once the process has been idle for much longer than in the dry run, or has taken many more turns of the
   * event loop. A busy machine can fake neither.
   */
  async #watch(run, test) {
    const limit = idleMs() + 100 + 3 * test.idleMs;
    const mostTurns = immediates.count + 20 * test.turns + 2000;
    const hangs = () => idleMs() > limit || immediates.count > mostTurns;
    const stray = new Promise((_, reject) => (this.#onStray = reject));
    const watch = setInterval(() => hangs() && this.#onStray(new Error("It hangs.")), 25);
    try {
      await Promise.race([stray, (async () => run())()]);
    } catch (error) {
      return String(error?.message ?? error).slice(0, 200) || "It failed.";
    } finally {
      clearInterval(watch);
    }
  }
}

function testsFor(sourceFile, ids) {
  const [folder, pattern] = [path.dirname(belowSrc(sourceFile)), testPatternOf(sourceFile)];
  const tests = ids
    .filter((id) => id !== ONCE)
    .map((id) => ({ id, ...JSON.parse(id) }))
    .filter(({ file }) => pattern.test(file))
    .sort((a, b) => a.cpuMs - b.cpuMs);
  const isOwn = ({ file }) => path.dirname(file) === folder;
  let spent = 0;
  const others = tests.filter((test) => {
    if (isOwn(test)) return false;
    spent += test.cpuMs;
    return spent <= OTHERS_MS;
  });
  return [...tests.filter(isOwn), ...others].map(({ id }) => id);
}

// Taken before a test can fake them.
const { setInterval, clearInterval, setImmediate } = globalThis;
const immediates = watchImmediates();

export const strykerPlugins = [{ kind: "TestRunner", name: "resident", injectableClass: Runner }];
