import { Option } from "commander";
import { SESSION_STATUSES } from "../../views/summary.ts";
import { wholeNumber } from "../input/flags.ts";
import { attach, by, key, waiting, withBudget } from "./shared-flags.ts";
import type { AddVerb } from "./verb.ts";

export function addSteeringVerbs(verb: AddVerb): void {
  verb(
    "ls [agent]",
    "list the sessions, or show one's tree",
    "ls agent_3f9",
    async () => (await import("../commands/ls.ts")).ls,
  )
    .addOption(
      new Option("--status <status>", "only the sessions with this status").choices(SESSION_STATUSES),
    )
    .option("--search <text>", "only those whose name or label contains this")
    .option("--limit <n>", "only the latest so many (default: 50, and all with --json)", wholeNumber)
    .option("--after <session>", "go on with those older than this one");
  verb(
    "watch [agent]",
    "show an agent or session from its start, then follow it (default: the latest)",
    "watch agent_3f9",
    async () => (await import("../commands/watch.ts")).watch,
  ).addOption(by());
  verb(
    "wait [agent]",
    "print an agent's result, resuming it if its process is gone",
    "wait agent_3f9 --timeout 2h",
    async () => (await import("../commands/mail.ts")).wait,
  )
    .option("--message <id>", "wait for the reply to this mail")
    .addOption(waiting());
  verb(
    "show <agent>",
    "print what an agent did, in order",
    "show agent_3f9 --full",
    async () => (await import("../commands/show.ts")).show,
  ).option("--full", "do not shorten long texts");
  verb(
    "get <attachment>",
    "write an attachment's bytes to stdout or a file; with --json, describe it",
    "get att_5c1 --out plot.png",
    async () => (await import("../commands/get.ts")).get,
  ).option("--out <file>", "a new file to write");
  verb(
    "send <agent> [text]",
    "mail an agent, and print the mail's id",
    'send agent_3f9 "skip the tests"',
    async () => (await import("../commands/mail.ts")).send,
  )
    .addOption(attach())
    .addOption(key())
    .addOption(by());
  verb(
    "ask <agent> [text]",
    "mail an agent, and print its reply",
    'ask agent_3f9 "how far are you?"',
    async () => (await import("../commands/mail.ts")).ask,
  )
    .addOption(key())
    .addOption(attach())
    .addOption(waiting())
    .addOption(by());
  verb(
    "post <session> [topic] [data]",
    "leave an event, with JSON data, for the agent that waits for it; with no topic, list those that nobody took",
    `post invoice-7 paid '{"usd":90}' --key evt_1`,
    async () => (await import("../commands/post.ts")).post,
  )
    .addOption(key())
    .addOption(by());
  verb(
    "cancel <agent>",
    "cancel an agent and its subtree",
    "cancel agent_3f9",
    async () => (await import("../commands/agents.ts")).cancel,
  ).option("--reason <text>", "why");
  verb(
    "resume <agent> [input]",
    "let an interrupted agent and its subtree go on",
    "resume agent_3f9",
    async () => (await import("../commands/agents.ts")).resume,
  ).addOption(by());
  withBudget(
    verb(
      "retry <agent>",
      "go on from where an agent failed",
      "retry agent_3f9",
      async () => (await import("../commands/agents.ts")).retry,
    ),
  );
}
