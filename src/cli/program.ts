import { createRequire } from "node:module";
import { Command, Option } from "commander";
import { CATCH_UPS, OVERLAPS } from "../schedules/types.ts";
import { plainText } from "../util/text.ts";
import { COST_GROUPS } from "../views/cost-report.ts";
import { SESSION_STATUSES } from "../views/summary.ts";
import {
  dollars,
  duration,
  fraction,
  HALF_AN_HOUR,
  json,
  moment,
  repeated,
  tag,
  timeout,
  wholeNumber,
} from "./input/flags.ts";
import { withoutPasswords } from "./output/print.ts";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

export const program = new Command("sealbox")
  .description("Run agents as a tree, and watch, answer and stop them from any terminal.")
  .version(version)
  .exitOverride()
  .showHelpAfterError("Add --help to see the options and an example.")
  .configureOutput({ outputError: (text, write) => write(plainText(withoutPasswords(text))) })
  .addHelpText(
    "after",
    "\nExit codes: 0 done or accepted, 1 failed or cancelled, 2 usage, 3 a limit or a time-out.",
  );

/** A command's implementation. It gets the arguments and then the flags, and returns the exit code. */
type Action = (...args: never[]) => Promise<number>;

/** Each verb loads its own code when it runs, so that the small ones start quickly. */
function verb(syntax: string, description: string, example: string, load: () => Promise<Action>): Command {
  return program
    .command(syntax)
    .description(description)
    .option("--json", "print JSON")
    .addOption(
      new Option(
        "--store <where>",
        "a folder, a SQLite file or a postgres:// URL (default: .sealbox of the workspace)",
      ).env("SEALBOX_STORE"),
    )
    .addOption(new Option("--scope <name>", "the scope within the store").env("SEALBOX_SCOPE"))
    .addHelpText("after", `\nExample:\n  sealbox ${example}`)
    .action(async (...args: unknown[]) => {
      process.exitCode = await (await load())(...(args.slice(0, -1) as never[]));
    });
}

function withRules(command: Command): Command {
  return command
    .option("--allow <rule>", "allow a rule such as 'Bash(git *)'; may be repeated", repeated)
    .option("--deny <rule>", "deny a rule; may be repeated", repeated)
    .option(
      "--policy <file>",
      "JSON with a policy, or a Claude Code settings.json; may be repeated",
      repeated,
    );
}

function withBudget(command: Command): Command {
  return command
    .option("--max-tokens <n>", "token budget of the whole tree", wholeNumber)
    .option("--max-usd <dollars>", "dollar budget of the whole tree", dollars)
    .option("--max-tool-calls <n>", "tool call budget of the whole tree", wholeNumber)
    .option("--warn-at <share>", "send a notification once this much is used, such as 80%", fraction)
    .addOption(
      new Option("--on-limit <action>", "stop (the default), or hold the tree and ask for more").choices([
        "stop",
        "ask",
      ]),
    );
}

function budgeted(command: Command): Command {
  return withBudget(command).option(
    "--tag <name=value>",
    "report its spend under this tag; may be repeated",
    tag,
  );
}

function hosting(command: Command): Command {
  return withRules(command)
    .option("--record", "keep inputs, prompts, replies and results, for sealbox show")
    .option("--prices <file>", "JSON with prices by model, which add to the price list and override it");
}

function starting(command: Command): Command {
  return budgeted(hosting(command))
    .option("--agent <name>", "one of the file's `agents`, in place of its default export")
    .addOption(
      new Option("--approve <when>", "for calls that no rule decides").choices(["always", "prompt", "never"]),
    );
}

const attach = (): Option =>
  new Option("--attach <file>", "send a file of up to 64 MiB with it; may be repeated").argParser(repeated);
const key = (): Option => new Option("--key <key>", "a repeat with the same key changes nothing");
const waiting = (): Option =>
  new Option("--timeout <time>", "how long to wait, up to 7d; cancels nothing")
    .argParser(timeout)
    .default(HALF_AN_HOUR, "30m");
const run = (): Promise<typeof import("./commands/run.ts")> => import("./commands/run.ts");
const spawn = (): Promise<typeof import("./commands/spawn.ts")> => import("./commands/spawn.ts");
const agents = (): Promise<typeof import("./commands/agents.ts")> => import("./commands/agents.ts");
const mail = (): Promise<typeof import("./commands/mail.ts")> => import("./commands/mail.ts");
const answering = (): Promise<typeof import("./commands/answer.ts")> => import("./commands/answer.ts");
const history = (): Promise<typeof import("./commands/history.ts")> => import("./commands/history.ts");

