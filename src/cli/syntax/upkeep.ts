import { Option } from "commander";
import { COST_GROUPS } from "../../views/cost-report.ts";
import { duration } from "../input/flags.ts";
import { csv, since, until, withBudget } from "./shared-flags.ts";
import type { AddVerb } from "./verb.ts";

export function addUpkeepVerbs(verb: AddVerb): void {
  verb(
    "cost [agent]",
    "show what was spent",
    "cost --since 7d --by day --csv",
    async () => (await import("../commands/cost.ts")).cost,
  )
    .addOption(
      new Option("--by <what>", "one row for each (default: session, or agent when one is given)").choices(
        COST_GROUPS,
      ),
    )
    .addOption(since())
    .addOption(until())
    .option("--tag <name[=value]>", "only calls with this tag")
    .addOption(csv());
  withBudget(
    verb(
      "budget <agent>",
      "show the budgets that bind an agent or a session, or change its own",
      "budget agent_3f9 --max-usd 10",
      async () => (await import("../commands/budget.ts")).budget,
    ),
  );
  verb(
    "stats",
    "show the workers, and for every scope or one the sessions that are due, working, waiting and parked",
    "stats --json",
    async () => (await import("../commands/stats.ts")).stats,
  );
  verb(
    "export <session>",
    "print a session's envelopes as JSON Lines",
    "export agent_3f9 > run.jsonl",
    async () => (await import("../commands/history.ts")).exportSession,
  );
  verb(
    "replay <file>",
    "show a file of envelopes",
    "replay run.jsonl",
    async () => (await import("../commands/replay.ts")).replay,
  )
    .option("--agent <id>", "print what this agent did, as sealbox show does")
    .option("--full", "with --agent: do not shorten long texts");
  verb(
    "prune",
    "delete finished sessions",
    "prune --older-than 7d --dry-run",
    async () => (await import("../commands/history.ts")).prune,
  )
    .addOption(
      new Option("--older-than <time>", "since their last message")
        .argParser(duration)
        .default(30 * 86_400_000, "30d"),
    )
    .option("--dry-run", "only list them");
  verb(
    "erase [session]",
    "delete a session or a whole scope, and leave none of its text in the store",
    "erase order-7",
    async () => (await import("../commands/erase.ts")).erase,
  ).option("--all", "every session of the scope, with its rules and chat threads");
}
