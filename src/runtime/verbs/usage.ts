import type { MessageOf, Route, Usage } from "../../mailbox/schema.ts";
import { addUsage, cachedOf, covers, mergeUsage, NO_USAGE } from "../../mailbox/usage-counts.ts";
import { cacheSavings, priceCall } from "../../pricing/price-call.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { type Call, callKey } from "../../views/meter.ts";
import { NANO, nanoOf } from "../../views/spend.ts";
import { enforceSpend } from "../budgets/enforce.ts";
import { chargeScope } from "../budgets/scope.ts";
import { isRepeat } from "../journal/frame.ts";
import { TokenAccount } from "../journal/limit-tokens.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";
import { restartStall } from "../kernel/timing.ts";
import type { UsageReport } from "./types.ts";
import { parseReport, requestsByModel } from "./usage-report.ts";

type UsageMessage = MessageOf<"token_usage">;
type Price = Pick<UsageMessage, "cost_nanousd" | "cost_reported" | "cache_savings_nanousd" | "unpriced">;

/** The price by the runtime's `prices`. What that throws goes to `onFailure`, and the price is unknown. */
function priceOf(
  { settings: { prices } }: Session,
  route: Route,
  requests: readonly Usage[],
  onFailure: (error: unknown) => void,
): Price {
  if (route.billing_mode === "subscription" || route.billing_mode === "local") return { cost_nanousd: 0 };
  try {
    const price = priceCall(prices, route, requests);
    if (!price) return {};
    return {
      cost_nanousd: Math.round(price.usd * NANO),
      cache_savings_nanousd: Math.round(cacheSavings(prices, route, requests, price) * NANO) || undefined,
      unpriced: price.missing.length > 0 ? `no rate for ${price.missing.join(", ")}` : undefined,
    };
  } catch (error) {
    onFailure(error);
    return {};
  }
}

/** The price of a call with `report` merged into what is `known` of it, which gave `requests`. */
function priceMerged(session: Session, report: UsageReport, requests: readonly Usage[], known?: Call): Price {
  const { route, cost_usd } = report;
  const stated = Math.max(
    cost_usd === undefined ? -1 : Math.round(cost_usd * NANO),
    known?.reported ? (known.nanousd as number) : -1,
  );
  if (stated >= 0) {
    // Only the savings come from the list here, so a failure to find them is not worth an error.
    const listed = requests.some(cachedOf) ? priceOf(session, route, requests, () => {}) : {};
    return { cost_nanousd: stated, cost_reported: true, cache_savings_nanousd: listed.cache_savings_nanousd };
  }
  const free = route.billing_mode === "subscription" || route.billing_mode === "local";
  const uncounted = report.unpriced && !free;
  // A call that was cut off before any count needs no rate, and must not stop a dollar budget for lack of one.
  if (!uncounted && report.incomplete && requests.every((usage) => covers(NO_USAGE, usage)))
    return { cost_nanousd: 0 };
  const price: Price = uncounted
    ? { unpriced: report.unpriced === true ? "no usage was reported" : clip(String(report.unpriced), 600) }
    : priceOf(session, route, requests, (error) => session.report(error));
  if (price.cost_nanousd !== undefined || known?.nanousd === undefined) return price;
  // The earlier price stands, unless it was the 0 of a call with no counts.
  const unpriced = known.partial || covers(NO_USAGE, known.usage) ? "no known price" : undefined;
  return {
    cost_nanousd: known.nanousd,
    cache_savings_nanousd: known.savings || undefined,
    unpriced,
    ...price,
  };
}

/** Where in the tree the spend of an agent belongs whose card was dropped, since the fold no longer knows. */
function placeIfDropped(agent: Agent): UsageMessage["dropped"] {
  let kept = agent;
  while (kept.parent && agent.session.agents.get(kept.id) !== kept) kept = kept.parent;
  return kept === agent ? undefined : defined({ under: kept.id, tags: agent.tags });
}

/** Sends one model's call as it stands with this report merged in, so that a fold never has to price anything. */
function send(agent: Agent, source_id: string, report: UsageReport, requests: readonly Usage[]): void {
  const { session } = agent;
  const { route, cost_usd } = report;
  const known = session.folds.meter.calls.get(callKey(route.provider, source_id));
  const given = requests.reduce((sum, each) => addUsage(sum, each));
  const merged = known ? mergeUsage(known.usage, given) : given;
  const usage = { ...merged, input_tokens: Math.max(merged.input_tokens, cachedOf(merged)) };
  const incomplete = (report.incomplete && (!known || known.incomplete)) || undefined;
  if (known && covers(known.usage, usage) && !incomplete === !known.incomplete) {
    if (cost_usd === undefined) return;
    if (known.reported && Math.round(cost_usd * NANO) <= (known.nanousd as number)) return;
  }
  const message: UsageMessage = defined({
    kind: "token_usage",
    agent_id: agent.id,
    source_id,
    route,
    usage,
    ...priceMerged(session, report, covers(given, usage) ? requests : [usage], known),
    incomplete,
    mail_id: known ? known.mail_id : agent.workingFor,
    dropped: placeIfDropped(agent),
  });
  const added = addUsage(usage, known?.usage ?? NO_USAGE, -1);
  TokenAccount.charge(agent, added.input_tokens + added.output_tokens);
  if (session.log.sealed) {
    // Closing cuts calls off, and one with no counts is missing from no total.
    if (incomplete && covers(NO_USAGE, usage)) return;
    const counts = `${usage.input_tokens} input and ${usage.output_tokens} output tokens on ${route.model}`;
    session.report(
      new SealboxError(
        "closed",
        `Agent "${agent.id}" reported ${counts} after the runtime closed, so they are in no total. Stop model calls with ctx.signal, or raise graceMs.`,
        { cause: message },
      ),
    );
    return;
  }
  session.atomically(() => {
    const { total } = session.folds.meter.view;
    const before = total();
    session.emit(agent, message);
    chargeScope(agent, nanoOf(total()) - nanoOf(before), total().unpriced_calls > before.unpriced_calls);
    restartStall(agent);
    enforceSpend((known && known.agent_id !== agent.id && session.principal(known.agent_id)) || agent);
  });
}

function sourceIdOf(session: Session, { source_id, route }: UsageReport, isNew: boolean): string {
  if (source_id === undefined) return session.ids("call");
  const taken = isNew && session.folds.meter.calls.get(callKey(route.provider, source_id));
  return taken ? `${source_id}#${session.ids("call")}` : source_id;
}

/** Records a call, and returns its id. What another model did within it, such as an advisor, is a call of that model. */
export function recordUsage(agent: Agent, given: UsageReport, { isNew = false } = {}): string {
  const { session } = agent;
  const report = parseReport(given);
  const { route, unpriced } = report;
  const sourceId = sourceIdOf(session, report, isNew);
  if (!isNew && isRepeat(agent, ["usage", report], report.source_id !== undefined)) return sourceId;
  for (const [model, requests] of requestsByModel(report)) {
    if (model === route.model) send(agent, sourceId, report, requests);
    else send(agent, `${sourceId}#${model}`, { ...report, route: { ...route, model } }, requests);
  }
  if (typeof unpriced === "string") {
    const problem = `The usage of a call by agent "${agent.id}" to ${route.model} cannot be read, so its tokens are unpriced.`;
    session.report(new SealboxError("invalid", `${problem} ${unpriced}`));
  }
  return sourceId;
}