starting(
  verb(
    "run <file> [args...]",
    "run a file's agent here, with a live view",
    "run agents.ts 'check the parser' --max-usd 5",
    async () => (await run()).run,
  ),
)
  .option("--input <json>", "the input as JSON, in place of the arguments", json)
  .option("--deadline <time>", "working time before it is stopped", duration)
  .option("--quiet", "without a live view, print only requests, failures and the result")
  .option("--no-store", "store nothing");

starting(
  verb(
    "spawn [file] [input]",
    "start an agent in the background, and print its id",
    'spawn review.ts "check the parser" --max-usd 2',
    async () => (await spawn()).spawn,
  ),
)
  .addOption(
    new Option("--deadline <time>", "working time before it is stopped")
      .argParser(duration)
      .default(HALF_AN_HOUR, "30m"),
  )
  .option(
    "--acp <command>",
    "run an Agent Client Protocol program in place of a file; the argument is its prompt",
  )
  .option("--input <json>", "the input as JSON, in place of text", json)
  .option("--await", "wait for it and print its result")
  .option("--detached", "with SEALBOX_AGENT: let it outlive that agent")
  .addOption(waiting());

hosting(
  verb(
    "worker <file>",
    "run a file's agents in whichever sessions are due, until it is stopped",
    "worker agents.ts --store postgres://db/agents",
    async () => (await import("./commands/worker.ts")).worker,
  ),
)
  .option("--all-scopes", "take the sessions of every scope, whatever --scope says")
  .option("--max-sessions <n>", "how many it works on at once (default: 100)", wholeNumber)
  .option("--max-per-scope <n>", "how many of one scope all workers together hold at once", wholeNumber)
  .option("--retain <time>", "delete sessions this long after they have ended (default: keep them)", duration)
  .option("--idle <time>", "how long it keeps a session that only waits (default: 10s)", duration)
  .option(
    "--grace <time>",
    "how long running steps and tools get to finish when it is stopped (default: 10m)",
    duration,
  );
verb(
  "check <file>",
  "replay the unfinished runs against a file's agents, without running or changing anything",
  "check agents.ts --store postgres://db/agents",
  async () => (await import("./commands/check.ts")).check,
).option("--timeout <time>", "how long the bodies of one session may take (default: 10s)", duration);
budgeted(
  verb(
    "enqueue <name> [input]",
    "leave an agent for a worker to run, and print its id",
    'enqueue review "check the parser" --session order-7',
    async () => (await import("./commands/enqueue.ts")).enqueue,
  ),
)
  .option("--input <json>", "the input as JSON, in place of text", json)
  .option("--file <file>", "check the name and the input against this file's agents first")
  .option("--id <id>", "the agent's id; a repeat with the same id and input changes nothing")
  .option("--priority <n>", "from -1000 to 1000; each point is a minute's head start in its scope", Number)
  .option("--session <name>", "created if need be (default: the agent's id)");
budgeted(
  verb(
    "schedule [action] [name]",
    "have workers run an agent at set times; the actions are list, put, show, pause, resume, run and delete",
    'schedule put digest --cron "0 7 * * 1-5" --time-zone Europe/Berlin --max-usd 2',
    async () => (await import("./commands/schedule.ts")).schedule,
  ),
)
  .option("--cron <expression>", "minute, hour, day, month and weekday")
  .option("--time-zone <zone>", "such as Europe/Berlin (default: UTC)")
  .option("--agent <name>", "the agent to run (default: the schedule's name)")
  .option("--input <json>", "its input", json)
  .option("--file <file>", "check the agent and the input against this file's agents first")
  .addOption(
    new Option("--overlap <what>", "if the last run has not ended (default: skip)").choices(OVERLAPS),
  )
  .addOption(
    new Option("--catch-up <which>", "of the times that no worker came to (default: latest)").choices(
      CATCH_UPS,
    ),
  );

withRules(
  verb(
    "mcp [command...]",
    "stand between an MCP client and a server, and pass each tool call through the policy and the inbox",
    "mcp --name files --deny 'Read(.env)' -- npx -y @modelcontextprotocol/server-filesystem .",
    async () => (await import("./commands/mcp.ts")).mcp,
  ),
)
  .option("--name <server>", "the SERVER of mcp__SERVER__TOOL (default: from the command or the address)")
  .option("--url <address>", "a remote server, in place of a command")
  .option(
    "--header <header>",
    "with --url: 'Name: value', with variables filled in; may be repeated",
    repeated,
  )
  .option("--cwd <folder>", "the working folder of the gate, its rules and its server")
  .option("--trust-read-only", "allow the tools that the server says are read-only")
  .addOption(
    new Option("--approve <when>", "for calls that no rule decides").choices(["always", "prompt", "never"]),
  )
  .option("--timeout <time>", "deny a call that nobody has answered by then", duration)
  .option("--record", "keep arguments and results, for sealbox show");

