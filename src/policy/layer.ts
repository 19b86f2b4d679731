import * as z from "zod/mini";
import { validate } from "../util/validate.ts";
import { type ApprovalRule, approvalRuleSchema } from "./approvals.ts";
import { type CompiledPolicy, compilePolicy, type PolicyOptions } from "./compile.ts";
import type { PathContext, Realpath } from "./file-system.ts";
import { type Decision, type FindRemembered, judge, matchingApprovals, type Verdict } from "./judge.ts";
import type { ToolShapes } from "./rule.ts";
import { compileRestrictions, type StoredRestrictions } from "./stored-restrictions.ts";
import { ToolCall } from "./tool-call.ts";

export type { Decision, FindRemembered, PolicyOptions, Verdict };

/** A policy that is used without a runtime. */
export interface Policy {
  /** Decides at once, in the order deny, approvals, ask, allow, mode. It runs nothing. */
  decide(tool: string, input?: unknown): Decision;
}

export const policySchema = z.lazy(() => {
  const rules = z.optional(z.array(z.string()));
  const argument = z.optional(z.string());
  const flag = z.optional(z.boolean());
  return z.strictObject({
    mode: z.optional(z.enum(["ask", "allow", "deny"])),
    allow: rules,
    ask: rules,
    deny: rules,
    approvals: z.optional(z.array(approvalRuleSchema)),
    cwd: z.optional(z.string().check(z.minLength(1))),
    tools: z.optional(z.record(z.string(), z.strictObject({ command: argument, path: argument }))),
    fileSystem: z.optional(z.strictObject({ windows: flag, ignoreCase: flag })),
    sources: z.optional(
      z.array(
        z.strictObject({
          list: z.enum(["allow", "ask", "deny"]),
          rule: z.string(),
          written: z.string(),
          file: z.string(),
          claude: flag,
        }),
      ),
    ),
    realpath: z.optional(
      z.custom<Realpath>(
        (given) => ["function", "boolean"].includes(typeof given),
        "expected a function or false",
      ),
    ),
  });
});

const STRICTNESS = { allow: 0, ask: 1, deny: 2 } as const;
const SEVERITY = { mode: 0, rule: 1, unreadable: 2 } as const;

function stricter(a: Verdict, b: Verdict): Verdict {
  const ahead = STRICTNESS[b.decision] - STRICTNESS[a.decision];
  return (ahead || (a.decision !== "allow" && SEVERITY[b.source] - SEVERITY[a.source]) || 0) > 0 ? b : a;
}

/** One agent's own policy options, combined with those that it inherits from its ancestors. */
export class PolicyLayer {
  readonly #parent: PolicyLayer | undefined;
  readonly #trusted: boolean;
  #compiled: CompiledPolicy;
  #kept: { readonly rules: StoredRestrictions; readonly untilSet: boolean } | undefined;

  /** A layer that is not `trusted` can only take rights away. */
  constructor(options?: PolicyOptions, parent?: PolicyLayer, trusted = true) {
    this.#parent = parent;
    this.#trusted = trusted;
    this.#compiled = compilePolicy(
      options === undefined ? {} : validate(policySchema, options, "policy"),
      parent ? parent.#current() : undefined,
    );
  }

  get options(): PolicyOptions {
    return this.#compiled.options;
  }

  get pathContext(): PathContext {
    return this.#current().pathContext;
  }

  get shapes(): ToolShapes {
    return this.#current().shapes;
  }

  get keepsRules(): boolean {
    return this.#kept !== undefined;
  }

  /**
   * Adds the deny, ask and approval rules that a stored session had in an earlier process. This layer must be the
   * topmost. With `untilSet`, the next `set` drops them.
   */
  keep(rules: StoredRestrictions, { untilSet }: { readonly untilSet: boolean }): void {
    const { pathContext } = this.#compiled;
    const kept = { policies: compileRestrictions(rules, pathContext), cwd: pathContext.cwd };
    this.#kept = { rules, untilSet };
    this.#compiled = { ...this.#compiled, kept };
  }

  set(options: PolicyOptions): void {
    const next = validate(policySchema, options, "policy");
    this.#compiled = compilePolicy(next, this.#compiled.above);
    if (this.#kept?.untilSet) this.#kept = undefined;
    if (this.#kept) this.keep(this.#kept.rules, this.#kept);
  }

  decide(call: ToolCall, recall?: FindRemembered, cwd: string = this.pathContext.cwd): Verdict {
    const own = judge(this.#current(), call, cwd, recall);
    const parent = this.#trusted ? undefined : this.#parent;
    return parent ? stricter(own, parent.decideFor(call, cwd, recall)) : own;
  }

  /** The decision for a descendant in `cwd`. A relative path has to pass from both folders. */
  decideFor(call: ToolCall, cwd: string, recall?: FindRemembered): Verdict {
    const there = this.decide(call, recall, cwd);
    return cwd === this.pathContext.cwd ? there : stricter(there, this.decide(call, recall));
  }

  /**
   * The approval rules that match the call, whatever is decided. The ancestors are asked too, so that an agent
   * cannot escape a rule by changing its own `cwd` or `tools`.
   */
  approvalsFor(call: ToolCall, cwd: string = this.pathContext.cwd): ApprovalRule[] {
    const current = this.#current();
    if (current.approvals.length === 0 && !current.kept) return [];
    const folders = new Set([cwd, this.pathContext.cwd]);
    const own = [...folders].flatMap((folder) => matchingApprovals(current, call, folder));
    return [...new Set([...(this.#parent?.approvalsFor(call, cwd) ?? []), ...own])];
  }

  /** Why a deny rule refuses the call, if one does. */
  denialReason(call: ToolCall): string | undefined {
    if (!this.#hasDenyRules()) return undefined;
    const { decision, source, why } = this.decide(call);
    return decision === "deny" && source === "rule" ? why : undefined;
  }

  /** The verdict of the deny rules alone, whatever the mode. */
  decideByDenyRules(call: ToolCall): Verdict {
    const current = this.#current();
    const kept = current.kept && {
      ...current.kept,
      policies: current.kept.policies.map((each) => ({ ...each, ask: [], approvals: [] })),
    };
    const policy: CompiledPolicy = {
      ...current,
      mode: "allow",
      allow: undefined,
      ask: [],
      approvals: [],
      kept,
    };
    const own = judge(policy, call);
    return this.#trusted || !this.#parent ? own : stricter(own, this.#parent.decideByDenyRules(call));
  }

  /** A layer has the deny rules of all its ancestors, so there is no need to ask them. */
  #hasDenyRules(): boolean {
    const { deny, kept } = this.#current();
    return deny.length > 0 || kept !== undefined;
  }

  #current(): CompiledPolicy {
    const above = this.#parent ? this.#parent.#current() : undefined;
    const { options, shapes } = this.#compiled;
    // An ancestor's policy was replaced. This layer keeps the `tools` that it had, since its rules may need them to parse.
    if (above !== this.#compiled.above) {
      this.#compiled = compilePolicy({ ...options, tools: Object.fromEntries(shapes) }, above);
    }
    return this.#compiled;
  }
}

/** A policy on its own, without a runtime. Throws `invalid` for a rule that does not parse. */
export function createPolicy(options: PolicyOptions = {}): Policy {
  const layer = new PolicyLayer(options);
  return {
    decide(tool, input) {
      const { decision, why } = layer.decide(new ToolCall(tool, input));
      return { decision, why };
    },
  };
}
