import { listFolder, MOST_ENTRIES, type WorkBudget } from "./disk-search.ts";
import { comparable, fold, isLocal, type PathContext, pathsOf } from "./file-system.ts";
import type { FileUse } from "./file-uses.ts";
import { LinkedBases } from "./linked-bases.ts";
import { LiteralIndex, literalsOf } from "./literal-index.ts";
import { globMatcher, hasWildcard, type PathPattern, pathRestriction, unescapeGlob } from "./path-pattern.ts";
import { expandPath, realCwd, resolveIn } from "./paths.ts";
import type { Restriction, Rule } from "./rule.ts";
import type { ToolCall } from "./tool-call.ts";
import { segmentMatcher } from "./wildcard.ts";

export type PathRule = Rule & { readonly test: { readonly pattern: PathPattern } };

type NamedUse = Extract<FileUse, { path: string }>;
type Matching = (names: readonly string[]) => PathRule[];

/** What every path that the rule matches contains. Brackets may list choices, and `..` takes a name back. */
function literalsIn({ test }: PathRule): string[] {
  const certain = test.pattern.glob.replace(/^.*\.\.(\/|$)/s, "").replace(/[[{(].*[\]})]|\\./gs, " ");
  return certain.includes("|") ? [] : literalsOf(certain);
}

