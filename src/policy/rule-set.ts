import { type CommandRule, CommandRules } from "./command-rules.ts";
import { restrictsNumber } from "./comparison.ts";
import type { PathContext } from "./file-system.ts";
import { type FileUse, fileUses } from "./file-uses.ts";
import { LiteralIndex, literalsOf } from "./literal-index.ts";
import { spellingsOf, spellingsOfCall } from "./mcp-names.ts";
import { type PathRule, PathRules } from "./path-rules.ts";
import { LINE_KEY, type Restriction, type Rule, type ToolShapes } from "./rule.ts";
import { TextRules } from "./text-rules.ts";
import type { ToolCall } from "./tool-call.ts";
import { matchesPieces } from "./wildcard.ts";

/** The rules of one tool that test the same argument in the same way. Each index is built at its first use. */
interface Group {
  readonly rules: [Rule, ...Rule[]];
  commands?: CommandRules;
  paths?: PathRules;
  texts?: TextRules;
}

function commandsOf(group: Group): CommandRules {
  group.commands ??= new CommandRules(group.rules as CommandRule[]);
  return group.commands;
}

function pathsIn(group: Group): PathRules {
  group.paths ??= new PathRules(group.rules as PathRule[], group.rules[0].pathContext);
  return group.paths;
}

function textsOf(group: Group): TextRules {
  group.texts ??= new TextRules(group.rules);
  return group.texts;
}

/** The tools whose deny and ask rules also apply to the files of other tools, and the uses of a file that each covers. */
const COVERS: ReadonlyMap<string, (use: FileUse) => boolean> = new Map<string, (use: FileUse) => boolean>([
  ["Read", () => true],
  ["Edit", ({ access }) => access === "write"],
  ["Write", ({ access, via }) => access === "write" && via !== "argument"],
]);

/** One list of one policy, filed so that a decision looks only at the rules that could match. */
export class RuleSet {
  readonly #context: PathContext;
  readonly #order: ReadonlyMap<Rule, number>;
  /** By the tool as the rule writes it, and as clients would respell it. */
  readonly #groups = new Map<string, Map<string, Group>>();
  readonly #wildcardTools: LiteralIndex<string> | undefined;

