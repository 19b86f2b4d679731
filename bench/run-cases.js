const PEERS = ["DBOS", "OpenWorkflow", "pg-boss"];
const job = (what, name, options = {}) => ["runs", what, name, options];
const each = (what, names, options) =>
  Object.fromEntries(names.map((name) => [name, job(what, name, options)]));
const ratio = (what, over, under, most) => [what, (f) => f[over] / f[under], most];
const runs = (title, unit, contenders, targets = []) => ({
  group: "runs",
  title,
  unit,
  rounds: 3,
  contenders,
  targets,
});

const whenFull = (title, full) => ({
  ...runs(title, "× the time in a new store", { full: ["runs", "filled", full] }, [
    ["short runs", (f) => f["full throughput"], 1.2],
    ["one run", (f) => f["full latency"], 1.2],
  ]),
  rounds: 1,
});

export const runCases = [
  runs("runs of 3 steps from 100 callers", "a run", each("costs", ["sealbox", ...PEERS]), [
    [
      "against the faster of DBOS and OpenWorkflow",
      (f) => f["sealbox µs"] / Math.min(f["DBOS µs"], f["OpenWorkflow µs"]),
      1 / 3,
    ],
    ratio("against pg-boss", "sealbox µs", "pg-boss µs", 1 / 1.5),
  ]),
  runs(
    "the first 1,000 runs of a process",
    "µs a run",
    each("throughput", ["sealbox", "DBOS", "pg-boss"], { runs: 1000, warm: 10 }),
  ),
  runs("one run on an idle worker", "ms", each("latency", ["sealbox", "DBOS"], {}), [
    ratio("against DBOS", "sealbox", "DBOS", 0.67),
  ]),
  runs(
    "100 runs of 30 steps",
    "µs a run",
    each("throughput", ["sealbox", "DBOS"], { runs: 100, warm: 300, steps: 30 }),
    [ratio("against DBOS", "sealbox", "DBOS", 1 / 5)],
  ),
  runs("short runs in other set-ups", "µs a run", {
    "each caller waits for its run": job("throughput", "sealbox", { waits: true }),
    HTTP: job("throughput", "sealbox", { http: true }),
    SQLite: job("throughput", "sealbox", { store: "SQLite" }),
    "2 worker processes": job("throughput", "sealbox", { processes: 2 }),
  }),
  runs("one run in other set-ups", "ms", {
    HTTP: job("latency", "sealbox", { http: true, waits: true }),
    SQLite: job("latency", "sealbox", { store: "SQLite", waits: true }),
    "2 worker processes": job("latency", "sealbox", { processes: 2, waits: true }),
  }),
  whenFull("beside 100,000 due runs that no worker knows", { backlog: 100_000 }),
  runs(
    "from a backlog of 100,000",
    "µs a run",
    { "at 4000": job("draining", 4000), "at 100000": job("draining", 100_000) },
    [ratio("growth", "at 100000", "at 4000", 1.2)],
  ),
  whenFull("after a million sessions", { past: Number(process.env.PAST ?? 1_000_000) }),
];
