const among = (kind, what, title, unit) => ({
  group: "schedules",
  title: `${title} on ${kind}, by schedules`,
  unit,
  rounds: 3,
  contenders: {
    "at 1000": ["schedules", "among", kind, what, 1000],
    "at 100000": ["schedules", "among", kind, what, 100_000],
  },
  targets: [["growth", (f) => f["at 100000"] / f["at 1000"], 1.2]],
});

export const scheduleCases = ["SQLite", "PostgreSQL"].flatMap((kind) => [
  among(kind, "cpu", "an idle worker's CPU", "ms a second"),
  among(kind, "delay", "the delay of a firing", "ms"),
  {
    group: "schedules",
    title: `10,000 schedules that are due together on ${kind}`,
    unit: "µs a run",
    rounds: 3,
    contenders: {
      due: ["schedules", "burst", kind, "due", 10_000],
      enqueued: ["schedules", "burst", kind, "enqueued", 10_000],
    },
    targets: [["against enqueued runs", (f) => f.due / f.enqueued, 1.2]],
  },
]);