const isSimple = (glob: string): boolean =>
  glob.length < 200 && !/[(!]|\.\./.test(glob) && glob.split(/\*+|\{/).length <= 5;

/** A folder in `comparable` form, and each folder above it. */
function withAncestors(folder: string): string[] {
  return folder.split("/").map((_, at, names) => names.slice(0, at + 1).join("/"));
}

/** The path patterns of one list for one tool, filed by the names in them. */
export class PathRules {
  readonly #rules: readonly PathRule[];
  readonly #context: PathContext;
  readonly #index: LiteralIndex<PathRule>;
  readonly #linked: LinkedBases<PathRule>;
  /** A rule that matches at any depth, if there is one. */
  readonly #anywhere: PathRule | undefined;
  #bases: { cwd: string; at: Map<string, PathRule>; below: Map<string, PathRule> } | undefined;
  #names: string[] | undefined;

  constructor(rules: readonly PathRule[], context: PathContext) {
    this.#rules = rules;
    this.#context = context;
    this.#index = new LiteralIndex(rules, literalsIn);
    this.#linked = new LinkedBases(
      context,
      rules.flatMap((rule) => rule.test.pattern.readings.map(({ base }) => [base, rule] as const)),
    );
    this.#anywhere = rules.find(({ test }) => test.pattern.readings.some(({ name }) => name));
  }

  /** At least the rules that match one of the names. */
  candidates(names: readonly string[], linked = this.#linked.current()): Set<PathRule> {
    return this.#index.find(names.join("/"), new Set(linked));
  }

  *restrictions(uses: readonly FileUse[], call: ToolCall): Iterable<Restriction> {
    if (uses.length === 0) return;
    const linked = this.#linked.current();
    const tests = new Map<PathRule, (name: string) => boolean>();
    const matching: Matching = (names) =>
      [...this.candidates(names, linked)].filter((rule) => {
        const test = tests.get(rule) ?? pathRestriction(rule.test.pattern, this.#context);
        tests.set(rule, test);
        return names.some(test);
      });
    const budget = { left: MOST_ENTRIES };
    for (const use of uses)
      for (const found of this.#ofUse(use, call, linked[0], budget, matching))
        yield { ...found, part: use.part };
  }

  *#ofUse(
    use: FileUse,
    call: ToolCall,
    linked: PathRule | undefined,
    budget: WorkBudget,
    matching: Matching,
  ): Iterable<Restriction> {
    const rule = this.#rules[0] as Rule;
    if ("unknown" in use) return yield { rule, doubt: use.unknown };
    const target = call.resolve(use.path, { ...this.#context, cwd: use.cwd });
    if (!target && use.access !== "list") yield { rule, doubt: "a path cannot be followed" };
    const matched = target ? matching(target.names) : [];
    for (const each of matched) yield { rule: each };
    if (!target || matched.length > 0 || use.access === "list") return;
    if (use.glob) yield* this.#inGlob(use, use.glob, call, budget, matching);
    else if (use.enters) yield* this.#inFolder(use, linked, budget, matching);
  }

  /** A glob such as `.e*` could come to match a name that a rule spells out, though no such file is to be seen. */
  *#inGlob(
    { cwd, path }: NamedUse,
    glob: string,
    call: ToolCall,
    budget: WorkBudget,
    matching: Matching,
  ): Iterable<Restriction> {
    const context = { ...this.#context, cwd };
    this.#names ??= [
      ...new Set(
        this.#rules.flatMap(({ test }) => test.pattern.glob.split("/").filter((name) => !hasWildcard(name))),
      ),
    ].map(unescapeGlob);
    let paths: string[][] = [[]];
    for (const segment of glob.split("/")) {
      // On a disk that can be seen, `*` and `*.json` stand for what is there.
      const open = hasWildcard(segment) && !(isLocal(context) && segment.startsWith("*"));
      const names = [unescapeGlob(segment), ...(open ? this.#names.filter(segmentMatcher(segment)) : [])];
      paths = paths.flatMap((start) => names.map((name) => [...start, name]));
      budget.left -= 10 * (paths.length - 1);
      if (budget.left < 0)
        return yield { rule: this.#rules[0] as Rule, doubt: `${path} may match too many files` };
    }
    for (const names of paths.slice(1)) {
      const [rule] = matching(call.resolve(names.join("/"), context)?.names ?? []);
      if (rule) return yield { rule, doubt: `${path} may match ${names.join("/")}` };
    }
  }

  /** A search, copy or removal of a folder also reaches the files in it. */
  *#inFolder(
    { cwd, path, enters, only }: NamedUse,
    linked: PathRule | undefined,
    budget: WorkBudget,
    matching: Matching,
  ): Iterable<Restriction> {
    const context = { ...this.#context, cwd };
    const folder = resolveIn(context, expandPath(path, context));
    if (folder === undefined) return;
    const key = comparable(folder, context);
    const { at, below } = this.#basesNow();
    const within = below.get(key);
    if (!isLocal(context)) {
      if (within) yield { rule: within, doubt: `${path} may hold a file that it covers` };
      return;
    }
    const rule =
      within ??
      this.#anywhere ??
      linked ??
      withAncestors(key)
        .map((each) => at.get(each))
        .find(Boolean);
    if (!rule) return;
    // The glob is an agent's. One that could make its regular expression slow is taken to match everything.
    const wanted =
      only === undefined || !isSimple(only)
        ? undefined
        : globMatcher(`**/${fold(only.replace(/^\.?\//, ""), context)}`);
    const entries = budget.left < 0 ? [] : listFolder(folder, enters === "all");
    budget.left -= entries.length;
    for (const { relative, kind } of entries) {
      const name = `${key}/${fold(relative, context)}`;
      if (wanted && (kind === "folder" || !wanted(name.slice(1)))) continue;
      const real = kind === "link" ? resolveIn(context, `${folder}/${relative}`) : undefined;
      const [found] = matching(real ? [name, comparable(real, context)] : [name]);
      if (found) return yield { rule: found, doubt: `the folder ${path} holds ${relative}` };
    }
    if (budget.left < 0) yield { rule, doubt: `the folder ${path} holds too many files to check` };
  }

  /** For a folder, a rule whose fixed start is that folder, and one whose start lies in it. */
  #basesNow(): { at: Map<string, PathRule>; below: Map<string, PathRule> } {
    const context = this.#context;
    const cwd = realCwd(context);
    if (this.#bases?.cwd === cwd) return this.#bases;
    this.#bases = { cwd, at: new Map(), below: new Map() };
    for (const rule of this.#rules.toReversed()) {
      const base = comparable(pathsOf(context).resolve(cwd, rule.test.pattern.base), context);
      this.#bases.at.set(base, rule);
      for (const folder of withAncestors(base)) this.#bases.below.set(folder, rule);
    }
    return this.#bases;
  }
}
