import type { ApprovalRule } from "./approvals.ts";
import type { CompiledPolicy } from "./compile.ts";
import { findAllowingRules } from "./match.ts";
import type { Restriction, Rule } from "./rule.ts";
import type { RuleSet } from "./rule-set.ts";
import type { ToolCall } from "./tool-call.ts";

/** What a policy says of one call. */
export interface Decision {
  /** With `ask`, the call waits for an answer from the inbox. */
  readonly decision: "allow" | "ask" | "deny";
  /** The rule or the mode that decided, as a sentence. */
  readonly why: string;
}

/** A rule as its writer spelled it, and the file that it was loaded from. */
export interface DecidingRule {
  readonly text: string;
  readonly file?: string;
}

export interface Verdict extends Decision {
  /** `unreadable` means that a deny rule cannot tell whether it matches, so only a person may allow the call. */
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

type List = "ask" | "deny" | "approvals";

/** What a set of rules says of the call. The set belongs to `owner`: `policy` itself, or one of `policy.kept`. */
function* restrictionsIn(
  set: RuleSet,
  owner: CompiledPolicy,
  policy: CompiledPolicy,
  call: ToolCall,
  cwd: string,
): Iterable<Restriction | undefined> {
  if (owner === policy) return yield set.restriction(call, cwd, policy.shapes);
  // The stored policy and the current one may disagree on the working folder, and on which argument of the tool
  // is a path or a shell line. Either may be right, so the rules are tried with each.
  const folders = new Set([cwd, cwd === policy.kept?.cwd ? owner.pathContext.cwd : cwd]);
  const declaring = [owner.shapes, policy.shapes].filter((shapes) => shapes.has(call.tool));
  for (const folder of folders)
    for (const shapes of declaring.length > 0 ? declaring : [owner.shapes])
      yield set.restriction(call, folder, shapes);
}

const ownersOf = (policy: CompiledPolicy): CompiledPolicy[] => [policy, ...(policy.kept?.policies ?? [])];

/** The approval rules that match a call made in `cwd`, or that cannot tell whether they do. */
export function matchingApprovals(
  policy: CompiledPolicy,
  call: ToolCall,
  cwd: string = policy.pathContext.cwd,
): ApprovalRule[] {
  return ownersOf(policy).flatMap((owner) =>
    owner.approvals
      .filter(({ when }) => [...restrictionsIn(when, owner, policy, call, cwd)].some(Boolean))
      .map(({ rule }) => rule),
  );
}

/** The first rule of the list that matches, or else the first that cannot tell. */
function restrictionOf(
  policy: CompiledPolicy,
  list: List,
  call: ToolCall,
  cwd: string,
): Restriction | undefined {
  if (policy[list].length === 0 && !policy.kept) return undefined;
  let doubtful: Restriction | undefined;
  for (const owner of ownersOf(policy)) {
    for (const set of list === "approvals" ? owner.approvals.map(({ when }) => when) : owner[list]) {
      for (const found of restrictionsIn(set, owner, policy, call, cwd)) {
        if (found && found.doubt === undefined) return found;
        doubtful ??= found;
      }
    }
  }
  return doubtful;
}

function restricted(list: List, { rule, doubt, part }: Restriction): Verdict {
  const deciding = named(rule);
  const decision = doubt === undefined && list === "deny" ? list : "ask";
  return {
    decision,
    source: doubt !== undefined && list === "deny" ? "unreadable" : "rule",
    why: `The ${list === "approvals" ? "approval" : list} rule ${deciding.text} ${doubt === undefined ? "matches" : `cannot be checked: ${doubt}`}.`,
    rules: [deciding],
    ...(decision === "ask" && part !== undefined && { parts: [part] }),
  };
}

/** Decides a call made in `cwd` by one policy: its deny rules, then approvals and ask, then allow, then the mode. */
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
  const approval = restrictionOf(policy, "approvals", call, cwd);
  if (approval && approval.doubt === undefined) return restricted("approvals", approval);
  const asking = restrictionOf(policy, "ask", call, cwd);
  if (asking && asking.doubt === undefined) return restricted("ask", asking);
  const {
    rules: allowing,
    note,
    parts,
  } = findAllowingRules(policy.allow?.candidates(call, cwd) ?? [], call, cwd);
  const { mode } = policy;
  if (allowing.length > 0 || mode !== "deny") {
    if (approval) return restricted("approvals", approval);
    if (asking) return restricted("ask", asking);
  }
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
