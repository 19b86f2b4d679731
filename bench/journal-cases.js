const againstRelease = (title, unit, limit, work, ...args) => ({
  group: "journal",
  title,
  unit,
  contenders: Object.fromEntries(
    ["sealbox", "release"].map((code) => [code, ["journal", work, code, ...args]]),
  ),
  targets: [["against the last release", (f) => f.sealbox / f.release, limit]],
});

const withoutStore = (call) =>
  againstRelease(`${call}, without a store`, "ns a call", 1.05, "inMemory", call);

const withStore = (kind, agents, count) => {
  const job = (code, call) => ["journal", "stored", code, call, kind, agents, count];
  return {
    group: "journal",
    title: `${agents} × ${count} calls on ${kind}`,
    unit: "µs a call",
    rounds: 3,
    contenders: {
      tool: job("sealbox", "tool"),
      "the release's tool with an id": job("release", "tool with id"),
      step: job("sealbox", "step"),
      "the release's step": job("release", "step"),
    },
    targets: [
      [
        "a tool without an id against the release's with one",
        (f) => f.tool / f["the release's tool with an id"],
        1,
      ],
      ["a step against the release's", (f) => f.step / f["the release's step"], 1],
    ],
  };
};

export const journalCases = [
  ...["tool", "tool with id", "step", "child", "progress", "mail"].map(withoutStore),
  againstRelease("a mailbox's send", "ns a send", 1, "send"),
  againstRelease("a tree of 100 × 100 agents", "ns an agent", 1, "tree"),
  ...["SQLite", "PostgreSQL"].flatMap((kind) => [withStore(kind, 100, 50), withStore(kind, 1, 1000)]),
];
