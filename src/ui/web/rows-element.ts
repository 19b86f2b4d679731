import { type CSSResultGroup, css, html, nothing, type PropertyValues, type TemplateResult } from "lit";
import { plainLine } from "../../util/text.ts";
import type { Card } from "../../views/card.ts";
import { GLYPHS } from "../../views/format.ts";
import type { Views } from "../../views/views.ts";
import { keyOf, Outline, type OutlineRow } from "../outline.ts";
import { SessionElement } from "./session-element.ts";
import { theme } from "./theme.ts";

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
      .name { display: flex; align-items: center; gap: 5px; flex: 0 0 34%; min-width: 0; }
      .fold { flex: none; width: 18px; line-height: ${ROW}px; text-align: center; color: var(--muted); cursor: pointer; }
    `,
  ];
  #outline = new Outline();
  #rows: readonly OutlineRow[] = [];
  #selected: string | undefined;
  #scrollTop = 0;
  #height = 600;

  protected abstract renderCells(card: Card, views: Views): unknown;

  protected get selectedId(): string | undefined {
    return this.#selected?.slice(1);
  }

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    if (!changed.has("session")) return;
    this.#outline = new Outline();
    this.#selected = undefined;
    this.#scrollTop = 0;
  }

  protected renderRows(views: Views, label: string): TemplateResult {
    this.#rows = this.#outline.rows(views.tree, Date.now());
    if (this.#rows.length === 0) return html`<p class="empty">No agent has been spawned yet.</p>`;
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
    const status = card?.status ?? "completed";
    const label = card ? plainLine(card.label) : row.hidden ? `${row.hidden} more completed` : "";
    return html`<div class="row ${status}" id="row-${index}" role="treeitem" style="top: ${index * ROW}px" aria-level=${row.depth + 1} aria-expanded=${row.open ?? nothing} aria-selected=${keyOf(row) === this.#selected} @click=${() => this.#select(row)}>
      <span class="name" style="padding-left: ${Math.min(row.depth, 8) * 14}px">
        <span class="fold" aria-hidden="true" @click=${() => row.open !== undefined && this.#outline.setOpen(row, !row.open)}>${row.open === undefined ? "" : row.open ? "▾" : "▸"}</span>
        <span class="status" role="img" aria-label=${status} title=${status}>${GLYPHS[status]}</span>
        <span class="clip" title=${label}>${label}</span>
      </span>
      ${card && this.renderCells(card, views)}
    </div>`;
  }

  #select(row: OutlineRow): void {
    this.#selected = keyOf(row);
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
    const step = steps[event.key];
    if (step === undefined) return;
    event.preventDefault();
    let row = this.#rows[
      Math.max(0, Math.min(this.#rows.length - 1, (this.#outline.indexOf(this.#selected) ?? -1) + step))
    ] as OutlineRow;
    if (event.key === "ArrowLeft" && !row.open) row = row.above ?? row;
    else if (step === 0 && row.open !== undefined) this.#outline.setOpen(row, event.key === "ArrowRight");
    const top = (this.#outline.indexOf(keyOf(row)) ?? 0) * ROW;
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW - list.clientHeight));
    this.#select(row);
  };
}
