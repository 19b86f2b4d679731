import { type CSSResultGroup, css, html, nothing, type PropertyValues, type TemplateResult } from "lit";
import { plainLine } from "../../../util/text.ts";
import type { Card, TreeView } from "../../../views/card.ts";
import { GLYPHS, nameOf } from "../../../views/format.ts";
import type { Views } from "../../../views/views.ts";
import { type AgentFilter, keyOf, Outline, type OutlineRow } from "../../outline.ts";
import { SessionElement } from "../data/session-element.ts";
import { recall, remember } from "../parts/memory.ts";
import { trueStatus } from "../parts/session-state.ts";
import { theme } from "../parts/theme.ts";

const ROW = 30;
const SPARE = 4;

/** The agents as a foldable list, of which only the rows in sight exist in the page. */
export abstract class RowsElement extends SessionElement {
  static override styles: CSSResultGroup = [
    theme,
    css`
      :host { container-type: inline-size; }
      [role="tree"] { max-height: var(--sealbox-rows-height, 390px); overflow-y: auto; overflow-anchor: none; border-radius: 7px; }
      .rows { position: relative; }
      .row { position: absolute; inset-inline: 0; height: ${ROW}px; display: flex; gap: 10px; align-items: center; padding: 0 8px 0 2px; border-radius: 6px; cursor: default; }
      .row:hover, .row[aria-selected="true"] { background: var(--sunken); }
      .row[aria-selected="true"] { box-shadow: inset 2px 0 var(--accent); }
      .name { display: flex; align-items: center; gap: 5px; flex: 0 0 var(--name-width); min-width: 0; padding-left: calc(var(--depth) * 14px); }
      .row.more { cursor: pointer; color: var(--muted); }
      .fold { flex: none; width: 24px; line-height: ${ROW}px; text-align: center; color: var(--muted); cursor: pointer; }
      .stack { --name-width: 36%; }
      @container (max-width: 520px) { .stack { --name-width: 42%; } .name { padding-left: calc(min(var(--depth), 5) * 8px); } }
    `,
  ];
  #outline = new Outline();
  #rows: readonly OutlineRow[] = [];
  #selected: string | undefined;
  #filtered = false;
  #scrollTop = 0;
  #height = 600;

  protected abstract renderCells(card: Card, views: Views): unknown;

