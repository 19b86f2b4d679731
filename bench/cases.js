import { chatCases } from "./chat-cases.js";
import { durableCases } from "./durable-cases.js";
import { journalCases } from "./journal-cases.js";
import { runCases } from "./run-cases.js";
import { scheduleCases } from "./schedule-cases.js";
import { teamCases } from "./team-cases.js";

/** A target is its name, how it follows from the figures, and the most that it may be. */
const against = (peer, most) => [`against ${peer}`, (f) => f.sealbox / f[peer], most];
const fastest = (most) => [
  "against the fastest",
  ({ sealbox, ...peers }) => sealbox / Math.min(...Object.values(peers)),
  most,
];
const atMost = (most) => [["figure", (f) => f.sealbox, most]];

const emitters = (subscribers) =>
  Object.fromEntries(
    ["sealbox", "node:events", "eventemitter3", "rxjs"].map((name) => [
      name,
      ["mailbox", "synchronous", name, subscribers],
    ]),
  );
const readers = (names) =>
  Object.fromEntries(names.map((name) => [name.replace(" batches", ""), ["mailbox", "readers", name]]));
const growth = (group, title, unit, job, [small, large], most, rounds = 3) => ({
  group,
  title,
  unit,
  rounds,
  contenders: { [`at ${small}`]: [...job, small], [`at ${large}`]: [...job, large] },
  targets: [["growth", (f) => f[`at ${large}`] / f[`at ${small}`], most]],
});
const alone = (group, title, unit, job, most, rounds = 1) => ({
  group,
  title,
  unit,
  rounds,
  contenders: { sealbox: job },
  targets: atMost(most),
});

