import type { Answer, Coverage, InboxRequest, RememberedRule } from "../mailbox/request-schema.ts";
import { coverageOf, wholeInputOf, widenTo } from "../policy/coverage.ts";
import type { PolicyLayer } from "../policy/layer.ts";
import { findAllowingRules } from "../policy/match.ts";
import { parseRule } from "../policy/rule.ts";
import { suggestRule } from "../policy/suggestion.ts";
import { ToolCall } from "../policy/tool-call.ts";
import { SealboxError } from "../util/errors.ts";
import { copyJson, defined } from "../util/json.ts";
import type { Draft } from "./draft.ts";
import type { Principal, RequestManager } from "./request-manager.ts";

/** The input that a coverage is made from has passed the session's limits already. */
const UNLIMITED = { valueBytes: Infinity, nesting: Infinity };

/** What an allow with `remember` would save for this request. `undefined` if that is not on offer. */
export function savesOf(
  { tool, input, touches, options, asked_by }: Draft,
  layer: PolicyLayer,
): InboxRequest["saves"] {
  if (tool === undefined || !(options.includes("session") || options.includes("always"))) return undefined;
  const call = new ToolCall(tool, input, touches);
  const exact = coverageOf(call, layer.shapes.get(tool), layer.pathContext);
  const rule = asked_by === "mode" ? suggestRule(call, layer) : undefined;
  const suggested = rule === undefined ? undefined : widenTo(rule, exact);
  return copyJson({ exact, suggested }, "A rule", UNLIMITED, { frozen: true });
}

/** In a run of a schedule, an approval that may be allowed always may also be allowed for that schedule alone. */
export function offerFor(
  schedule: RememberedRule["schedule"],
  { kind, options }: Draft,
): Pick<InboxRequest, "options" | "schedule"> | undefined {
  if (!schedule || kind !== "approval" || !options.includes("always")) return undefined;
  const offered = options.flatMap((option) => (option === "always" ? ["schedule", option] : option));
  return { options: Object.freeze(offered), schedule: schedule.name };
}

/** The rule that this answer to `request` saves for `call`. Throws `invalid` for a `rule` that does not cover it. */
export function ruleToSave(
  { context, schedule }: RequestManager,
  request: InboxRequest,
  answer: Extract<Answer, { behavior: "allow" }>,
  call: ToolCall,
): RememberedRule | undefined {
  if (!answer.remember) return undefined;
  const { layer } = context.principal(request.agent_id) as Principal;
  const shape = layer.shapes.get(call.tool);
  // What was shown is what is saved, even if a link or the policy's folder has changed since.
  const shown = answer.updatedInput === undefined ? request.saves?.exact : undefined;
  const exact: Coverage = shown ?? coverageOf(call, shape, layer.pathContext);
  const pathContext = { ...layer.pathContext, cwd: exact.cwd };
  const rule = answer.rule === undefined ? undefined : parseRule(answer.rule, layer.shapes, pathContext);
  if (rule && findAllowingRules([rule], call, pathContext.cwd).rules.length === 0) {
    throw new SealboxError(
      "invalid",
      `The rule ${rule.text} does not cover this call. Widen it, or leave it out to remember the call itself.`,
    );
  }
  return defined({
    id: context.ids("rule"),
    ...(rule ? widenTo(rule.text, exact) : exact.literal === undefined ? wholeInputOf(call, exact) : exact),
    shape: rule && shape,
    remember: answer.remember,
    schedule: answer.remember === "schedule" ? schedule : undefined,
    session: context.name,
    created_at: context.clock.now(),
  });
}
