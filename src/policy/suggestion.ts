import type { PolicyLayer } from "./layer.ts";
import { findAllowingRules } from "./match.ts";
import { gitSafe } from "./presets.ts";
import { parseRule } from "./rule.ts";
import { ToolCall } from "./tool-call.ts";

const each = (program: string, subcommands: string): string[] =>
  subcommands.split(" ").map((subcommand) => `${program} ${subcommand} *`);

/**
 * The only commands whose arguments a suggestion leaves open. It is a list of what is known to be narrow, since
 * no list of shells, interpreters and wrappers is complete. So `make` (`--eval`) and `go test` (`-exec`) are absent.
 */
const PATTERNS: readonly string[] = [
  ...["npm", "pnpm", "yarn"].flatMap((manager) => each(manager, "test outdated")),
  ...each("npm", "ls view"),
  ...each("cargo", "build check test clippy fmt doc tree").map((pattern) => `${pattern} !--config`),
  ...each("docker", "ps images logs"),
  ...each("gh pr", "list view diff checks status"),
  ...each("gh issue", "list view status"),
  ...each("gh run", "list view"),
  ...each("ruff", "check format"),
  ...each("biome", "check lint format"),
  ...["python", "python3"].flatMap((python) => each(`${python} -m`, "pytest mypy")),
  ..."pytest mypy tsc eslint prettier jest vitest rspec ls wc stat du".split(" ").map((name) => `${name} *`),
  ...gitSafe.map((rule) => rule.slice("Bash(".length, -1)).filter((pattern) => pattern.includes("*")),
];

/** Scripts that are named for a task. Others, such as npm's own `env`, may run whatever follows them. */
const TASK = /^(test|build|lint|check|typecheck|format|fmt|compile|coverage|bench|docs|e2e)([:-][\w:-]+)?$/;

/** A folder whose name means nothing in a pattern, and that is not hidden as `.git` and `.claude` are. */
const PLAIN_FOLDER = /^[\p{L}\p{N}_][\p{L}\p{N}_.-]*$/u;

function commandPatterns(call: ToolCall, key: string): string[] {
  const [program, subcommand, script = ""] =
    call.line(key)?.commands[0]?.words.map(({ value }) => value) ?? [];
  if ((program === "npm" || program === "pnpm") && subcommand === "run")
    return TASK.test(script) ? [`${program} run ${script} *`] : [];
  const text = `${program} ${subcommand} ${script} `;
  return PATTERNS.filter((pattern) => text.startsWith(pattern.slice(0, pattern.indexOf("*"))));
}

/** The file's own folder, if that lies below the working folder. */
function pathPatterns(call: ToolCall, key: string, { pathContext }: PolicyLayer): string[] {
  const segmentsOf = (of: ToolCall): string[] =>
    of.target(key, pathContext)?.real?.split(/[\\/]/).filter(Boolean) ?? [];
  const folders = segmentsOf(call).slice(segmentsOf(new ToolCall(call.tool, { [key]: "." })).length, -1);
  return folders.length > 0 && folders.every((name) => PLAIN_FOLDER.test(name))
    ? [`${folders.join("/")}/**`]
    : [];
}

function patternsFor(call: ToolCall, layer: PolicyLayer): string[] {
  const { command, path } = layer.shapes.get(call.tool) ?? {};
  if (command !== undefined) return commandPatterns(call, command);
  if (path !== undefined) return pathPatterns(call, path, layer);
  const host = call.tool === "WebFetch" ? call.text("domain") : undefined;
  return host && /^[a-z0-9.-]+$/.test(host) ? [`domain:${host}`] : [];
}

/** A narrow rule that covers this call and those like it, if one is known. */
export function suggestRule(call: ToolCall, layer: PolicyLayer): string | undefined {
  if (!/^[\w.-]+$/.test(call.tool)) return undefined;
  const { shapes, pathContext } = layer;
  return patternsFor(call, layer)
    .map((pattern) => `${call.tool}(${pattern})`)
    .find(
      (text) =>
        findAllowingRules([parseRule(text, shapes, pathContext)], call, pathContext.cwd).rules.length > 0,
    );
}
