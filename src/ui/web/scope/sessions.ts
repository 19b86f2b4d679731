import { type CSSResultGroup, css, html, nothing, type PropertyDeclarations, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { Client, SessionStatus, SessionSummary } from "../../../client/types.ts";
import { hasCode } from "../../../util/errors.ts";
import { plainLine } from "../../../util/text.ts";
import { formatCounts, totalOf } from "../../../views/format.ts";
import { SESSION_STATUSES } from "../../../views/summary.ts";
import { ScopeElement } from "../data/scope-element.ts";
import { ago, costOf } from "../parts/figures.ts";
import { recall, remember } from "../parts/memory.ts";
import { statusPill, trueCounts } from "../parts/session-state.ts";
import { theme } from "../parts/theme.ts";

const PAGE = 25;
const PLACE = "sessions";

/** Where in the list a person is. */
interface Place {
  readonly search: string;
  readonly status: SessionStatus | undefined;
  /** The last session of each page before the one that is shown. */
  readonly cursors: readonly string[];
}

export const sessionRowStyles: CSSResultGroup = css`
  .session { display: grid; grid-template-columns: minmax(0, 1fr); gap: 3px; padding: 8px 10px; border: 1px solid transparent; border-radius: 8px; color: inherit; text-decoration: none; }
  a.session[href]:hover, .session[aria-current] { background: color-mix(in srgb, var(--accent) 7%, var(--surface)); border-color: var(--border); }
  .session .bar { flex-wrap: nowrap; }
  .session strong { flex: 1; font-weight: 580; }
  .session .facts { flex: 1; }
`;

export function renderSessionRow(
  summary: SessionSummary,
  href: string | undefined,
  current = false,
): TemplateResult {
  const { session, label, status, pending_requests: pending, spend, updated_at, counts } = summary;
  const name = plainLine(label || session);
  const facts = [
    label && label !== session && plainLine(session),
    totalOf(counts) > 1 && formatCounts(trueCounts(counts, summary)),
  ]
    .filter(Boolean)
    .join(" · ");
  return html`<li><a class="session" href=${href ?? nothing} aria-current=${current ? "page" : nothing}>
    <span class="bar"><strong class="clip" title=${name}>${name}</strong>${pending > 0 ? html`<span class="badge" role="img" aria-label="${pending} pending">${pending}</span>` : nothing}${statusPill(status)}</span>
    <span class="bar muted small"><span class="facts clip" title=${facts}>${facts}</span><span class="number">${spend.calls > 0 ? `${costOf(spend)} · ` : ""}${ago(updated_at)}</span></span>
  </a></li>`;
}

/** `<sealbox-sessions>`: the sessions, newest first, to search and page through. */
export class SealboxSessions extends ScopeElement {
  static override properties: PropertyDeclarations = { current: {} };
  static override styles: CSSResultGroup = [theme, sessionRowStyles, css`.grow { flex-basis: 90px; }`];
  /** The session to mark as the one that is open. */
  declare current: string | undefined;
  #search = recall<Place>(PLACE).search ?? "";
  #status = recall<Place>(PLACE).status;
  #cursors = recall<Place>(PLACE).cursors ?? [];
  readonly #page = this.query<SessionSummary[]>(
    (client) => this.#read(client),
    () => [this.#search, this.#status, this.#cursors],
  );

  protected override render(): TemplateResult {
    const found = this.#page.value;
    const shown = found?.slice(0, PAGE) ?? [];
    const [newer, older] = [this.#cursors.length > 0, found !== undefined && found.length > PAGE];
    const filtered = this.#search !== "" || this.#status !== undefined;
    const entered = (event: Event): string => (event.target as HTMLInputElement).value;
    return html`<div class="stack">
      ${this.renderNotice(this.overview?.error)}
      <div class="bar">
        <input class="grow" type="search" aria-label="Search sessions" placeholder="Search" .value=${this.#search} @input=${(event: Event) => this.#filter(entered(event), this.#status)}>
        <select aria-label="Session status" @change=${(event: Event) =>
          this.#filter(
            this.#search,
            SESSION_STATUSES.find((status) => status === entered(event)),
          )}>
          <option>all</option>${SESSION_STATUSES.map((status) => html`<option ?selected=${status === this.#status}>${status}</option>`)}
        </select>
      </div>
      ${this.#page.renderState()}
      ${found?.length === 0 ? html`<p class="empty">${filtered ? "No session matches." : "There are no sessions yet. Start one with sealbox spawn FILE."}</p>` : nothing}
      <ul>${repeat(
        shown,
        ({ session }) => session,
        (summary) =>
          renderSessionRow(
            summary,
            this.link?.({ session: summary.session }),
            summary.session === this.current,
          ),
      )}</ul>
      ${
        newer || older
          ? html`<div class="bar spread">
              <button aria-disabled=${!newer} @click=${() => this.#turn(this.#cursors.slice(0, -1))}>Newer</button>
              <span class="muted small">${this.#cursors.length * PAGE + 1}–${this.#cursors.length * PAGE + shown.length}${filtered ? "" : ` of ${this.overview?.value?.sessions.toLocaleString("en-US")}`}</span>
              <button aria-disabled=${!older} @click=${() => older && this.#turn([...new Set([...this.#cursors, (shown.at(-1) as SessionSummary).session])])}>Older</button>
            </div>`
          : nothing
      }
    </div>`;
  }

  async #read(client: Client): Promise<SessionSummary[]> {
    const [search, status, after] = [this.#search.trim() || undefined, this.#status, this.#cursors.at(-1)];
    try {
      return await client.sessions({ search, status, after, order: "newest", limit: PAGE + 1 });
    } catch (error) {
      // The session that this page came after has been deleted.
      if (after === undefined || !hasCode(error, "not_found")) throw error;
      this.#cursors = this.#cursors.slice(0, -1);
      return this.#read(client);
    }
  }

  #filter(search: string, status: SessionStatus | undefined): void {
    this.#search = search;
    this.#status = status;
    this.#turn([]);
  }

  #turn(cursors: readonly string[]): void {
    this.#cursors = cursors;
    remember(PLACE, { search: this.#search, status: this.#status, cursors });
    this.requestUpdate();
  }
}
