import { type CSSResultGroup, css, html, nothing, type PropertyDeclarations, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { Client, SessionStatus, SessionSummary } from "../../../client/types.ts";
import { hasCode } from "../../../util/errors.ts";
import { SESSION_STATUSES } from "../../../views/summary.ts";
import { ScopeElement } from "../data/scope-element.ts";
import { recall, remember } from "../parts/memory.ts";
import { renderPager } from "../parts/pager.ts";
import { theme } from "../parts/theme.ts";
import { renderSessionRow, sessionRowStyles } from "./session-row.ts";

const PAGE = 25;
const PLACE = "sessions";

/** Where in the list a person is. */
interface Place {
  readonly search: string;
  readonly status: SessionStatus | undefined;
  /** The last session of each page before the one that is shown. */
  readonly cursors: readonly string[];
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
    const next = found && found.length > PAGE ? shown.at(-1)?.session : undefined;
    const before = this.#cursors.length * PAGE;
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
      ${renderPager(
        { cursors: this.#cursors, next, labels: ["Newer", "Older"], turn: (cursors) => this.#turn(cursors) },
        html`<span class="muted small">${before + 1}–${before + shown.length}${filtered ? "" : ` of ${this.overview?.value?.sessions.toLocaleString("en-US")}`}</span>`,
      )}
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
