import { type CSSResultGroup, css, html, nothing, type PropertyValues, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import { plainLine } from "../../../util/text.ts";
import { type AgentStatus, type Card, STATUSES } from "../../../views/card.ts";
import { elapsedOf, formatCounts, formatSpend, formatTodo, GLYPHS, nameOf } from "../../../views/format.ts";
import type { Views } from "../../../views/views.ts";
import type { AgentFilter } from "../../outline.ts";
import { actionsQuery } from "../data/actions.ts";
import { costOf, shortAmounts } from "../parts/figures.ts";
import { linkTo } from "../parts/links.ts";
import { recall, remember } from "../parts/memory.ts";
import { statusPill, timeIn, trueCounts, trueStatus } from "../parts/session-state.ts";
import { renderEnding, renderTodo, trueActivity } from "./card-parts.ts";
import { RowsElement } from "./rows-element.ts";

/** `<sealbox-tree>`: the live tree, to filter and search, and the card of the selected agent. */
export class SealboxTree extends RowsElement {
  static override styles: CSSResultGroup = [
    RowsElement.styles,
    css`
      .activity { flex: 1; }
      .todo { flex: 0 0 78px; display: flex; gap: 6px; align-items: center; justify-content: end; }
      .track { width: 36px; height: 5px; border-radius: 3px; background: var(--border); overflow: hidden; }
      .track span { display: block; height: 100%; background: var(--status); }
      .elapsed { flex: 0 0 50px; }
      .cost { flex: 0 0 58px; }
      .card { padding-top: 12px; border-top: 1px solid var(--border); }
      input[type="search"] { padding-block: 3px; flex-basis: 120px; }
      @container (max-width: 620px) { .todo { display: none; } }
      @container (max-width: 520px) { .elapsed { display: none; } .cost { flex-basis: auto; } }
    `,
  ];
  #search = "";
  #status: AgentStatus | undefined;
  readonly #actions = actionsQuery(
    this,
    () => this.feed,
    () => (this.readonly ? undefined : this.selectedId),
  );

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    if (!changed.has("session")) return;
    const { search = "", status } = recall<{ search: string; status: AgentStatus }>(`filter ${this.session}`);
    this.#filter(search, status);
  }

  protected override renderViews(views: Views): TemplateResult {
    const card = views.tree.get(this.selectedId ?? "");
    const counts = trueCounts(views.tree.counts(), this.summary);
    return html`<div class="bar" role="group" aria-label="Filter agents">
        ${STATUSES.map((status) =>
          counts[status] > 0 || status === this.#status
            ? html`<button class="chip ${status}" aria-pressed=${status === this.#status} @click=${() => this.#filter(this.#search, status === this.#status ? undefined : status)}><span class="status" aria-hidden="true">${GLYPHS[status]}</span> ${counts[status].toLocaleString("en-US")} ${status}</button>`
            : nothing,
        )}
        <input class="grow" type="search" aria-label="Search agents" placeholder="Search agents" .value=${this.#search} @input=${(event: Event) => this.#filter((event.target as HTMLInputElement).value, this.#status)}>
      </div>
      ${this.renderRows(views, "Agents")}${card ? this.#renderCard(card, views) : nothing}`;
  }

  protected override renderCells(card: Card, { meter }: Views): TemplateResult {
    const spend = meter.subtree(card.id);
    const { todo } = card;
    const activity = trueActivity(card, this.summary);
    return html`<span class="activity clip ${card.status === "failed" ? "problem" : "muted"}" title=${activity}>${activity}</span>
      <span class="todo number muted">${todo.items.length > 0 ? html`<span class="track"><span style="width: ${Number(todo.completion_pct)}%"></span></span>${formatTodo(todo)}` : nothing}</span>
      <span class="elapsed number muted">${elapsedOf(card, timeIn(this.summary))}</span>
      <span class="cost number">${spend.calls > 0 ? costOf(spend) : ""}</span>`;
  }

  #renderCard(card: Card, { meter }: Views): TemplateResult {
    const children = formatCounts(trueCounts(card.counts, this.summary));
    const page = linkTo(this.link, { session: this.session as string, agent: card.id }, "Open its page");
    return html`<div class="card stack">
      <p class="bar"><strong>${plainLine(nameOf(card))}</strong>${statusPill(trueStatus(card.status, this.summary))}<span class="muted grow">${plainLine(`${card.type} · ${card.id}`)}</span>${this.link ? page : nothing}</p>
      <p class="muted">${shortAmounts(formatSpend(meter.subtree(card.id)))}${children && `. Children: ${children}`}</p>
      ${renderEnding(card)}${renderTodo(card)}
      ${card.recent_actions.length > 0 ? html`<p class="muted">Recently: ${card.recent_actions.map(plainLine).join(" · ")}</p>` : nothing}
      ${this.readonly ? nothing : keyed(card.id, html`<sealbox-agent-controls .feed=${this.feed} .card=${card} .summary=${this.summary} .actions=${this.#actions.value} .link=${this.link}></sealbox-agent-controls>`)}
    </div>`;
  }

  #filter(search: string, status: AgentStatus | undefined): void {
    [this.#search, this.#status] = [search, status];
    remember(`filter ${this.session}`, search || status ? { search, status } : undefined);
    const words = search.trim().toLowerCase();
    const wanted: AgentFilter = (id, tree) => {
      if (status && trueStatus(tree.status(id) as AgentStatus, this.summary) !== status) return false;
      if (!words) return true;
      const { label, type, summary } = tree.get(id) as Card;
      return [label, id, type, summary].some((text) => text.toLowerCase().includes(words));
    };
    this.setFilter(words || status ? wanted : undefined);
  }
}
