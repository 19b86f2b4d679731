import { type CSSResultGroup, css, html, nothing, type TemplateResult } from "lit";
import type { Client, ClientStats } from "../../../client/types.ts";
import { ClientElement } from "../data/client-element.ts";
import { Poll } from "../data/poll.ts";
import { roughly } from "../parts/figures.ts";
import { theme } from "../parts/theme.ts";

const FIGURES = {
  workers: ["Workers", "Live workers that take these sessions"],
  due: ["Due", "Sessions that wait for a worker"],
  working: ["Working", "Sessions at work"],
  waiting: ["Waiting", "Sessions that wait for a person, mail or a time"],
  parked: ["Parked", "Sessions that go on only when someone resumes them"],
} as const;

/** `<sealbox-stats>`: the workers, and how the unfinished sessions stand. It polls by itself, since a session becomes due without any change. */
export class SealboxStats extends ClientElement {
  static override styles: CSSResultGroup = [
    theme,
    css`
      dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(88px, 1fr)); gap: 12px 16px; margin: 0; }
      dl > div { display: flex; flex-direction: column; }
      dd { margin: 0; font-size: 22px; font-weight: 650; font-variant-numeric: tabular-nums; }
    `,
  ];
  #stats: Poll<ClientStats> | undefined;

  protected override watch(client: Client, changed: () => void): () => void {
    this.#stats = new Poll(() => client.stats());
    return this.#stats.subscribe(changed);
  }

  protected override render(): TemplateResult {
    const { value: stats, error } = this.#stats ?? {};
    return html`<div class="stack">${this.renderNotice(error)}${stats ? this.#renderStats(stats) : html`<p class="empty">Loading…</p>`}</div>`;
  }

  #renderStats(stats: ClientStats): TemplateResult {
    const figure = (name: string, meaning: string, value: string): TemplateResult =>
      html`<div title=${meaning}><dt class="muted">${name}</dt><dd>${value}</dd></div>`;
    return html`<dl>
        ${Object.entries(FIGURES).map(([field, [name, meaning]]) => figure(name, meaning, stats[field as keyof typeof FIGURES].toLocaleString("en-US")))}
        ${figure("Oldest due", "How long the first of them has waited for a worker", stats.due > 0 ? roughly(stats.oldest_due_ms) : "–")}
      </dl>
      ${stats.due > 0 && stats.workers === 0 ? html`<p class="callout waiting" role="status">Sessions are due, and no worker is running.</p>` : nothing}`;
  }
}