withRules(
  verb(
    "hook <agent>",
    "show the sessions of claude, codex or gemini, and bring their prompts to the inbox",
    "hook claude --print --policy policy.json",
    async () => (await import("./commands/hook.ts")).hook,
  ),
)
  .option("--print", "print the settings that make the agent run this hook")
  .option("--store-file <file>", "a file that holds the store's URL, in place of --store")
  .option("--timeout <time>", "how long a request waits in the inbox (default: 9m)", timeout)
  .option("--record", "keep prompts, inputs and results, for sealbox show");

verb(
  "send <agent> [text]",
  "mail an agent, and print the message's id",
  'send agent_3f9 "skip the tests"',
  async () => (await mail()).send,
)
  .addOption(attach())
  .addOption(key());
verb(
  "post <session> [topic] [data]",
  "leave an event, with JSON data, for the agent that waits for it; with no topic, list those that nobody took",
  `post invoice-7 paid '{"usd":90}' --key evt_1`,
  async () => (await import("./commands/post.ts")).post,
).addOption(key());
verb(
  "ask <agent> [text]",
  "mail an agent, and print its reply",
  'ask agent_3f9 "how far are you?"',
  async () => (await mail()).ask,
)
  .addOption(key())
  .addOption(attach())
  .addOption(waiting());
verb(
  "wait [agent]",
  "print an agent's result, resuming it if its process is gone",
  "wait agent_3f9 --timeout 2h",
  async () => (await mail()).wait,
)
  .option("--message <id>", "wait for the reply to this message")
  .addOption(waiting());
verb(
  "cancel <agent>",
  "cancel an agent and its subtree",
  "cancel agent_3f9",
  async () => (await agents()).cancel,
).option("--reason <text>", "why");
verb(
  "resume <agent> [input]",
  "let an interrupted agent and its subtree go on",
  "resume agent_3f9",
  async () => (await agents()).resume,
);
withBudget(
  verb(
    "retry <agent>",
    "go on from the step at which an agent failed",
    "retry agent_3f9",
    async () => (await agents()).retry,
  ),
);
verb(
  "watch [agent]",
  "show an agent or session from its start, then follow it (default: the latest)",
  "watch agent_3f9",
  async () => (await import("./commands/watch.ts")).watch,
);

verb(
  "inbox [id]",
  "list pending requests, an agent's requests and mail, or one request in full",
  "inbox",
  async () => (await import("./commands/inbox.ts")).inbox,
).option("--reveal", "with a pending request: show the secrets that are masked in it");
verb(
  "allow <request>",
  "allow a request, or dismiss a notification",
  "allow req_8k2 --always",
  async () => (await answering()).allow,
)
  .addOption(attach())
  .option("--always", "also allow this call from now on")
  .addOption(
    new Option("--schedule", "also allow this call in later runs of its schedule").conflicts("always"),
  )
  .option(
    "--rule <rule>",
    "with --always or --schedule: a rule that covers the call, in place of the call itself",
  )
  .option("--input <json>", "run the tool with this input instead")
  .option("--revision <n>", "for a request that someone has edited: the edit that you read", wholeNumber)
  .option("--message <text>", "a remark for the agent");
verb(
  "deny <request>",
  "deny a request",
  'deny req_8k2 --message "use staging"',
  async () => (await answering()).deny,
)
  .addOption(attach())
  .option("--message <text>", "tell the agent why")
  .option("--cancel", "also cancel the agent");
verb(
  "answer <request> <answers...>",
  "answer questions, in order or as ID=VALUE, or choose a plan's mode",
  "answer req_8k2 color=blue size=2",
  async () => (await answering()).answer,
)
  .addOption(attach())
  .option("--message <text>", "a remark for the agent");
withRules(
  verb(
    "rules [revoke|check] [rule|tool] [input]",
    "list or revoke remembered rules; check what a policy decides, or lint it",
    "rules check Bash 'git push' --policy .claude/settings.json",
    async () => (await import("./commands/rules.ts")).rules,
  ),
);

