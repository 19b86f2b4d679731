import type { TreeView } from "../../views/card.ts";
import type { Views } from "../../views/views.ts";
import { keyOf, Outline, type OutlineRow } from "../outline.ts";
import { renderCard } from "./cards.ts";
import { divider, line, type RenderOptions } from "./line.ts";
import { renderOutcome } from "./request.ts";
import type { Key } from "./text-field.ts";
import { renderRow } from "./tree.ts";

const SETTLED_IN_DETAILS = 20;

/** The agent tree in the live view, with what the person has selected, folded and opened. */
export class TreePanel {
  readonly #outline: Outline;
  #rows: readonly OutlineRow[] = [];
  /** The key of the selected row, by which the selection follows it as rows come and go. */
  #selected: string | undefined;
  #index = 0;
  /** The first row on screen, and how many fit. */
  #top = 0;
  #page = 1;
  /** How far the selected agent's details are scrolled. `undefined` while they are closed. */
  #details: number | undefined;

  constructor(under: string | undefined) {
    this.#outline = new Outline(under);
  }

  get size(): number {
    return this.#rows.length;
  }

  /** The id of the selected agent. A row that counts folded agents has none. */
  get agentId(): string | undefined {
    const row = this.#rows[this.#index];
    return row?.hidden ? undefined : row?.id;
  }

  refresh(tree: TreeView, now: number): void {
    this.#rows = this.#outline.rows(tree, now);
    this.#index = Math.max(
      0,
      this.#outline.indexOf(this.#selected) ?? Math.min(this.#index, this.#rows.length - 1),
    );
  }

  /** The selection is marked only if the tree is `focused`. */
  render(views: Views, options: RenderOptions, height: number, focused: boolean): string[] {
    this.#page = height;
    const scrolls = this.#rows.length > this.#page && this.#page > 1;
    if (scrolls) this.#page--;
    this.#top = Math.max(
      0,
      Math.min(
        Math.max(this.#top, this.#index - this.#page + 1),
        this.#index,
        this.#rows.length - this.#page,
      ),
    );
    const rows = this.#rows
      .slice(this.#top, this.#top + this.#page)
      .map((row, i) => renderRow(views, row, options, this.#top + i === this.#index && focused));
    if (scrolls)
      rows.push(
        line(
          [[`  … rows ${this.#top + 1}-${this.#top + rows.length} of ${this.#rows.length}`, "dim"]],
          options,
        ),
      );
    return rows;
  }

  /** The selected agent's card and settled requests, if the person has opened them. */
  renderDetails(views: Views, options: RenderOptions, height: number): string[] {
    if (this.#details === undefined) return [];
    const agentId = this.#rows[this.#index]?.id ?? "";
    const settled = views.requests.list({ agentId }).filter(({ status }) => status !== "pending");
    const card = [
      ...renderCard(views, agentId, options),
      ...settled.slice(-SETTLED_IN_DETAILS).flatMap((request) => renderOutcome(request, options)),
    ];
    this.#details = Math.max(0, Math.min(this.#details, card.length - height + 1));
    return [
      divider(card.length >= height ? "agent, [ and ] scroll" : "agent", "dim", options),
      ...card.slice(this.#details, this.#details + height - 1),
    ];
  }

  press({ name, sequence }: Key): void {
    const row = this.#rows[this.#index];
    if (!row) return;
    const steps: Record<string, number> = {
      up: -1,
      k: -1,
      down: 1,
      j: 1,
      pageup: -this.#page,
      pagedown: this.#page,
      home: -Infinity,
      end: Infinity,
    };
    let next =
      this.#rows[Math.max(0, Math.min(this.#rows.length - 1, this.#index + (steps[name ?? ""] ?? 0)))] ?? row;
    if (name === "right" || (name === "return" && row.hidden)) this.#outline.setOpen(row, true);
    else if (name === "left" && row.open) this.#outline.setOpen(row, false);
    else if (name === "left") next = row.above ?? row;
    else if (name === "return" || name === "escape")
      this.#details = name === "return" && this.#details === undefined ? 0 : undefined;
    else if ((sequence === "[" || sequence === "]") && this.#details !== undefined)
      this.#details += sequence === "]" ? 3 : -3;
    this.#selected = keyOf(next);
    this.#index = this.#outline.indexOf(this.#selected) ?? this.#index;
  }
}
