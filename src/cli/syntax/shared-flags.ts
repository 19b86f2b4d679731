// The flags that several verbs have.
import type { Command } from "commander";
import { Option } from "commander";
import {
  dollars,
  fraction,
  HALF_AN_HOUR,
  moment,
  repeated,
  tag,
  timeout,
  wholeNumber,
} from "../input/flags.ts";

export function withRules(command: Command): Command {
  return command
    .option("--allow <rule>", "allow a rule such as 'Bash(git *)'; may be repeated", repeated)
    .option("--deny <rule>", "deny a rule; may be repeated", repeated)
    .option(
      "--policy <file>",
      "JSON with a policy, or a Claude Code settings.json; may be repeated",
      repeated,
    );
}

export function withBudget(command: Command): Command {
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

export function budgeted(command: Command): Command {
  return withBudget(command).option(
    "--tag <name=value>",
    "report its spend under this tag; may be repeated",
    tag,
  );
}

export function hosting(command: Command): Command {
  return withRules(command)
    .option("--record", "keep inputs, prompts, replies and results, for sealbox show")
    .option("--prices <file>", "JSON with prices by model, which add to the price list and override it");
}

export function starting(command: Command): Command {
  return budgeted(hosting(command))
    .option("--agent <name>", "one of the file's `agents`, in place of its default export")
    .addOption(approve());
}

export const attach = (): Option =>
  new Option("--attach <file>", "send a file of up to 64 MiB with it; may be repeated").argParser(repeated);
export const key = (): Option => new Option("--key <key>", "a repeat with the same key changes nothing");
export const waiting = (): Option =>
  new Option("--timeout <time>", "how long to wait, up to 7d; cancels nothing")
    .argParser(timeout)
    .default(HALF_AN_HOUR, "30m");
export const approve = (): Option =>
  new Option("--approve <when>", "for calls that no rule decides").choices(["always", "prompt", "never"]);
export const by = (): Option =>
  new Option("--by <name>", "your name, for approvals (default: the user's login)").env("SEALBOX_BY");
export const since = (): Option =>
  new Option("--since <time>", "a time ago such as 7d, or a day in UTC such as 2026-03-01").argParser(moment);
export const until = (): Option =>
  new Option("--until <time>", "up to, and without, this time").argParser(moment);
export const csv = (): Option => new Option("--csv", "print CSV").conflicts("json");