verb(
  "history [agent]",
  "show what was asked and granted, whether it ran, and what the policy denied (default: the latest session)",
  "history agent_3f9",
  async () => (await import("./commands/decisions.ts")).history,
);
verb(
  "approvals [session]",
  "list or export the approvals of a period: who allowed, edited or denied each, and whether it ran",
  "approvals --since 2027-01-01 --until 2027-02-01 --csv",
  async () => (await import("./commands/approvals.ts")).approvals,
)
  .option("--since <time>", "a time ago such as 7d, or a day in UTC such as 2026-03-01", moment)
  .option("--until <time>", "up to, and without, this time", moment)
  .option("--inbox <name>", "only those of this inbox")
  .addOption(new Option("--csv", "print CSV").conflicts("json"));
verb(
  "ls [agent]",
  "list the sessions, or show one's tree",
  "ls agent_3f9",
  async () => (await import("./commands/ls.ts")).ls,
)
  .addOption(new Option("--status <status>", "only the sessions with this status").choices(SESSION_STATUSES))
  .option("--search <text>", "only those whose name or label contains this")
  .option("--limit <n>", "only the latest so many (default: 50, and all with --json)", wholeNumber)
  .option("--after <session>", "go on with those older than this one");
verb(
  "show <agent>",
  "print what an agent did, step by step",
  "show agent_3f9 --full",
  async () => (await import("./commands/show.ts")).show,
).option("--full", "do not shorten long texts");
withBudget(
  verb(
    "budget <agent>",
    "show the budgets that bind an agent or a session, or change its own",
    "budget agent_3f9 --max-usd 10",
    async () => (await import("./commands/budget.ts")).budget,
  ),
);
verb(
  "get <attachment>",
  "write an attachment's bytes to stdout or a file; with --json, describe it",
  "get att_5c1 --out plot.png",
  async () => (await import("./commands/get.ts")).get,
).option("--out <file>", "a new file to write");
verb(
  "cost [agent]",
  "show what was spent",
  "cost --since 7d --by day --csv",
  async () => (await import("./commands/cost.ts")).cost,
)
  .addOption(
    new Option("--by <what>", "one row for each (default: session, or agent when one is given)").choices(
      COST_GROUPS,
    ),
  )
  .option("--since <time>", "a time ago such as 7d, or a day in UTC such as 2026-03-01", moment)
  .option("--until <time>", "up to, and without, this time", moment)
  .option("--tag <name[=value]>", "only calls with this tag")
  .addOption(new Option("--csv", "print CSV").conflicts("json"));

verb(
  "export <session>",
  "print a session's envelopes as JSON Lines",
  "export agent_3f9 > run.jsonl",
  async () => (await history()).exportSession,
);
verb(
  "replay <file>",
  "show a file of envelopes",
  "replay run.jsonl",
  async () => (await import("./commands/replay.ts")).replay,
)
  .option("--agent <id>", "print what this agent did, as sealbox show does")
  .option("--full", "with --agent: do not shorten long texts");
verb(
  "prune",
  "delete finished sessions",
  "prune --older-than 7d --dry-run",
  async () => (await history()).prune,
)
  .addOption(
    new Option("--older-than <time>", "since their last event")
      .argParser(duration)
      .default(30 * 86_400_000, "30d"),
  )
  .option("--dry-run", "only list them");
verb(
  "stats",
  "show the workers, and for every scope or one the sessions that are due, working, waiting and parked",
  "stats --json",
  async () => (await import("./commands/stats.ts")).stats,
);
verb(
  "erase [session]",
  "delete a session or a whole scope, and leave none of its text in the store",
  "erase order-7",
  async () => (await import("./commands/erase.ts")).erase,
).option("--all", "every session of the scope, with its rules and chat threads");
verb(
  "serve",
  "serve the web page and the HTTP API on loopback",
  "serve --port 4400",
  async () => (await import("./commands/serve.ts")).serve,
)
  .option("--port <n>", "default: the last one, or a free one", wholeNumber)
  .option("--public-url <url>", "the address of a proxy in front of it, for the links to name")
  .option("--renew-links", "make new links, so that the earlier ones stop working, people's own too");
verb(
  "link [name]",
  "give a person a link of their own to sealbox serve, revoke it, or list who has one",
  "link ann --inbox managers --inbox default",
  async () => (await import("./commands/link.ts")).link,
)
  .option("--inbox <name>", "an inbox that they answer; may be repeated", repeated)
  .addOption(new Option("--revoke", "end their link at once").conflicts("inbox"));

const NAMED_VERBS = [
  "run",
  "spawn",
  "enqueue",
  "post",
  "schedule",
  "send",
  "ask",
  "resume",
  "watch",
  "inbox",
  "allow",
  "deny",
  "answer",
];
for (const command of program.commands)
  if (NAMED_VERBS.includes(command.name()))
    command.addOption(
      new Option("--by <name>", "your name, for approvals (default: the user's login)").env("SEALBOX_BY"),
    );
