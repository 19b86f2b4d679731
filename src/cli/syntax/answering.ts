import { Option } from "commander";
import { repeated, wholeNumber } from "../input/flags.ts";
import { attach, by, csv, since, until, withRules } from "./shared-flags.ts";
import type { AddVerb } from "./verb.ts";

export function addAnsweringVerbs(verb: AddVerb): void {
  verb(
    "inbox [id]",
    "list pending requests, an agent's requests and mail, or one request in full",
    "inbox",
    async () => (await import("../commands/inbox.ts")).inbox,
  )
    .option("--reveal", "with a pending request: show the secrets that are masked in it")
    .addOption(by());
  verb(
    "allow <request>",
    "allow a request, or dismiss a notification",
    "allow req_8k2 --always",
    async () => (await import("../commands/answer.ts")).allow,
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
    .option("--message <text>", "a remark for the agent")
    .addOption(by());
  verb(
    "deny <request>",
    "deny a request",
    'deny req_8k2 --message "use staging"',
    async () => (await import("../commands/answer.ts")).deny,
  )
    .addOption(attach())
    .option("--message <text>", "tell the agent why")
    .option("--cancel", "also cancel the agent")
    .addOption(by());
  verb(
    "answer <request> <answers...>",
    "answer questions, in order or as ID=VALUE, or choose a plan's mode",
    "answer req_8k2 color=blue size=2",
    async () => (await import("../commands/answer.ts")).answer,
  )
    .addOption(attach())
    .option("--message <text>", "a remark for the agent")
    .addOption(by());
  verb(
    "serve",
    "serve the web page and the HTTP API on loopback",
    "serve --port 4400",
    async () => (await import("../commands/serve.ts")).serve,
  )
    .option("--port <n>", "default: the last one, or a free one", wholeNumber)
    .option("--public-url <url>", "the address of a proxy in front of it, for the links to name")
    .option("--renew-links", "make new links, so that the earlier ones stop working, people's own too");
  verb(
    "link [name]",
    "give a person a link of their own to sealbox serve, revoke it, or list who has one",
    "link ann --inbox managers --inbox default",
    async () => (await import("../commands/link.ts")).link,
  )
    .option("--inbox <name>", "an inbox that they answer; may be repeated", repeated)
    .addOption(new Option("--revoke", "end their link at once").conflicts("inbox"));
  withRules(
    verb(
      "rules [revoke|check] [rule|tool] [input]",
      "list or revoke remembered rules; check what a policy decides, or lint it",
      "rules check Bash 'git push' --policy .claude/settings.json",
      async () => (await import("../commands/rules.ts")).rules,
    ),
  );
  verb(
    "history [agent]",
    "show what was asked and granted, whether it ran, and what the policy denied (default: the latest session)",
    "history agent_3f9",
    async () => (await import("../commands/decisions.ts")).history,
  );
  verb(
    "approvals [session]",
    "list or export the approvals of a period: who allowed, edited or denied each, and whether it ran",
    "approvals --since 2027-01-01 --until 2027-02-01 --csv",
    async () => (await import("../commands/approvals.ts")).approvals,
  )
    .addOption(since())
    .addOption(until())
    .option("--inbox <name>", "only those of this inbox")
    .addOption(csv());
}
