import { html, nothing } from "lit";

export interface Paging {
  /** The last item of each page before the one that is shown. */
  readonly cursors: readonly string[];
  /** The last item that is shown, if more follow it. */
  readonly next: string | undefined;
  readonly labels: readonly [back: string, on: string];
  readonly turn: (cursors: readonly string[]) => void;
}

/** The two buttons that turn a list's pages, around `between`. Nothing if there is only one page. */
export function renderPager(
  { cursors, next, labels: [back, on], turn }: Paging,
  between: unknown = nothing,
): unknown {
  if (cursors.length === 0 && next === undefined) return nothing;
  return html`<div class="bar spread">
    <button aria-disabled=${cursors.length === 0} @click=${() => turn(cursors.slice(0, -1))}>${back}</button>
    ${between}
    <button aria-disabled=${next === undefined} @click=${() => next !== undefined && turn([...new Set([...cursors, next])])}>${on}</button>
  </div>`;
}
