import { type CSSResultGroup, css, html, nothing, type TemplateResult } from "lit";
import { messageOf } from "../../util/errors.ts";
import { plainLine, plainText } from "../../util/text.ts";
import type { Card } from "../../views/card.ts";
import {
  activityOf,
  elapsedOf,
  formatCost,
  formatCounts,
  formatSpend,
  formatTodo,
} from "../../views/format.ts";
import type { Views } from "../../views/views.ts";
import { RowsElement } from "./rows-element.ts";

const MARKS = { pending: "○", in_progress: "●", completed: "✓", cancelled: "⊘" } as const;

/** `<sealbox-tree>`: the live tree, and the card of the selected agent. */
export class SealboxTree extends RowsElement {
  static override styles: CSSResultGroup = [
    RowsElement.styles,
    css`
      .activity { flex: 1; }
      .todo { flex: 0 0 84px; display: flex; gap: 6px; align-items: center; justify-content: end; }
      .track { width: 40px; height: 5px; border-radius: 3px; background: var(--border); overflow: hidden; }
      .track span { display: block; height: 100%; background: var(--status); }
      .elapsed { flex: 0 0 50px; }
      .cost { flex: 0 0 66px; }
      .card { margin-top: 10px; padding-top: 12px; border-top: 1px solid var(--border); }
      .card button { margin-left: auto; }
      .summary { white-space: pre-wrap; }
      @container (max-width: 520px) { .activity, .track { display: none; } .name { flex: 1; } .todo { flex-basis: 28px; } }
    `,
  ];
  #confirming: string | undefined;
  #problem = "";

  protected override renderViews(views: Views): TemplateResult {
    const card = views.tree.get(this.selectedId ?? "");
    return html`<p class="muted" style="margin-bottom: 6px">${formatCounts(views.tree.counts())}</p>${this.renderRows(views, "Agents")}${card ? this.#renderCard(card, views) : nothing}`;
  }

  protected override renderCells(card: Card, { meter }: Views): TemplateResult {
    const spend = meter.subtree(card.id);
    const { todo } = card;
    return html`<span class="activity clip ${card.status === "failed" ? "problem" : "muted"}">${card.status === "waiting" ? "waits for an answer" : plainLine(activityOf(card))}</span>
      <span class="todo number muted">${todo.items.length > 0 ? html`<span class="track"><span style="width: ${Number(todo.completion_pct)}%"></span></span>${formatTodo(todo)}` : nothing}</span>
      <span class="elapsed number muted">${elapsedOf(card, Date.now())}</span>
      <span class="cost number">${spend.calls > 0 ? formatCost(spend) : ""}</span>`;
  }

  #renderCard(card: Card, { meter }: Views): TemplateResult {
    const cancellable = card.ended_at === undefined && !this.readonly;
    return html`<div class="card stack ${card.status}">
      <div class="bar">
        <strong>${plainLine(card.label)}</strong><span class="status">${card.status}</span><span class="muted">${plainLine(`${card.type} · ${card.id}`)}</span>
        ${cancellable ? html`<button class="danger" @click=${() => this.#cancel(card.id)}>${this.#confirming === card.id ? "Confirm: cancel it and all below" : "Cancel agent"}</button>` : nothing}
      </div>
      ${this.#problem ? html`<p class="problem" role="alert">${this.#problem}</p>` : nothing}
      <p class="muted">${formatSpend(meter.subtree(card.id))}${formatCounts(card.counts) && `. Children: ${formatCounts(card.counts)}`}</p>
      ${card.summary ? html`<p class="summary">${plainText(card.summary)}</p>` : nothing}
      ${card.todo.items.length > 0 ? html`<ul aria-label="To do">${card.todo.items.map(({ status, content }) => html`<li><span role="img" aria-label=${status}>${MARKS[status]}</span> ${plainLine(content)}</li>`)}</ul>` : nothing}
      ${card.recent_actions.length > 0 ? html`<p class="muted">Recently: ${card.recent_actions.map(plainLine).join(" · ")}</p>` : nothing}
    </div>`;
  }

  async #cancel(id: string): Promise<void> {
    const confirmed = this.#confirming === id;
    this.#confirming = confirmed ? undefined : id;
    this.#problem = "";
    try {
      if (confirmed)
        await this.client?.session(this.session as string).cancel(id, "Cancelled from the page.");
    } catch (error) {
      this.#problem = messageOf(error);
    }
    this.requestUpdate();
  }
}
