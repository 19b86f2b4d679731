import { type CSSResultGroup, html, nothing, type TemplateResult } from "lit";
import type { SessionSummary } from "../../../client/types.ts";
import { ScopeElement } from "../data/scope-element.ts";
import { theme } from "../parts/theme.ts";
import { renderSessionRow, sessionRowStyles } from "../scope/session-row.ts";

const STATUSES = ["died", "interrupted", "failed"] as const;
const EACH = 5;

/** The latest sessions that have died, are interrupted or have failed. */
export class Trouble extends ScopeElement {
  static override styles: CSSResultGroup = [theme, sessionRowStyles];
  readonly #groups = this.query<SessionSummary[][]>((client) =>
    Promise.all(STATUSES.map((status) => client.sessions({ status, order: "newest", limit: EACH + 1 }))),
  );

  protected override render(): TemplateResult {
    const groups = this.#groups.value;
    const shown = groups?.flatMap((group) => group.slice(0, EACH));
    return html`${this.#groups.renderState()}
      ${shown?.length === 0 ? html`<p class="muted">No session has died, failed or been interrupted.</p>` : nothing}
      <ul style="margin: 0 -10px">${shown?.map((summary) => renderSessionRow(summary, this.link?.({ session: summary.session })))}</ul>
      ${groups?.some((group) => group.length > EACH) ? html`<p class="muted small">Older ones are among <a href="#view=sessions">all sessions</a>.</p>` : nothing}`;
  }
}