  get #selectionKey(): string {
    return `${this.localName} ${this.session}`;
  }

  protected get selectedId(): string | undefined {
    return this.#selected?.startsWith(" ") ? this.#selected.slice(1) : undefined;
  }

  protected setFilter(filter: AgentFilter | undefined): void {
    this.#filtered = filter !== undefined;
    this.#outline.setFilter(filter);
    this.#scrollTop = 0;
    this.renderRoot.querySelector("[role=tree]")?.scrollTo(0, 0);
    this.requestUpdate();
  }

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    if (!changed.has("session")) return;
    this.#outline = new Outline();
    this.#selected = recall<{ key: string }>(this.#selectionKey).key;
    this.#filtered = false;
    this.#scrollTop = 0;
  }

  protected renderRows(views: Views, label: string): TemplateResult {
    this.#rows = this.#outline.rows(views.tree, Date.now());
    if (this.#rows.length === 0)
      return html`<p class="empty">${this.#filtered ? "No agent matches." : "No agent has been spawned yet."}</p>`;
    const count = Math.ceil(this.#height / ROW) + 2 * SPARE;
    const first = Math.max(0, Math.min(Math.floor(this.#scrollTop / ROW) - SPARE, this.#rows.length - count));
    const shown = this.#rows.slice(first, first + count);
    const active = shown.findIndex((row) => keyOf(row) === this.#selected);
    return html`<div role="tree" tabindex="0" aria-label=${label} aria-activedescendant=${active < 0 ? nothing : `row-${first + active}`} @scroll=${this.#onScroll} @keydown=${this.#onKey}>
      <div class="rows" style="height: ${this.#rows.length * ROW}px">${shown.map((row, i) => this.#renderRow(row, first + i, views))}</div>
    </div>`;
  }

  #renderRow(row: OutlineRow, index: number, views: Views): TemplateResult {
    const card = row.hidden ? undefined : views.tree.get(row.id);
    const status = trueStatus(card?.status ?? "completed", this.summary);
    const label = card ? plainLine(nameOf(card)) : row.hidden ? `${row.hidden} more completed` : "";
    return html`<div class="row ${status} ${row.hidden ? "more" : ""}" id="row-${index}" role="treeitem" style="top: ${index * ROW}px" aria-level=${row.depth + 1} aria-expanded=${row.open ?? nothing} aria-selected=${keyOf(row) === this.#selected} @click=${() => (row.hidden ? this.#toggle(row) : this.#select(row))} @dblclick=${() => this.#open(row)}>
      <span class="name" style="--depth: ${Math.min(row.depth, 8)}">
        <span class="fold" aria-hidden="true" @click=${() => row.hidden || this.#toggle(row)} @dblclick=${(event: Event) => event.stopPropagation()}>${row.open === undefined ? "" : row.open ? "▾" : "▸"}</span>
        <span class="status" role="img" aria-label=${status} title=${status}>${GLYPHS[status]}</span>
        <span class="clip" title=${label}>${label}</span>
      </span>
      ${card && this.renderCells(card, views)}
    </div>`;
  }

  #toggle(row: OutlineRow): void {
    if (row.open !== undefined) this.#outline.setOpen(row, !row.open);
    if (row.hidden) this.#goToFirstNewRow();
    this.requestUpdate();
  }

  /** After a row such as "30 more completed" is unfolded, selects the first agent that took its place. */
  #goToFirstNewRow(): void {
    const before = new Set(this.#rows.map(keyOf));
    this.#rows = this.#outline.rows(this.feed?.views?.tree as TreeView, Date.now());
    const first = this.#rows.find((row) => !before.has(keyOf(row)));
    if (!first) return;
    this.#select(first);
    void this.updateComplete.then(() => this.#scrollTo(first));
  }

  #scrollTo(row: OutlineRow): void {
    const list = this.renderRoot.querySelector("[role=tree]");
    const top = (this.#outline.indexOf(keyOf(row)) ?? 0) * ROW;
    if (list) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW - list.clientHeight));
  }

  /** Goes to the agent's own page, if the app has one. */
  #open(row: OutlineRow): void {
    if (row.hidden) this.#toggle(row);
    else if (this.link) location.assign(this.link({ session: this.session as string, agent: row.id }));
  }

  #select(row: OutlineRow): void {
    this.#selected = keyOf(row);
    remember(this.#selectionKey, { key: this.#selected });
    this.requestUpdate();
  }

  readonly #onScroll = (event: Event): void => {
    const { scrollTop, clientHeight } = event.currentTarget as HTMLElement;
    this.#scrollTop = scrollTop;
    this.#height = clientHeight;
    this.requestUpdate();
  };

  readonly #onKey = (event: KeyboardEvent): void => {
    const list = event.currentTarget as HTMLElement;
    const page = Math.floor(list.clientHeight / ROW);
    const steps: Record<string, number> = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -page,
      PageDown: page,
      Home: -Infinity,
      End: Infinity,
      ArrowLeft: 0,
      ArrowRight: 0,
    };
    const selected = this.#outline.indexOf(this.#selected) ?? -1;
    if (event.key === "Enter" && selected >= 0) this.#open(this.#rows[selected] as OutlineRow);
    const step = steps[event.key];
    if (step === undefined) return;
    event.preventDefault();
    let row = this.#rows[Math.max(0, Math.min(this.#rows.length - 1, selected + step))] as OutlineRow;
    if (event.key === "ArrowRight" && row.hidden) {
      this.#toggle(row);
      return;
    }
    if (event.key === "ArrowLeft" && !row.open) row = row.above ?? row;
    else if (step === 0 && row.open !== undefined) this.#outline.setOpen(row, event.key === "ArrowRight");
    this.#scrollTo(row);
    this.#select(row);
  };
}
