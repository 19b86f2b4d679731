import { html, type LitElement, nothing, type TemplateResult } from "lit";
import { ROOT } from "../../../mailbox/subject.ts";
import { plainLine } from "../../../util/text.ts";
import type { Limit } from "../../../views/actions.ts";
import {
  BUDGET_UNITS,
  type Budget,
  type BudgetUnit,
  formatAmount,
  fromCardBudget,
} from "../../../views/budget.ts";
import type { Card, TreeView } from "../../../views/card.ts";
import { nameOf } from "../../../views/format.ts";
import { confirm } from "../parts/confirm.ts";

const UNITS = { usd: "Dollars", tokens: "Tokens", tool_calls: "Tool calls" } as const;

export function ownerName(id: string, tree: TreeView): string {
  return id === ROOT ? "the session" : plainLine(nameOf(tree.get(id) ?? { label: id }));
}

function renderField(name: string, unit: BudgetUnit, limit: Limit | undefined): TemplateResult {
  return html`<div class="bar"><label class="grow"><span style="flex: 0 0 5em">${UNITS[unit]}</span><input type="number" name=${name} min="0" step=${unit === "usd" ? "any" : 1} value=${limit?.limit ?? ""} placeholder="No limit"></label>
    <span class="small ${limit?.left === 0 ? "problem" : "muted"}" style="flex: 0 0 10em">${limit ? `${formatAmount(unit, limit.spent)} used` : nothing}</span></div>`;
}

/**
 * Asks for new limits of every budget that binds the agent, beginning with those that are used up. Resolves with the
 * changes by the id of each budget's owner, or with `undefined` if the person goes back.
 */
export async function askForBudgets(
  host: LitElement,
  { card, tree, limits, retry }: { card: Card; tree: TreeView; limits: readonly Limit[]; retry: boolean },
): Promise<Map<string, Budget> | undefined> {
  const ids = (some: readonly Limit[]): string[] => some.map(({ agent_id }) => agent_id);
  const owners = [...new Set([...ids(limits.filter(({ left }) => left === 0)), card.id, ...ids(limits)])];
  const limitOf = (owner: string, unit: BudgetUnit): Limit | undefined =>
    limits.find((limit) => limit.agent_id === owner && limit.unit === unit);
  const form = await confirm(host, {
    title: `${retry ? "Retry" : "Budget of"} ${plainLine(nameOf(card))}`,
    body: html`<p class="muted">Each limit is a total, with what is already used.${retry ? " The retry reuses what was completed, and its own budget counts from zero." : ""}</p>
      ${owners.map(
        (owner, i) => html`<fieldset class="stack tight">
          <legend><strong>For ${ownerName(owner, tree)}</strong>${owner === ROOT ? "" : " and all below it"}</legend>
          ${BUDGET_UNITS.filter((unit) => owner === card.id || limitOf(owner, unit)).map((unit) => renderField(`${i} ${unit}`, unit, limitOf(owner, unit)))}
        </fieldset>`,
      )}`,
    action: retry ? "Save and retry" : "Save budget",
    harmless: true,
  });
  if (!form) return undefined;
  const changes = owners.flatMap((owner, i): [string, Budget][] => {
    const changed = BUDGET_UNITS.flatMap((unit) => {
      const typed = form.get(`${i} ${unit}`);
      return typed && Number(typed) !== limitOf(owner, unit)?.limit ? [[unit, Number(typed)]] : [];
    });
    return changed.length > 0 ? [[owner, fromCardBudget(Object.fromEntries(changed))]] : [];
  });
  return new Map(changes);
}
