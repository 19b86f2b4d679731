const wake = (kind) => ({
  group: "teams",
  title: `from a member's end to the lead's next model call, on ${kind}`,
  unit: "ms",
  rounds: 1,
  contenders: {
    "one commit": ["teams", "commit", kind],
    "5 members": ["teams", "wake", kind, 5],
    "500 members": ["teams", "wake", kind, 500],
  },
  targets: ["5 members", "500 members"].map((name) => [
    `${name} against one commit`,
    (f) => f[name] / f["one commit"],
    2,
  ]),
});

export const teamCases = [
  {
    group: "teams",
    title: "a team of 31 that waits for an hour",
    unit: "count",
    rounds: 1,
    contenders: {
      "model calls": ["teams", "waiting", "calls"],
      "minutes held": ["teams", "waiting", "held"],
    },
    targets: ["model calls", "minutes held"].map((name) => [name, (f) => f[name], 0]),
  },
  ...["SQLite", "PostgreSQL"].map(wake),
];
