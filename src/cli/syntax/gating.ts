import { duration, repeated, timeout } from "../input/flags.ts";
import { approve, withRules } from "./shared-flags.ts";
import type { AddVerb } from "./verb.ts";

export function addGatingVerbs(verb: AddVerb): void {
  withRules(
    verb(
      "hook <agent>",
      "show the sessions of claude, codex or gemini, and bring their prompts to the inbox",
      "hook claude --print --policy policy.json",
      async () => (await import("../commands/hook.ts")).hook,
    ),
  )
    .option("--print", "print the settings that make the agent run this hook")
    .option("--store-file <file>", "a file that holds the store's URL, in place of --store")
    .option("--timeout <time>", "how long a request waits in the inbox (default: 9m)", timeout)
    .option("--record", "keep prompts, inputs and results, for sealbox show");
  withRules(
    verb(
      "mcp [command...]",
      "stand between an MCP client and a server, and pass each tool call through the policy and the inbox",
      "mcp --name files --deny 'Read(.env)' -- npx -y @modelcontextprotocol/server-filesystem .",
      async () => (await import("../commands/mcp.ts")).mcp,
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
    .addOption(approve())
    .option("--timeout <time>", "deny a call that nobody has answered by then", duration)
    .option("--record", "keep arguments and results, for sealbox show");
}
