import { type CSSResultGroup, css, html, type TemplateResult } from "lit";
import { type AgentStatus, type Card, isFinal } from "../../views/card.ts";
import { formatDuration } from "../../views/format.ts";
import type { Views } from "../../views/views.ts";
import { RowsElement } from "./rows-element.ts";

const PHASES: Partial<Record<AgentStatus, string>> = {
  pending: "queued",
  running: "working",
  waiting: "waiting for a person",
  interrupted: "parked",
};

/** `<sealbox-timeline>`: when each agent queued, worked and waited. */
export class SealboxTimeline extends RowsElement {
  static override styles: CSSResultGroup = [
    RowsElement.styles,
    css`
      .lane { position: relative; flex: 1; height: 12px; overflow: hidden; }
      .lane span { position: absolute; height: 100%; min-width: 2px; border-radius: 2px; background: var(--status); }
      .axis { display: flex; justify-content: space-between; margin: 2px 8px 8px calc(34% + 9px); border-top: 1px solid var(--border); }
      .legend { column-gap: 14px; }
    `,
  ];
  #from = 0;
  #to = 1;

  protected override renderViews(views: Views): TemplateResult {
    const { tree } = views;
    const roots = tree.children();
    const { pending, running, waiting, interrupted } = tree.counts();
    const last = (id: string): number =>
      Math.max(
        tree.get(id)?.ended_at ?? 0,
        ...tree
          .children(id)
          .slice(-8)
          .map((child) => tree.get(child)?.ended_at ?? 0),
      );
    this.#from = tree.get(roots[0] ?? "")?.spawned_at ?? 0;
    this.#to = Math.max(
      this.#from + 1,
      pending + running + waiting + interrupted > 0 ? Date.now() : Math.max(...roots.slice(-64).map(last)),
    );
    return html`${this.renderRows(views, "Timeline")}
      <p class="axis muted"><span>0s</span><span>${formatDuration(roots.length > 0 ? this.#to - this.#from : 0)}</span></p>
      <p class="bar legend muted">${Object.entries(PHASES).map(([status, name]) => html`<span class=${status}><span class="swatch"></span>${name}</span>`)}</p>`;
  }

  protected override renderCells({ timeline }: Card): TemplateResult {
    const share = (ms: number): number => (100 * ms) / (this.#to - this.#from);
    const spans = timeline.flatMap(([at, status], i) => {
      const ms = (timeline[i + 1]?.[0] ?? this.#to) - at;
      return isFinal(status) || (ms <= 0 && status !== "running")
        ? []
        : [{ at, ms, status, words: `${PHASES[status]} ${formatDuration(ms)}` }];
    });
    return html`<span class="lane" role="img" aria-label=${spans.map(({ words }) => words).join(", ") || "never started"}>${spans.map(
      ({ at, ms, status, words }) =>
        html`<span class=${status} title=${words} style="left: ${Math.min(99.5, share(at - this.#from))}%; width: ${share(ms)}%"></span>`,
    )}</span>`;
  }
}
