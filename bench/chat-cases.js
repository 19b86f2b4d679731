// TURNS=n sets the length of the conversation.
const turns = Number(process.env.TURNS ?? 10_000);

export const chatCases = ["SQLite", "PostgreSQL"].map((kind) => ({
  group: "chat",
  title: `turn ${turns} of a conversation on ${kind}`,
  unit: "times the cost at turn 100",
  rounds: 1,
  contenders: { worst: ["chat", "growth", kind, turns] },
  targets: [["a turn, a wake and a request, in queries and in bytes read", (f) => f.worst, 1.5]],
}));
