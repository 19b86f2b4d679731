import { type CSSResultGroup, html, nothing } from "lit";
import type { Client } from "../../../client/types.ts";
import type { PostedEvent } from "../../../mailbox/posted-event.ts";
import { clip, visibleLine } from "../../../util/text.ts";
import { Query } from "../data/query.ts";
import { SessionElement } from "../data/session-element.ts";
import { ago } from "../parts/figures.ts";
import { theme } from "../parts/theme.ts";

const SHOWN = 20;

/** The events of a session that no agent has taken. It is hidden while there are none. */
export class UntakenEvents extends SessionElement {
  static override styles: CSSResultGroup = theme;
  readonly #events = new Query<PostedEvent[]>(this, {
    subject: () => [this.client, this.session, this.summary?.log_id],
    version: () => [this.summary?.seq],
    read: () => (this.client as Client).session(this.session as string).untaken({ limit: SHOWN + 1 }),
  });

  protected override updated(): void {
    this.hidden = !this.#events.value?.length;
  }

  protected override renderViews(): unknown {
    const events = this.#events.value ?? [];
    return html`<section class="panel stack"><h2>Events that nobody took</h2>
      <ul class="stack">${events.slice(0, SHOWN).map(
        ({ topic, at, why, data }) => html`<li class="stack tight">
          <div class="bar"><strong>${visibleLine(topic)}</strong><span class="pill ${why ? "failed" : "pending"}">${why ? "set aside" : "kept"}</span><span class="muted small">${ago(at)}</span></div>
          ${why ? html`<p class="muted small">${visibleLine(why)}</p>` : nothing}
          ${data === undefined ? nothing : html`<pre>${visibleLine(clip(JSON.stringify(data), 500))}</pre>`}</li>`,
      )}</ul>
      ${events.length > SHOWN ? html`<p class="muted small">These are the oldest ${SHOWN}. sealbox post SESSION lists them all.</p>` : nothing}
    </section>`;
  }
}
