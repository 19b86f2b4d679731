import { homedir } from "node:os";
import { Recent } from "../util/recent.ts";
import type { ApprovalRule } from "./approvals.ts";
import { diskIgnoresCase, type FileSystem, type PathContext, pathsOf, type Realpath } from "./file-system.ts";
import { parseRule, type RuleSource, type ToolShapes } from "./rule.ts";
import { RuleSet } from "./rule-set.ts";
import type { ToolShape } from "./tool-call.ts";

/** Rules such as `Bash(git *)`, `Read(src/**)` and `Refund(usd:>500)`. They apply in the order deny, approvals, ask, allow. */
export interface PolicyOptions {
  /** What happens to a call that no rule matches. Default `ask`. */
  readonly mode?: "ask" | "allow" | "deny" | undefined;
  /** Calls that run without asking. An agent's list replaces the one that it would inherit. */
  readonly allow?: readonly string[] | undefined;
  /** Calls that ask, even if an allow rule matches. An agent's list adds to those that it inherits. */
  readonly ask?: readonly string[] | undefined;
  /** Calls that never run, whoever allows them. An agent's list adds to those that it inherits. */
  readonly deny?: readonly string[] | undefined;
  /** Calls that always ask, with who may answer them. A call that several match must meet each. */
  readonly approvals?: readonly ApprovalRule[] | undefined;
  /** Where relative paths start. Default: the process's working folder. */
  readonly cwd?: string | undefined;
  /** Which argument of which tool is a shell line or a path. `Bash`, `Read`, `Write` and `Edit` are known. */
  readonly tools?: Readonly<Record<string, ToolShape>> | undefined;
  /** Resolves links on another file system: gives the real path, or throws if there is none. `false` follows no links. */
  readonly realpath?: Realpath | undefined;
  /** How another file system spells its paths. Default: as this machine's does. */
  readonly fileSystem?: FileSystem | undefined;
  /** Which file each rule came from. `loadPolicy` fills it in. */
  readonly sources?: readonly RuleSource[] | undefined;
}

export type RuleList = RuleSource["list"];

const FILE: ToolShape = { path: "file_path" };
export const BUILT_IN_SHAPES: ToolShapes = new Map([
  ["Bash", { command: "command" }],
  ["Read", FILE],
  ["Write", FILE],
  ["Edit", FILE],
]);

export interface CompiledPolicy {
  readonly options: PolicyOptions;
  readonly above: CompiledPolicy | undefined;
  readonly mode: NonNullable<PolicyOptions["mode"]>;
  readonly pathContext: PathContext;
  readonly shapes: ToolShapes;
  readonly allow: RuleSet | undefined;
  /** One set for each ancestor's policy that has such rules, topmost first, and then this policy's. */
  readonly ask: readonly RuleSet[];
  readonly deny: readonly RuleSet[];
  /** Its own and those of the policies above it. */
  readonly approvals: readonly { readonly rule: ApprovalRule; readonly when: RuleSet }[];
  /** The deny, ask and approval rules that a stored session had in an earlier process. They still apply. */
  readonly kept: KeptPolicies | undefined;
}

export interface KeptPolicies {
  readonly policies: readonly CompiledPolicy[];
  /** The working folder of this process's topmost policy. */
  readonly cwd: string;
}

function pathContextOf(options: PolicyOptions, above?: PathContext): PathContext {
  if (above && !options.cwd && !options.fileSystem && options.realpath === undefined) return above;
  const windows = options.fileSystem?.windows ?? above?.fileSystem?.windows;
  const context = {
    cwd: pathsOf({ fileSystem: { windows } }).resolve(above?.cwd ?? "", options.cwd ?? ""),
    realpath: options.realpath ?? above?.realpath ?? true,
    fileSystem: { windows },
  };
  const ignoreCase =
    options.fileSystem?.ignoreCase ?? (above?.fileSystem?.ignoreCase || diskIgnoresCase(context));
  return { cwd: context.cwd, realpath: context.realpath, fileSystem: { windows, ignoreCase } };
}

/**
 * A worker opens every session with the same policy, and parsing and indexing its rules costs more than a short run.
 * Sessions can share the result, since a decision changes nothing in it and looks at the disk anew.
 */
const topmost = new Recent<string, CompiledPolicy>(16);

/** Parses the rules of options whose types have been checked. Throws `invalid` for a rule that does not parse. */
export function compilePolicy(options: PolicyOptions, above?: CompiledPolicy): CompiledPolicy {
  const pathContext = pathContextOf(options, above?.pathContext);
  if (above || typeof options.realpath === "function") return parsePolicy(options, pathContext, above);
  const json = JSON.stringify(options);
  const key = [
    json,
    pathContext.cwd,
    pathContext.fileSystem?.ignoreCase,
    json.includes("~") && homedir(),
  ].join("\0");
  const compiled = topmost.get(key) ?? parsePolicy(JSON.parse(json) as PolicyOptions, pathContext, undefined);
  topmost.set(key, compiled);
  return compiled;
}

function parsePolicy(
  options: PolicyOptions,
  pathContext: PathContext,
  above: CompiledPolicy | undefined,
): CompiledPolicy {
  const shapes = new Map([...(above?.shapes ?? BUILT_IN_SHAPES), ...Object.entries(options.tools ?? {})]);
  const sources = new Map(
    options.sources?.toReversed().map((source) => [`${source.list} ${source.rule}`, source]),
  );
  const parse = (list: RuleList): RuleSet[] => {
    const rules = (options[list] ?? []).map((text) => ({
      ...parseRule(text, shapes, pathContext),
      source: sources.get(`${list} ${text}`),
    }));
    return rules.length > 0 ? [new RuleSet(rules, pathContext)] : [];
  };
  return {
    options,
    above,
    mode: options.mode ?? above?.mode ?? "ask",
    pathContext,
    shapes,
    allow: options.allow ? parse("allow")[0] : above?.allow,
    ask: [...(above?.ask ?? []), ...parse("ask")],
    deny: [...(above?.deny ?? []), ...parse("deny")],
    approvals: [
      ...(above?.approvals ?? []),
      ...(options.approvals ?? []).map((rule) => ({
        rule,
        when: new RuleSet([parseRule(rule.when, shapes, pathContext)], pathContext),
      })),
    ],
    kept: above?.kept,
  };
}
