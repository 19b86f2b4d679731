import type { CompiledPolicy } from "./compile.ts";
import { findAllowingRules } from "./match.ts";
import type { Restriction, Rule } from "./rule.ts";
import type { ToolCall } from "./tool-call.ts";

export interface Decision {
  readonly decision: "allow" | "ask" | "deny";
  readonly why: string;
}

/** A rule as its writer spelled it, and the file that it was loaded from. */
export interface DecidingRule {
  readonly text: string;
  readonly file?: string;
}

export interface Verdict extends Decision {
  readonly source: "rule" | "mode" | "unreadable";
  /** The policy's rules behind the decision. None for the mode or a remembered rule. */
  readonly rules: readonly DecidingRule[];
  /** The parts of a shell line that made it ask, or that no rule allows. */
  readonly parts?: readonly string[] | undefined;
}

/** Says which remembered rule covers the call, if one does. */
export type FindRemembered = () => string | undefined;

function named({ text, source }: Rule): DecidingRule {
  return source ? { text: source.written, file: source.file } : { text };
}

/** What each set of deny or ask rules says of the call. */
function* restrictionsOf(
  policy: CompiledPolicy,
  list: "ask" | "deny",
  call: ToolCall,
  cwd: string,
): Iterable<Restriction | undefined> {
  for (const set of policy[list]) yield set.restriction(call, cwd, policy.shapes);
  for (const kept of policy.kept?.policies ?? []) {
    // Either policy may be the one that is right about where the tool's paths start, and about its arguments.
    const folders = new Set([cwd, cwd === policy.kept?.cwd ? kept.pathContext.cwd : cwd]);
    const declaring = [kept.shapes, policy.shapes].filter((shapes) => shapes.has(call.tool));
    for (const set of kept[list])
      for (const folder of folders)
        for (const shapes of declaring.length > 0 ? declaring : [kept.shapes])
          yield set.restriction(call, folder, shapes);
  }
}

function restrictionOf(
  policy: CompiledPolicy,
  list: "ask" | "deny",
  call: ToolCall,
  cwd: string,
): Restriction | undefined {
  let doubtful: Restriction | undefined;
  for (const found of restrictionsOf(policy, list, call, cwd)) {
    if (found && found.doubt === undefined) return found;
    doubtful ??= found;
  }
  return doubtful;
}

function restricted(list: "ask" | "deny", { rule, doubt, part }: Restriction): Verdict {
  const deciding = named(rule);
  const decision = doubt === undefined ? list : "ask";
  return {
    decision,
    source: doubt !== undefined && list === "deny" ? "unreadable" : "rule",
    why: `The ${list} rule ${deciding.text} ${doubt === undefined ? "matches" : `cannot be checked: ${doubt}`}.`,
    rules: [deciding],
    ...(decision === "ask" && part !== undefined && { parts: [part] }),
  };
}

/** Decides a call made in `cwd` by one policy: its deny rules, then ask, then allow, then the mode. */
export function judge(
  policy: CompiledPolicy,
  call: ToolCall,
  cwd: string = policy.pathContext.cwd,
  recall?: FindRemembered,
): Verdict {
  const denial = restrictionOf(policy, "deny", call, cwd);
  if (denial && denial.doubt === undefined) return restricted("deny", denial);
  const open = decideUndenied(policy, call, cwd, denial ? undefined : recall);
  return denial && open.decision !== "deny" ? restricted("deny", denial) : open;
}

/** The decision on a call that no deny rule matches. */
function decideUndenied(
  policy: CompiledPolicy,
  call: ToolCall,
  cwd: string,
  recall: FindRemembered | undefined,
): Verdict {
  const asking = restrictionOf(policy, "ask", call, cwd);
  if (asking && asking.doubt === undefined) return restricted("ask", asking);
  const {
    rules: allowing,
    note,
    parts,
  } = findAllowingRules(policy.allow?.candidates(call, cwd) ?? [], call, cwd);
  const { mode } = policy;
  if (asking && (allowing.length > 0 || mode !== "deny")) return restricted("ask", asking);
  if (allowing.length > 0) {
    const all = allowing.map(named);
    const rules = all.length === 1 ? all : [...new Map(all.map((rule) => [rule.text, rule])).values()];
    return {
      decision: "allow",
      source: "rule",
      why: `Allowed by ${rules.map(({ text }) => text).join(" and ")}.`,
      rules,
    };
  }
  const remembered = mode === "ask" ? recall?.() : undefined;
  if (remembered)
    return {
      decision: "allow",
      source: "rule",
      why: `Allowed by the remembered rule ${remembered}.`,
      rules: [],
    };
  const unmatched = note ? `No pattern can allow this line, because ${note}` : "No rule matches";
  const why = `${unmatched}, and the mode is "${mode}".`;
  return { decision: mode, source: "mode", why, rules: [], ...(mode !== "allow" && { parts }) };
}
