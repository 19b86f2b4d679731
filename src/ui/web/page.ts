// The page of `sealbox serve`. The build bundles it into one script.
import { type CSSResultGroup, css, html, LitElement, nothing, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import { httpClient } from "../../client/http.ts";
import { HttpTransport } from "../../client/http-transport.ts";
import type { SessionInfo } from "../../client/types.ts";
import { hasCode } from "../../util/errors.ts";
import { plainLine } from "../../util/text.ts";
import { formatDuration } from "../../views/format.ts";
import "./index.ts";
import { define } from "./session-element.ts";
import { theme } from "./theme.ts";

const POLL_MS = 1500;
const LISTED = 100;
const CONNECTION = {
  live: "Live",
  reconnecting: "Reconnecting…",
  refused: "This link has expired. Open the one that the server printed last.",
};

const client = httpClient(location.href);

class Page extends LitElement {
  static override styles: CSSResultGroup = [
    theme,
    css`
      :host { min-height: 100vh; background: var(--sunken); }
      header { display: flex; flex-wrap: wrap; gap: 4px 14px; align-items: center; padding: 10px 18px; background: var(--surface); border-bottom: 1px solid var(--border); position: sticky; top: 0; z-index: 1; }
      h1 { font-size: 17px; letter-spacing: -0.01em; }
      header [role="status"] { margin-left: auto; }
      .layout { display: grid; grid-template-columns: 210px minmax(0, 1fr); gap: 16px; padding: 16px 18px; max-width: 1680px; margin: auto; align-items: start; }
      main { display: grid; grid-template-columns: minmax(0, 1.35fr) minmax(0, 1fr); gap: 16px; align-items: start; }
      .column { display: grid; gap: 16px; grid-template-columns: minmax(0, 1fr); }
      .inbox { grid-area: 1 / 2; }
      section { padding: 14px 16px; background: var(--surface); border: 1px solid var(--border); border-radius: var(--radius); }
      h2 { margin-bottom: 8px; font-size: 12px; letter-spacing: 0.06em; text-transform: uppercase; color: var(--muted); }
      nav h2 { margin: 4px 10px 8px; }
      nav a { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0 6px; align-items: center; padding: 7px 10px; border: 1px solid transparent; border-radius: 8px; color: inherit; text-decoration: none; }
      nav a:hover, nav a[aria-current] { background: var(--surface); border-color: var(--border); }
      nav small { grid-column: 1 / -1; color: var(--muted); }
      .badge { min-width: 20px; padding: 0 6px; border-radius: 10px; background: var(--warn); color: var(--surface); font-size: 12px; font-weight: 650; text-align: center; }
      :is(sealbox-inbox, sealbox-timeline, sealbox-cost)::part(notice) { display: none; }
      @media (max-width: 1150px) {
        .layout { grid-template-columns: minmax(0, 1fr); }
        nav ul { display: flex; overflow-x: auto; gap: 6px; padding: 3px; }
        nav li { flex: 0 0 180px; min-width: 0; }
      }
      @media (max-width: 860px) {
        .layout { padding: 10px; gap: 10px; }
        main { grid-template-columns: minmax(0, 1fr); }
        .inbox { grid-area: auto; }
        section { padding: 12px; }
      }
    `,
  ];
  #sessions: SessionInfo[] | undefined;
  #waiting = new Map<string, number>();
  #connection: keyof typeof CONNECTION = "live";
  #readOnly: boolean | undefined;
  #default: string | undefined;

  override connectedCallback(): void {
    super.connectedCallback();
    addEventListener("hashchange", () => this.requestUpdate());
    void this.#poll();
  }

  protected override render(): TemplateResult {
    const sessions = this.#sessions ?? [];
    const find = (name: string | null | undefined): SessionInfo | undefined =>
      sessions.find(({ session }) => session === name);
    const current = find(new URLSearchParams(location.hash.slice(1)).get("session")) ?? find(this.#default);
    const tone = { live: "completed", reconnecting: "waiting", refused: "failed" }[this.#connection];
    return html`<header>
        <h1>sealbox</h1>
        ${current ? html`<span class="muted clip">${plainLine(current.session)}${current.owned ? "" : " · no process is running it"}</span>` : nothing}
        <p class="${tone} status" role="status"><span class="swatch"></span>${CONNECTION[this.#connection]}${this.#readOnly ? " · read-only" : ""}</p>
      </header>
      <div class="layout">
        <nav aria-label="Sessions"><h2>Sessions</h2><ul>${sessions.slice(0, LISTED).map((info) => this.#renderLink(info, info === current))}</ul></nav>
        <main>${current ? keyed(current.session, this.#renderSession(current.session)) : html`<p class="empty">${this.#sessions ? "There are no sessions yet. Start one with sealbox spawn FILE." : "Loading…"}</p>`}</main>
      </div>`;
  }

  #renderLink({ session, owned, updated_at }: SessionInfo, current: boolean): TemplateResult {
    const waiting = this.#waiting.get(session);
    return html`<li><a href="#${new URLSearchParams({ session })}" aria-current=${current ? "page" : nothing}>
      <span class="clip">${plainLine(session)}</span>${waiting ? html`<span class="badge" role="img" aria-label="${waiting} pending">${waiting}</span>` : nothing}
      <small>${owned ? "open" : "closed"} · active ${formatDuration(Date.now() - updated_at)} ago</small>
    </a></li>`;
  }

  #renderSession(session: string): TemplateResult {
    const readOnly = this.#readOnly === true;
    return html`<section class="inbox"><h2>Inbox</h2><sealbox-inbox .client=${client} .session=${session} .readonly=${readOnly}></sealbox-inbox></section>
      <div class="column">
        <section><h2>Agents</h2><sealbox-tree .client=${client} .session=${session} .readonly=${readOnly}></sealbox-tree></section>
        <section><h2>Cost</h2><sealbox-cost .client=${client} .session=${session}></sealbox-cost></section>
        <section><h2>Timeline</h2><sealbox-timeline .client=${client} .session=${session}></sealbox-timeline></section>
      </div>`;
  }

  async #poll(): Promise<void> {
    try {
      this.#readOnly ??= (
        await new HttpTransport(location.href, {}).call<{ read_only: boolean }>("GET", ["access"])
      ).read_only;
      const [sessions, pending] = await Promise.all([
        client.sessions(),
        client.inbox.list({ status: "pending", limit: 200 }),
      ]);
      this.#waiting = new Map();
      for (const { session } of pending) this.#waiting.set(session, (this.#waiting.get(session) ?? 0) + 1);
      this.#sessions = sessions
        .toReversed()
        .sort((a, b) => Number(this.#waiting.has(b.session)) - Number(this.#waiting.has(a.session)));
      if (!sessions.some(({ session }) => session === this.#default))
        this.#default = this.#sessions[0]?.session;
      this.#connection = "live";
      document.title = pending.length > 0 ? `(${pending.length}) sealbox` : "sealbox";
    } catch (error) {
      this.#connection = hasCode(error, "unauthorized") ? "refused" : "reconnecting";
    }
    this.requestUpdate();
    if (this.#connection !== "refused") setTimeout(() => this.#poll(), POLL_MS);
  }
}

define("sealbox-page", Page);
