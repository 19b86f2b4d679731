import { Option } from "commander";
import { CATCH_UPS, OVERLAPS } from "../../schedules/types.ts";
import { duration, HALF_AN_HOUR, json, wholeNumber } from "../input/flags.ts";
import { budgeted, by, hosting, starting, waiting } from "./shared-flags.ts";
import type { AddVerb } from "./verb.ts";

export function addStartingVerbs(verb: AddVerb): void {
  starting(
    verb(
      "run <file> [args...]",
      "run a file's agent here, with a live view",
      "run agents.ts 'check the parser' --max-usd 5",
      async () => (await import("../commands/run.ts")).run,
    ),
  )
    .option("--input <json>", "the input as JSON, in place of the arguments", json)
    .option("--deadline <time>", "working time before it is stopped", duration)
    .option("--quiet", "without a live view, print only requests, failures and the result")
    .option("--no-store", "store nothing")
    .addOption(by());
  starting(
    verb(
      "spawn [file] [input]",
      "start an agent in the background, and print its id",
      'spawn review.ts "check the parser" --max-usd 2',
      async () => (await import("../commands/spawn.ts")).spawn,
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
    .addOption(waiting())
    .addOption(by());
  hosting(
    verb(
      "worker <file>",
      "run a file's agents in whichever sessions are due, until it is stopped",
      "worker agents.ts --store postgres://db/agents",
      async () => (await import("../commands/worker.ts")).worker,
    ),
  )
    .option("--all-scopes", "take the sessions of every scope, whatever --scope says")
    .option("--max-sessions <n>", "how many it works on at once (default: 100)", wholeNumber)
    .option("--max-per-scope <n>", "how many of one scope all workers together run at once", wholeNumber)
    .option(
      "--retain <time>",
      "delete sessions this long after they have ended (default: keep them)",
      duration,
    )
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
    async () => (await import("../commands/check.ts")).check,
  ).option("--timeout <time>", "how long the bodies of one session may take (default: 10s)", duration);
  budgeted(
    verb(
      "enqueue <name> [input]",
      "leave an agent for a worker to run, and print its id",
      'enqueue review "check the parser" --session order-7',
      async () => (await import("../commands/enqueue.ts")).enqueue,
    ),
  )
    .option("--input <json>", "the input as JSON, in place of text", json)
    .option("--file <file>", "check the name and the input against this file's agents first")
    .option("--id <id>", "the agent's id; a repeat with the same id and input changes nothing")
    .option("--priority <n>", "from -1000 to 1000; each point is a minute's head start in its scope", Number)
    .option("--session <name>", "created if need be (default: the agent's id)")
    .addOption(by());
  budgeted(
    verb(
      "schedule [action] [name]",
      "have workers run an agent at set times; the actions are list, put, show, pause, resume, run and delete",
      'schedule put digest --cron "0 7 * * 1-5" --time-zone Europe/Berlin --max-usd 2',
      async () => (await import("../commands/schedule.ts")).schedule,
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
    )
    .addOption(by());
}
