import { allowsCommand, type CommandPattern } from "./command-pattern.ts";
import { allowsNumber } from "./comparison.ts";
import { allowsPath } from "./path-pattern.ts";
import { commandOf, type Rule } from "./rule.ts";
import type { Command } from "./shell.ts";
import { allowsText } from "./text-rules.ts";
import type { ToolCall } from "./tool-call.ts";
import { matchesPieces } from "./wildcard.ts";

export interface AllowingRules {
  /** The rules that together allow the call. Empty if it is not allowed. */
  readonly rules: readonly Rule[];
  /** Why patterns were not tried on the line. */
  readonly note?: string | undefined;
  /** The parts of a shell line that the patterns do not allow. */
  readonly parts?: readonly string[] | undefined;
}

const NONE: AllowingRules = { rules: [] };

function allowsWhole(rule: Rule, call: ToolCall): boolean {
  const { test } = rule;
  if (test.type === "any") return true;
  if (test.type === "number") return allowsNumber(test, call.input);
  if (test.type === "command" && rule.source?.claude && !call.touches?.commands?.length) {
    // Claude Code allows the very line that a rule spells out, with its variables and globs.
    return commandOf(rule.source.written) === `Bash(${call.text(test.key)?.trim()})`;
  }
  if (test.type !== "text" && test.type !== "line") return false;
  const text = call.text(test.key);
  if (text === undefined || !allowsText(rule, text)) return false;
  return test.type === "text" || (call.touches?.commands ?? []).every((line) => allowsText(rule, line));
}

/** Every file of the call needs a rule. A search's glob needs none of its own unless it can leave the search's folder. */
function allowFiles(rules: readonly Rule[], key: string, call: ToolCall, cwd: string): AllowingRules {
  const used = new Set<Rule>();
  if (call.touches?.commands?.length) return NONE;
  for (const { path, key: from } of call.files(key)) {
    if (
      from === "glob" &&
      !/^([/~]|[a-z]:)|\.\.|\{[^}]*[/~]/i.test(call.text(call.tool === "Grep" ? "glob" : "pattern") ?? "")
    )
      continue;
    const rule = rules.find(({ test, pathContext, source }) => {
      if (test.type !== "path" || path === undefined) return false;
      // A wildcard before `..`, or a choice in braces, can lead anywhere.
      if (from === "glob" && /[*?].*\.\.|\{/.test(path)) return false;
      const target = call.resolve(path, { ...pathContext, cwd });
      return target !== undefined && allowsPath(test.pattern, pathContext, target, source?.claude);
    });
    if (!rule) return NONE;
    used.add(rule);
  }
  return { rules: [...used] };
}

const PLAIN_WRAPPER =
  /^(timeout( -[ks] \w+)* [\d.]+[smhd]?|nice( -n -?\d+| -\d+)?|nohup|time|stdbuf( -[ioe]\w+)+|xargs)$/;

const PACKAGE_RUNNER = /^((npx|bunx) |(npm|pnpm|yarn|bun|bundle) (exec|x|dlx) )/;

/** The commands behind a wrapper that Claude Code looks through, so that `npm test *` allows `timeout 30 npm test`. */
function behindPlainWrapper({ words, wraps }: Command): Command[] {
  const at = wraps.findLast((wrap) =>
    PLAIN_WRAPPER.test(
      words
        .slice(0, wrap.at)
        .map(({ value, expands }) => (expands ? "$" : value))
        .join(" "),
    ),
  )?.at;
  return wraps.flatMap((wrap) => (wrap.at === at ? wrap.commands : []));
}

/** Every command of every line needs a rule. */
function allowLines(patterns: ReadonlyMap<CommandPattern, Rule>, key: string, call: ToolCall): AllowingRules {
  const lines = call.lines(key) ?? [];
  const flaw = lines.map((line) => line.unreadable ?? line.unsafe).find(Boolean);
  if (flaw) return { rules: [], note: flaw.why, parts: flaw.part === undefined ? [] : [flaw.part] };
  const all = [...patterns.keys()];
  const used = new Set<Rule>();
  const allows = (command: Command, candidates: readonly CommandPattern[]): boolean => {
    const claudes = candidates.filter((each) => patterns.get(each)?.source?.claude);
    // In Claude Code, a rule for a package runner such as `npx` covers whatever that runs.
    const runner = PACKAGE_RUNNER.test(`${command.words[0]?.value} ${command.words[1]?.value} `);
    const pattern =
      allowsCommand(candidates, command) ?? (runner && allowsCommand(claudes, { ...command, wraps: [] }));
    if (pattern) used.add(patterns.get(pattern) as Rule);
    if (pattern) return true;
    const inner = behindPlainWrapper(command);
    return inner.length > 0 && inner.every((each) => allows(each, claudes));
  };
  const left = lines.flatMap((line) => line.commands.filter((command) => !allows(command, all)));
  return left.length === 0 ? { rules: [...used] } : { rules: [], parts: left.map(({ text }) => text) };
}

export function findAllowingRules(all: readonly Rule[], call: ToolCall, cwd: string): AllowingRules {
  const rules = all.filter((rule) => matchesPieces(rule.tool, call.tool));
  const whole = rules.find((rule) => allowsWhole(rule, call));
  if (whole) return { rules: [whole] };
  const patterns = new Map<CommandPattern, Rule>();
  let [commandKey, pathKey]: (string | undefined)[] = [];
  for (const rule of rules) {
    const { test } = rule;
    if (test.type === "path") pathKey = test.key;
    if (test.type !== "command") continue;
    commandKey = test.key;
    patterns.set(test.pattern, rule);
  }
  const byPath = pathKey === undefined ? NONE : allowFiles(rules, pathKey, call, cwd);
  return byPath.rules.length > 0 || commandKey === undefined
    ? byPath
    : allowLines(patterns, commandKey, call);
}