export const cases = [
  {
    group: "mailbox",
    title: "8 synchronous subscribers",
    unit: "ns a send",
    contenders: emitters(8),
    targets: [fastest(0.85)],
  },
  {
    group: "mailbox",
    title: "1 synchronous subscriber",
    unit: "ns a send",
    contenders: emitters(1),
    targets: [fastest(1.15)],
  },
  {
    group: "mailbox",
    title: "8 for await readers",
    unit: "ns a send",
    rounds: 3,
    contenders: readers(["sealbox", "events.on", "emittery", "Effect PubSub", "bare loop"]),
    targets: [against("events.on", 0.85), against("emittery", 0.25), against("Effect PubSub", 0.25)],
  },
  {
    group: "mailbox",
    title: "8 batch readers",
    unit: "ns a send",
    rounds: 3,
    contenders: readers(["sealbox batches", "events.on"]),
    targets: [against("events.on", 0.333)],
  },
  alone(
    "mailbox",
    "heap growth from 1 to 10 million events, a reader stalled",
    "MB",
    ["mailbox", "stalledHeap"],
    1,
  ),

  {
    group: "runtime",
    title: "spawn and cancel 100 × 100",
    unit: "ns an agent",
    contenders: { sealbox: ["runtime", "sealboxTree"], Effect: ["runtime", "effectTree"] },
    targets: [against("Effect", 0.33)],
  },
  growth("runtime", "agents side by side", "ns an agent", ["runtime", "wide"], [10_000, 100_000], 1.2),
  growth("runtime", "agents in sequence", "ns an agent", ["runtime", "sequence"], [10_000, 100_000], 1.5),
  growth(
    "runtime",
    "agents in sequence, once cards are dropped",
    "ns an agent",
    ["runtime", "sequence"],
    [30_000, 300_000],
    1.5,
  ),
  growth("runtime", "events", "ns an event", ["runtime", "events"], [100_000, 1_000_000], 1.5),
  alone("runtime", "heap growth from 200,000 to 1 million short agents", "MB", ["runtime", "agentsHeap"], 2),

  ...[false, true].map((stored) =>
    alone(
      "memory",
      `the heap after 10 GB have passed through 256 MB, ${stored ? "with" : "without"} a store`,
      "MB",
      ["memory", "inSmallHeap", stored],
      256,
    ),
  ),

  growth(
    "inbox",
    "open and answer, by pending requests",
    "ns",
    ["inbox", "openAndAnswer"],
    [1000, 100_000],
    1.5,
  ),
  growth(
    "inbox",
    "list 100 pending, by settled requests",
    "ns",
    ["inbox", "listPending"],
    [1000, 100_000],
    1.5,
  ),
  growth("inbox", "decide, by remembered rules", "ns", ["inbox", "decide"], [10, 1000], 3),
  growth("policy", "decide a shell line, by rules", "ns", ["policy", "decide", "lines"], [10, 1000], 3),
  growth("policy", "decide a call on a file, by rules", "ns", ["policy", "decide", "files"], [10, 1000], 3),
  growth("policy", "decide another call, by rules", "ns", ["policy", "decide", "others"], [10, 1000], 3),
  alone("inbox", "heap growth from 100,000 to 300,000 settled requests", "MB", ["inbox", "settledHeap"], 2),
  alone("inbox", "the slowest of the hostile shell lines", "ms", ["inbox", "hostileLines"], 1000),

  {
    group: "store",
    title: "durable sends",
    unit: "ns an event",
    rounds: 3,
    contenders: {
      sealbox: ["store", "durableSends"],
      "raw batches": ["store", "rawInserts", 1000],
      "a commit each": ["store", "rawInserts", 1],
    },
    targets: [against("raw batches", 1.176), against("a commit each", 0.05)],
  },
  {
    group: "store",
    title: "from an answer to the tool's start in another process",
    unit: "ms",
    rounds: 3,
    contenders: {
      sealbox: ["store", "answerLatency", "sealbox"],
      "100 ms polling": ["store", "answerLatency", "polling"],
    },
    targets: [against("100 ms polling", 0.25)],
  },
  alone("store", "an idle owner and an idle watcher together", "% of a core", ["store", "idle"], 1),
  growth("store", "reopening after a crash, by events", "ms", ["store", "reopen"], [100_000, 1_000_000], 2),
  {
    group: "store",
    title: "starting",
    unit: "ms",
    rounds: 3,
    contenders: { sealbox: ["store", "start", "inbox"], "node -e 0": ["store", "start", "node"] },
    targets: [against("node -e 0", 5)],
  },

  {
    group: "postgres",
    title: "durable sends of one session",
    unit: "ns an event",
    rounds: 3,
    contenders: {
      sealbox: ["postgres", "load", "sends", 1, 1],
      "raw batches": ["postgres", "load", "raw", 1],
    },
    targets: [against("raw batches", 1.176)],
  },
  {
    group: "postgres",
    title: "durable sends of 1,000 sessions in 4 processes",
    unit: "ns an event",
    rounds: 3,
    contenders: {
      sealbox: ["postgres", "load", "sends", 4, 1000],
      "raw batches": ["postgres", "load", "raw", 4],
    },
    targets: [against("raw batches", 1.176)],
  },
  {
    group: "postgres",
    title: "checkpoints of 1,000 sessions in 4 processes, each awaited",
    unit: "ns a checkpoint",
    rounds: 3,
    contenders: {
      sealbox: ["postgres", "load", "checkpoints", 4, 1000],
      "a commit each": ["postgres", "load", "rawCommits", 4],
    },
    targets: [],
  },
  growth(
    "postgres",
    "connections of 4 processes, by sessions",
    "connections",
    ["postgres", "connections"],
    [100, 1000],
    1,
    1,
  ),

  ...[
    ["a conversation of 20 turns", 20],
    ["a conversation of 200 turns", 200],
    ["500 agents of 10 tool calls each", "tools"],
  ].map(([title, shape]) =>
    alone("record", title, "× without record", ["record", "recordingRatio", shape], 1.3, 3),
  ),
  alone(
    "record",
    "the slowest streamed token, to another process",
    "ms",
    ["record", "streaming", "delay"],
    150,
    3,
  ),
  alone("record", "the store's growth by streamed text", "× the text", ["record", "streaming", "bytes"], 6),

  growth(
    "ai-sdk",
    "what a run writes, by its replies of 2 KB",
    "KB a reply",
    ["ai-sdk", "written"],
    [100, 400],
    1.1,
    1,
  ),

  growth(
    "cost",
    "a report on a week of 5,000 calls, by sessions in the store",
    "ms",
    ["cost", "sqlite"],
    [1000, 10_000],
    3,
    1,
  ),
  growth("cost", "the same on PostgreSQL", "ms", ["cost", "postgres"], [1000, 10_000], 3, 1),

  ...durableCases,
  ...runCases,
  ...scheduleCases,
  ...journalCases,
  ...chatCases,
  ...teamCases,
  ...["everything", "filesystem"].map((server) => ({
    group: "mcp",
    title: `an allowed call to the ${server} server`,
    unit: "µs",
    rounds: 3,
    contenders: {
      sealbox: ["mcp", "call", "sealbox", server],
      pipe: ["mcp", "call", "pipe", server],
      commit: ["mcp", "commit"],
    },
    targets: [["less one commit, against a pipe", (f) => (f.sealbox - f.commit) / f.pipe, 1.5]],
  })),

  {
    group: "hook",
    title: "a hook that asks nobody",
    unit: "ms",
    rounds: 7,
    contenders: {
      sealbox: ["hook", "toolCall"],
      start: ["hook", "sessionStart"],
      "node -e 0": ["hook", "node"],
    },
    targets: [
      against("node -e 0", 3),
      ["a session's start against node -e 0", (f) => f.start / f["node -e 0"], 3],
    ],
  },

  {
    group: "import",
    title: "a cold import",
    unit: "ms",
    rounds: 15,
    contenders: { sealbox: ["import", "sealbox"], "its dependencies": ["import", "dependencies"] },
    targets: [against("its dependencies", 1.3)],
  },

  growth(
    "ui",
    "a terminal frame at 50,000 events a second, by agents",
    "ms",
    ["ui", "terminalFrame"],
    [100, 10_000],
    2,
  ),
  growth(
    "ui",
    "a page frame at 50,000 events a second, by agents",
    "ms",
    ["ui", "pageFrame"],
    [100, 10_000],
    2,
  ),
  growth(
    "ui",
    "a frame of a scrolling transcript, by steps",
    "ms",
    ["ui", "transcriptFrame"],
    [500, 10_000],
    2,
  ),
  alone("ui", "events lost or out of order among 200 SSE clients", "of 2,000,000", ["ui", "sseClients"], 0),
];
