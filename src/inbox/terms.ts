import type { InboxRequest, Term } from "../mailbox/request-schema.ts";
import type { PolicyLayer } from "../policy/layer.ts";
import { ToolCall } from "../policy/tool-call.ts";
import { canonicalJson, copyJson } from "../util/json.ts";

const UNLIMITED = { valueBytes: Infinity, nesting: Infinity };

/**
 * The terms that the request has, and after them those that `policy.approvals` adds for its input. An edit may
 * therefore add terms, and never takes one away. `undefined` if there are none.
 */
export function termsFor(
  { tool, input, touches, terms: fixed = [] }: InboxRequest,
  layer: PolicyLayer,
  now: number,
): readonly Term[] | undefined {
  if (tool === undefined) return undefined;
  const added = layer
    .approvalsFor(new ToolCall(tool, input, touches))
    .filter(({ when }) => !fixed.some((term) => term.when === when))
    .map(({ when, inbox, count = 1, escalate = [] }): Term => {
      const escalations = escalate.map((step) => ({ at: now + step.afterMs, inbox: step.inbox }));
      return { when, inbox, count, escalations: escalations.sort((a, b) => a.at - b.at) };
    });
  // A session and its worker often have the same rule.
  const terms = [...fixed, ...new Map(added.map((term) => [canonicalJson(term), term])).values()];
  return terms.length > 0 ? copyJson(terms, "The terms", UNLIMITED, { frozen: true }) : undefined;
}