  constructor(rules: readonly Rule[], context: PathContext) {
    this.#context = context;
    this.#order = new Map(rules.map((rule, at) => [rule, at]));
    for (const rule of rules) {
      const { type, key, optional }: { type: string; key?: string; optional?: boolean } = rule.test;
      const kind = `${type} ${key} ${optional}`;
      for (const tool of spellingsOf(rule.tool.join("*"))) {
        const groups = this.#groups.get(tool) ?? new Map<string, Group>();
        this.#groups.set(tool, groups);
        const group = groups.get(kind);
        if (group) group.rules.push(rule);
        else groups.set(kind, { rules: [rule] });
      }
    }
    const wildcards = [...this.#groups.keys()].filter((tool) => tool.includes("*"));
    this.#wildcardTools = wildcards.length > 0 ? new LiteralIndex(wildcards, literalsOf) : undefined;
  }

  /** The rules that may help to allow a call made in `cwd`, in the order of the list. Some may not match it. */
  candidates(call: ToolCall, cwd: string): Rule[] {
    const found = new Set<Rule>();
    const add = (rules: Iterable<Rule>): void => {
      for (const rule of rules) found.add(rule);
    };
    for (const group of this.#groupsOf(call.tool)) {
      const { test } = group.rules[0];
      if (test.type === "command") {
        // One pattern is always a candidate, so that the decision can say why no pattern allows the line.
        found.add(group.rules[0]);
        for (const line of call.lines(test.key) ?? [])
          for (const command of line.all) add(commandsOf(group).candidates(command));
      } else if (test.type === "path") {
        const context = { ...this.#context, cwd };
        const names = call
          .files(test.key)
          .flatMap(({ path }) => (path && call.resolve(path, context)?.names) || []);
        add(pathsIn(group).candidates(names));
      } else if (test.type === "text" || test.type === "line")
        add(textsOf(group).candidates(call.text(test.key) ?? ""));
      else add(group.rules);
    }
    return [...found].sort((a, b) => this.#rank({ rule: a }) - this.#rank({ rule: b }));
  }

  /** As a deny or ask list: the first rule that matches a call made in `cwd`, or else the first that cannot tell. */
  restriction(call: ToolCall, cwd: string, shapes: ToolShapes): Restriction | undefined {
    let best: Restriction | undefined;
    let uses: FileUse[] | undefined;
    const usesOf = (pathKey?: string): FileUse[] => {
      const [shape, context] = [shapes.get(call.tool), { ...this.#context, cwd }];
      // A policy further down may declare another argument as the path. A rule keeps the one that it was written for.
      if (pathKey !== undefined && pathKey !== shape?.path) return fileUses(call, { path: pathKey }, context);
      uses ??= fileUses(call, shape, context);
      return uses;
    };
    const take = (found: Iterable<Restriction>): void => {
      for (const each of found) if (!best || this.#rank(each) < this.#rank(best)) best = each;
    };
    for (const tool of spellingsOfCall(call.tool))
      for (const group of this.#groupsOf(tool)) take(ownRestrictions(group, call, shapes, usesOf));
    if (call.tool !== "Bash")
      for (const group of this.#groupsNamed("Bash")) take(shellRestrictions(group, call));
    for (const [tool, covers] of COVERS) {
      if (tool === call.tool) continue;
      for (const group of this.#groupsNamed(tool))
        take(fileRestrictions(group, call, usesOf().filter(covers)));
    }
    return best;
  }

  #rank({ rule, doubt }: Restriction): number {
    return (this.#order.get(rule) as number) + (doubt === undefined ? 0 : this.#order.size);
  }

  /** The groups of the rules that spell their tool exactly so, be it with wildcards. */
  #groupsNamed(tool: string): Iterable<Group> {
    return this.#groups.get(tool)?.values() ?? [];
  }

  #groupsOf(tool: string): Group[] {
    const groups = [...this.#groupsNamed(tool)];
    for (const pattern of this.#wildcardTools?.find(tool) ?? []) {
      if (matchesPieces(pattern.split("*"), tool)) groups.push(...this.#groupsNamed(pattern));
    }
    return groups;
  }
}

const missing = (rule: Rule, key: string): Restriction => ({
  rule,
  doubt: `the input has no usable "${key}"`,
});

function* numberRestrictions({ rules }: Group, { input }: ToolCall): Iterable<Restriction> {
  for (const rule of rules) {
    if (rule.test.type !== "number") continue;
    const matched = restrictsNumber(rule.test, input);
    if (matched) yield { rule };
    else if (matched === undefined) yield { rule, doubt: `the input has no number in "${rule.test.key}"` };
  }
}

/** What the rules say of the shell lines in the argument `key`. Without `key`, of the lines that `Bash` rules apply to. */
function* lineRestrictions(group: Group, call: ToolCall, key?: string): Iterable<Restriction> {
  const [first] = group.rules;
  const lines = call.lines(key);
  if (!lines) yield missing(first, key ?? "command");
  for (const line of lines ?? []) {
    yield* first.test.type === "command"
      ? commandsOf(group).restrictions(line)
      : textsOf(group).restrictionsInLine(line.text);
  }
}

const isAboutLines = ({ test }: Rule): boolean =>
  test.type === "command" || test.type === "line" || (test.type === "text" && test.key === LINE_KEY);

/** What the rules that name the call's own tool say. */
function ownRestrictions(
  group: Group,
  call: ToolCall,
  shapes: ToolShapes,
  uses: (pathKey: string) => FileUse[],
): Iterable<Restriction> {
  const [rule] = group.rules;
  const { test } = rule;
  if (test.type === "any") return [{ rule }];
  if (test.type === "number") return numberRestrictions(group, call);
  if (test.type === "path") return pathsIn(group).restrictions(uses(test.key), call);
  const lineKey = test.type === "text" ? shapes.get(call.tool)?.command : test.key;
  if (lineKey !== undefined && isAboutLines(rule)) return lineRestrictions(group, call, lineKey);
  const text = call.text(test.key);
  if (text !== undefined) return textsOf(group).restrictions(text);
  return test.type === "text" && test.optional && !call.has(test.key) ? [] : [missing(rule, test.key)];
}

/** What the rules of `Bash` say of another tool's shell lines. */
function shellRestrictions(group: Group, call: ToolCall): Iterable<Restriction> {
  const [rule] = group.rules;
  if (rule.test.type === "any") return call.lines()?.length === 0 ? [] : [{ rule }];
  return isAboutLines(rule) ? lineRestrictions(group, call) : [];
}

/** What the rules of `Read`, `Edit` or `Write` say of the files that another tool uses. */
function fileRestrictions(group: Group, call: ToolCall, uses: readonly FileUse[]): Iterable<Restriction> {
  const [rule] = group.rules;
  if (rule.test.type === "path") return pathsIn(group).restrictions(uses, call);
  // A rule without a path is about its tool, and about calls that an adapter says do that tool's work.
  const access = rule.tool[0] === "Read" ? "read" : "write";
  const same = rule.tool[0] !== "Write" && uses.some((use) => use.via === "touches" && use.access === access);
  return rule.test.type === "any" && same ? [{ rule }] : [];
}
