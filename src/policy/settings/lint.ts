import { clip, visibleLine } from "../../util/text.ts";
import { type CompiledPolicy, compilePolicy, type PolicyOptions, type RuleList } from "../compile.ts";
import { judge } from "../judge.ts";
import { unescapeGlob } from "../path-pattern.ts";
import { expandPath } from "../paths.ts";
import { parseRule, type Rule, type RuleSource } from "../rule.ts";
import { ToolCall } from "../tool-call.ts";
import { LOOKS_ABSOLUTE } from "./claude-rule.ts";
import { SAFEGUARDS } from "./claude-settings.ts";
import { knownTool } from "./claude-tools.ts";

export interface Finding {
  readonly kind: "shadowed" | "never_matches";
  readonly list: RuleList;
  readonly rule: string;
  readonly file?: string | undefined;
  readonly message: string;
}

const show = (rule: string): string => visibleLine(clip(rule, 200));

/** What stands in for a wildcard: text that no other rule spells out, so only another wildcard matches it. */
const FILLERS = ["", "q7zx", "j3vw k5yb"];

function inputsFor({ test, pathContext }: Rule, filler: string): unknown[] {
  const word = filler.replace(" ", "-") || "w9";
  switch (test.type) {
    case "any":
      return [{}];
    case "line":
      return [{ [test.key]: test.line }];
    case "command": {
      const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
      const line = test.pattern.tokens.map((token) => (token ? quote(token.join(word)) : filler)).join(" ");
      return line.trim() ? [{ [test.key]: line }] : [];
    }
    case "path": {
      const path = test.pattern.glob
        .replaceAll("**", filler.replace(" ", "/") || word)
        .replace(/[*?]/g, word);
      return [{ [test.key]: expandPath(unescapeGlob(path), pathContext) }];
    }
    case "number": {
      const sign = test.operator.startsWith(">") ? 1 : -1;
      const step = test.operator.endsWith("=") ? 0 : Math.max(Math.abs(test.limit), 1) * Number.EPSILON;
      // The two ends of its range.
      const value = filler ? sign * Number.MAX_VALUE : test.limit + sign * step;
      return [test.key.split(".").reduceRight<unknown>((inner, name) => ({ [name]: inner }), value)];
    }
    case "text": {
      const text = test.pieces.join(word);
      const [skill, ...args] = text.split(" ");
      return [test.key === "invocation" ? { skill, args: args.join(" ") } : { [test.key]: text }];
    }
  }
}

/** Calls that stand for all that the rule matches. */
function samplesOf(rule: Rule): ToolCall[] {
  return FILLERS.flatMap((filler) =>
    inputsFor(rule, filler).map((input) => new ToolCall(rule.tool.join("q7zx"), input)),
  );
}

/** The rule of an earlier list that decides every call which this one matches. */
function shadowOf(rule: Rule, earlier: CompiledPolicy): string | undefined {
  const verdicts = samplesOf(rule).map((call) => judge(earlier, call));
  const [first] = verdicts;
  const by = first?.rules[0];
  if (!by || !verdicts.every(({ why }) => why === first.why && why.endsWith(" matches."))) return undefined;
  return `the ${first.decision} rule ${show(by.text)}${by.file ? ` of ${by.file}` : ""} decides first`;
}

function whyNeverMatches(rule: Rule, list: RuleList, source: RuleSource | undefined): string | undefined {
  const { test } = rule;
  const tool = rule.tool.join("*");
  const known = knownTool(tool);
  // Our own policies have tools of any name, and `shell` or `read` may well be one.
  if (source?.claude && !known && !/[_*]/.test(tool)) return `Claude Code has no tool named ${show(tool)}`;
  if (!source?.claude && /^(bash|webfetch)$/i.test(tool) && known !== tool)
    return `tool names are case-sensitive. Write ${known}`;
  if (/^mcp__[^*]+$/.test(tool) && tool.split("__").length === 2)
    return `it names a server. Write ${show(tool)}__*`;
  if (test.type === "text" && test.key === "domain" && /^[^[].*[/:]/.test(test.pieces.join("*")))
    return "a domain has no scheme, port or path";
  if (test.type === "path") {
    if (/\$\{?[a-z_]+\}?\//i.test(test.pattern.glob) && /\$\\?\{?[A-Z_]{3}/.test(rule.text))
      return "variables are not expanded in a path. Write ~ for the home folder";
    const [, written = ""] = /\((.*)\)$/s.exec(source?.written ?? "") ?? [];
    if (source?.claude && list === "allow" && LOOKS_ABSOLUTE.test(written))
      return `one slash starts at the settings' folder. Write /${show(written)}`;
  }
  if (test.type !== "command") return undefined;
  const words = test.pattern.tokens.map((token) => token?.join("*") ?? "*");
  if (words[0]?.includes(":*")) return ":* is a wildcard only at the end of a rule";
  if (words.some((word) => /^[–—“‘]/.test(word)))
    return 'it has a typographic dash or quote where a shell takes - or "';
  if (source?.claude && test.pattern.fixed.length === words.length) return undefined;
  const notes = samplesOf(rule)
    .map((call) => call.line(test.key))
    .map((line) => (line?.unreadable ?? line?.unsafe)?.why);
  return list === "allow" && notes.every(Boolean)
    ? `no pattern can allow such a line, because ${notes.at(-1)}`
    : undefined;
}

/** The rules that can decide no call. Throws `invalid` for one that does not parse. */
export function lintPolicy(options: PolicyOptions): Finding[] {
  const policy = compilePolicy(options);
  const findings: Finding[] = [];
  for (const list of ["deny", "ask", "allow"] as const) {
    const earlier = {
      ...policy,
      allow: undefined,
      ask: list === "allow" ? policy.ask : [],
      deny: list === "deny" ? [] : policy.deny,
    };
    const loaded = options.sources?.filter((source) => source.list === list) ?? [];
    const known = new Set(loaded.map(({ rule }) => rule));
    // One rule of a file may have become several of ours. It is idle only if they all are.
    const written = new Map<string, { text: string; source?: RuleSource; rules: string[] }>();
    for (const source of loaded) {
      const key = `${source.file}\0${source.written}`;
      written.set(key, written.get(key) ?? { text: source.written, source, rules: [] });
      written.get(key)?.rules.push(source.rule);
    }
    for (const text of options[list] ?? []) if (!known.has(text)) written.set(text, { text, rules: [text] });
    for (const { text, source, rules } of written.values()) {
      if (Object.values(SAFEGUARDS).includes(text) || text.startsWith("defaultMode:")) continue;
      const parsed = rules.map((rule) => parseRule(rule, policy.shapes, policy.pathContext));
      const forAll = (reasonFor: (rule: Rule) => string | undefined): string | undefined =>
        parsed.every(reasonFor) ? reasonFor(parsed[0] as Rule) : undefined;
      const never = forAll((rule) => whyNeverMatches(rule, list, source));
      const reason = never ?? forAll((rule) => shadowOf(rule, earlier));
      if (!reason) continue;
      const message = `The ${list} rule "${show(text)}" ${never ? "never matches" : "is shadowed"}: ${reason}.`;
      findings.push({
        kind: never ? "never_matches" : "shadowed",
        list,
        rule: text,
        file: source?.file,
        message,
      });
    }
  }
  return findings;
}
