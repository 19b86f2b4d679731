import { type CSSResultGroup, css, html, nothing, type TemplateResult } from "lit";
import { plainLine } from "../../../util/text.ts";
import type { CostReport, CostRow } from "../../../views/cost-report.ts";
import { formatCount, formatSpend, tokensOf } from "../../../views/format.ts";
import { ScopeElement } from "../data/scope-element.ts";
import { costOf, dollars, shortAmounts } from "../parts/figures.ts";
import { linkTo } from "../parts/links.ts";
import { recall, remember } from "../parts/memory.ts";
import { theme } from "../parts/theme.ts";

const DAY_MS = 86_400_000;
const PERIODS = { Today: 1, "7 days": 7, "30 days": 30, "All time": Infinity } as const;
const GROUPS = { day: "Day (UTC)", model: "Model", tag: "Tag", session: "Session" } as const;
const PAGE = 15;

type Group = keyof typeof GROUPS;

/** `<sealbox-spend>`: what all sessions have cost, by day, model, tag and session. */
export class SealboxSpend extends ScopeElement {
  static override styles: CSSResultGroup = [
    theme,
    css`
      .total { font-size: 26px; font-weight: 650; line-height: 1.1; font-variant-numeric: tabular-nums; }
      .groups { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)); gap: 16px; align-items: start; }
      td:first-child { width: 100%; }
      .share { height: 4px; margin: 2px 0 3px; border-radius: 2px; background: var(--accent); }
    `,
  ];
  #days = recall<{ days: number }>("spend").days ?? PERIODS["30 days"];
  readonly #shown: Record<Group, number> = { day: 31, model: PAGE, tag: PAGE, session: PAGE };
  readonly #reports = this.query<CostReport[]>(
    (client) =>
      Promise.all((Object.keys(GROUPS) as Group[]).map((by) => client.cost({ by, since: this.#since }))),
    () => [this.#since],
  );

  get #since(): number {
    return Math.max(0, (Math.floor(Date.now() / DAY_MS) + 1 - this.#days) * DAY_MS);
  }

  protected override render(): TemplateResult {
    const reports = this.#reports.value;
    const total = reports?.[0]?.total;
    const savings =
      total && total.cache_savings_usd > 0
        ? `. The prompt cache saved ${dollars(total.cache_savings_usd)}`
        : "";
    return html`<div class="stack" style="gap: 16px">
      ${this.renderNotice(this.overview?.error)}
      <div class="bar" role="group" aria-label="Period">${Object.entries(PERIODS).map(
        ([name, days]) =>
          html`<button class="chip" aria-pressed=${days === this.#days} @click=${() => this.#change(() => (this.#days = days))}>${name}</button>`,
      )}</div>
      ${this.#reports.renderState()}
      ${total ? html`<div><p class="total">${costOf(total)}</p><p class="muted">${shortAmounts(formatSpend(total))}${savings}</p></div>` : nothing}
      ${total?.calls ? html`<div class="groups">${(Object.keys(GROUPS) as Group[]).map((by, i) => this.#renderGroup(by, reports?.[i]?.rows ?? []))}</div>` : nothing}
    </div>`;
  }

  #renderGroup(by: Group, rows: readonly CostRow[]): TemplateResult {
    const top = rows.reduce((most, { usd }) => Math.max(most, usd), 0) || 1;
    const left = rows.length - this.#shown[by];
    return html`<section class="panel"><table aria-label="Cost by ${by}">
      <tr><th>${GROUPS[by]}</th><th class="number">Calls</th><th class="number">Tokens</th><th class="number">Cost</th></tr>
      ${(by === "day" ? rows.toReversed() : rows).slice(0, this.#shown[by]).map(
        (
          row,
        ) => html`<tr><td>${this.#nameOf(by, row)}<div class="share" style="width: ${(100 * row.usd) / top}%"></div></td>
          <td class="number muted">${formatCount(row.calls)}</td><td class="number muted">${formatCount(tokensOf(row))}</td><td class="number">${costOf(row)}</td></tr>`,
      )}</table>
      ${left > 0 ? html`<button class="chip" @click=${() => this.#change(() => (this.#shown[by] += 100))}>Show more (${left.toLocaleString("en-US")} left)</button>` : nothing}
    </section>`;
  }

  #nameOf(by: Group, row: CostRow): unknown {
    const name = row[by] ?? "";
    if (by === "session") return linkTo(this.link, { session: name }, plainLine(name));
    return plainLine(by !== "tag" ? name : name ? `${name}=${row.value}` : "No tag");
  }

  #change(change: () => unknown): void {
    change();
    remember("spend", { days: this.#days });
    this.requestUpdate();
  }
}
