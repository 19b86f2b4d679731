import {
  type CSSResultGroup,
  css,
  html,
  nothing,
  type PropertyDeclarations,
  svg,
  type TemplateResult,
} from "lit";
import { ROOT } from "../../../mailbox/subject.ts";
import { plainLine } from "../../../util/text.ts";
import { formatCount, formatDuration, plural, tokensOf } from "../../../views/format.ts";
import type { SpendPoint } from "../../../views/meter.ts";
import type { Views } from "../../../views/views.ts";
import { actionsQuery } from "../data/actions.ts";
import { SessionElement } from "../data/session-element.ts";
import { costOf, dollars, seriesColor } from "../parts/figures.ts";
import { theme } from "../parts/theme.ts";

/** The dollar budgets of the top agents, if each has one, and what their earlier tries spent, which no longer counts against them. */
function budgetOf({ tree, meter }: Views): { budget?: number; earlier: number } {
  let [budget, earlier] = [0, 0];
  for (const id of tree.children()) {
    const card = tree.get(id);
    if (card?.retried_as) earlier += meter.subtree(id).usd;
    else budget += card?.budget?.usd ?? Number.NaN;
    if (Number.isNaN(budget)) return { earlier: 0 };
  }
  return budget > 0 ? { budget, earlier } : { earlier: 0 };
}

function chart(
  points: readonly SpendPoint[],
  models: readonly string[],
  top: number,
  budget: number | undefined,
  budgetName: string,
): TemplateResult {
  const from = points[0]?.at ?? 0;
  const span = (points.at(-1)?.at ?? 0) - from || 1;
  const y = (usd: number): string => (100 - (100 * usd) / top).toFixed(2);
  const layers = models.map((_, layer) => {
    const below = models.slice(0, layer + 1);
    const height = ({ usd }: SpendPoint): number =>
      below.reduce((sum, model) => sum + (Object.hasOwn(usd, model) ? (usd[model] as number) : 0), 0);
    const steps = points
      .map((point) => `H${((96 * (point.at - from)) / span).toFixed(2)}V${y(height(point))}`)
      .join("");
    return svg`<path d="M0 100${steps}H100V100Z" style="fill: ${seriesColor(layer)}"></path>`;
  });
  return html`<svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="Spend over time, by model">
      ${layers.toReversed()}${budget ? svg`<line x1="0" x2="100" y1=${y(budget)} y2=${y(budget)}></line>` : nothing}
    </svg>
    <p class="axis muted"><span>first call</span>${budget ? html`<span class="problem">╌ ${budgetName} ${dollars(budget)}</span>` : nothing}<span>${formatDuration(span)} later</span></p>`;
}

/** `<sealbox-cost>`: spend over time and by model, against the budget. */
export class SealboxCost extends SessionElement {
  static override properties: PropertyDeclarations = { budget: { type: Number } };
  static override styles: CSSResultGroup = [
    theme,
    css`
      .total { font-size: 26px; font-weight: 650; line-height: 1.1; font-variant-numeric: tabular-nums; }
      .bar { align-items: baseline; }
      svg { display: block; width: 100%; height: 110px; background: var(--sunken); border-radius: 7px; }
      line { stroke: var(--bad); stroke-width: 1.5; stroke-dasharray: 5 4; vector-effect: non-scaling-stroke; }
      .axis { display: flex; justify-content: space-between; font-size: 12px; margin-top: 3px; }
    `,
  ];
  /** In dollars, in place of the budget of the session or of its top agents. */
  declare budget: number | undefined;
  readonly #session = actionsQuery(
    this,
    () => this.feed,
    () => ROOT,
  );

  protected override renderViews(views: Views): TemplateResult {
    const { meter } = views;
    const total = meter.total();
    const models = Object.entries(meter.byModel());
    const whole = this.budget ?? this.#session.value?.limits.find(({ unit }) => unit === "usd")?.limit;
    const ofAgents = budgetOf(views);
    const { budget, earlier } =
      whole !== undefined &&
      (this.budget !== undefined || whole <= (ofAgents.budget ?? Infinity) + ofAgents.earlier)
        ? { budget: whole, earlier: 0 }
        : ofAgents;
    const ceiling = budget && budget + earlier;
    const top = 1.08 * Math.max(total.usd, ceiling ?? 0);
    return html`<div class="stack">
      <p class="bar"><span class="total">${costOf(total)}</span><span class="muted">${budget && !earlier ? `of ${dollars(budget)} · ` : ""}${formatCount(tokensOf(total))} tokens · estimated</span></p>
      ${budget && earlier ? html`<p class="muted">${dollars(total.usd - earlier)} of ${dollars(budget)} in the latest try, after ${dollars(earlier)} before it.</p>` : nothing}
      ${total.unpriced_calls > 0 ? html`<p class="waiting status">${plural(total.unpriced_calls, "call")} with no known price, not in this sum.</p>` : nothing}
      ${total.incomplete_calls > 0 ? html`<p class="waiting status">${plural(total.incomplete_calls, "call")} cut off, and counted only in part.</p>` : nothing}
      ${
        total.usd > 0
          ? html`<div>${chart(
              meter.history(),
              models.map(([model]) => model),
              top,
              ceiling,
              earlier ? "stops at" : "budget",
            )}</div>`
          : nothing
      }
      ${
        models.length === 0
          ? html`<p class="empty">No model call has been reported.</p>`
          : html`<table>
              <tr><th>Model</th><th class="number">Calls</th><th class="number">Tokens</th><th class="number">Cost</th></tr>
              ${models.map(
                (
                  [model, spend],
                  i,
                ) => html`<tr><td><span class="swatch" style="--status: ${seriesColor(i)}"></span>${plainLine(model)}</td>
                  <td class="number">${formatCount(spend.calls)}</td><td class="number">${formatCount(tokensOf(spend))}</td><td class="number">${costOf(spend)}</td></tr>`,
              )}
            </table>`
      }
    </div>`;
  }
}
