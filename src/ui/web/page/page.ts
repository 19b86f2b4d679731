// The page of `sealbox serve`. The build bundles it into one script.
import { type CSSResultGroup, css, html, nothing, type PropertyValues, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import { httpClient } from "../../../client/http.ts";
import { HttpTransport } from "../../../client/http-transport.ts";
import { hasCode, messageOf } from "../../../util/errors.ts";
import { plainLine } from "../../../util/text.ts";
import type { Person } from "../../../views/terms.ts";
import { Query } from "../data/query.ts";
import { ScopeElement } from "../data/scope-element.ts";
import "../index.ts";
import { Action } from "../parts/action.ts";
import { define } from "../parts/define.ts";
import { rememberIn } from "../parts/memory.ts";
import { theme } from "../parts/theme.ts";
import { fetchWithTimeout } from "./fetch.ts";
import { Notifier } from "./notifier.ts";
import { link, type Route, routeOf, VIEWS } from "./route.ts";
import { SessionView } from "./session-view.ts";
import { Trouble } from "./trouble.ts";

rememberIn(() => sessionStorage);
const options = { fetch: fetchWithTimeout };
const client = httpClient(location.href, options);

function explain(error: unknown): string {
  if (hasCode(error, "unauthorized"))
    return "This link has been renewed or revoked. Open the one that sealbox serve printed last.";
  if (hasCode(error, "unreachable"))
    return "The server does not answer, so what you see may be out of date. This page goes on by itself once it is back.";
  return plainLine(messageOf(error));
}

class Page extends ScopeElement {
  static override styles: CSSResultGroup = [
    theme,
    css`
      :host { min-height: 100vh; background: var(--sunken); }
      header { position: sticky; top: 0; z-index: 2; background: var(--surface); border-bottom: 1px solid var(--border); }
      header > .bar { gap: 4px 16px; min-height: 48px; padding: 4px 18px; }
      header .callout { border-width: 1px 0 0; border-radius: 0; padding-inline: 18px; }
      .brand { font-size: 17px; font-weight: 700; letter-spacing: -0.01em; }
      .views { display: flex; gap: 2px; flex: 1; }
      .views a { display: flex; gap: 6px; align-items: center; padding: 6px 11px; border-radius: 7px; color: var(--muted); font-weight: 550; text-decoration: none; }
      .views a:hover, .views a[aria-current] { background: var(--sunken); color: var(--text); }
      .skip { position: absolute; z-index: 3; top: 8px; left: 8px; padding: 6px 12px; border-radius: 7px; background: var(--surface); }
      .skip:not(:focus) { translate: 0 -200px; }
      .layout { display: grid; grid-template-columns: 290px minmax(0, 1fr); align-items: start; }
      aside { position: sticky; top: 49px; height: calc(100vh - 49px); overflow-y: auto; padding: 16px 10px; border-right: 1px solid var(--border); }
      aside[hidden] + main { grid-column: 1 / -1; max-width: 960px; }
      main { width: 100%; max-width: 1600px; margin: 0 auto; padding: 16px 20px 80px; outline: none; }
      main:focus-visible { outline: none; }
      ::part(notice) { display: none; }
      sealbox-session-view::part(notice) { display: revert; }
      @media (max-width: 1240px) { .layout { grid-template-columns: minmax(0, 1fr); } aside { display: none; } }
      @media (max-width: 600px) {
        header { position: static; }
        header > .bar { padding-inline: 10px; column-gap: 10px; }
        .brand { flex: 1; }
        .views { order: 1; flex-basis: 100%; flex-wrap: wrap; }
        .views a { padding-inline: 5px; }
        main { padding: 12px 8px 80px; }
      }
    `,
  ];
  #route = routeOf(location.hash);
  readonly #notifier = new Notifier(client);
  readonly #action = new Action(this);
  readonly #access = new Query<{ read_only: boolean } & Person>(this, {
    subject: () => [],
    version: () => [],
    read: () => new HttpTransport(location.href, options).call("GET", ["access"]),
  });

  constructor() {
    super();
    this.client = client;
    this.query(
      () => this.#notifier.look(),
      () => [this.#notifier.on],
    );
    addEventListener("hashchange", async () => {
      this.#route = routeOf(location.hash);
      this.#action.clear();
      this.requestUpdate();
      await this.updateComplete;
      scrollTo(0, 0);
      this.#focusMain();
    });
  }

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    const { view, session } = this.#route;
    const pending = this.overview?.value?.pending_requests;
    const place = view === "inbox" ? "" : `${view ? VIEWS[view] : plainLine(session)} · `;
    document.title = `${pending ? `(${pending}) ` : ""}${this.overview?.error ? "(offline) " : ""}${place}sealbox`;
  }

  protected override render(): TemplateResult {
    const route = this.#route;
    const access = this.#access.value;
    return html`${this.#renderHeader(route, access?.read_only === true)}
      <div class="layout">
        <aside aria-label="Sessions" ?hidden=${route.view === "sessions"}>${route.view === "sessions" ? nothing : html`<sealbox-sessions .client=${client} .link=${link} .current=${route.session}></sealbox-sessions>`}</aside>
        <main tabindex="-1">${this.#action.render()}${access ? this.#renderRoute(route, access.read_only) : html`<p class="empty">Loading…</p>`}</main>
      </div>`;
  }

  #renderHeader(route: Route, readOnly: boolean): TemplateResult {
    const { value: overview, error } = this.overview ?? {};
    const { by, inboxes } = this.#access.value ?? {};
    const pending = overview?.pending_requests ?? 0;
    const [tone, state] = hasCode(error, "unauthorized")
      ? ["failed", "Locked out"]
      : error
        ? ["waiting", "Reconnecting…"]
        : overview
          ? ["completed", "Live"]
          : ["pending", "Connecting…"];
    const skip = (event: Event): void => {
      event.preventDefault();
      this.#focusMain();
    };
    return html`<header>
      <a class="skip" href="#" @click=${skip}>Skip to content</a>
      <div class="bar">
        <span class="brand">sealbox</span>
        <nav class="views" aria-label="Views">${Object.entries(VIEWS).map(
          ([view, name]) =>
            html`<a href="#view=${view}" aria-current=${view === route.view ? "page" : nothing}>${name}${view === "inbox" && pending > 0 ? html`<span class="badge" role="img" aria-label="${pending} pending">${pending.toLocaleString("en-US")}</span>` : nothing}</a>`,
        )}</nav>
        ${this.#notifier.available ? html`<button class="chip" title="Desktop notifications of new requests" aria-pressed=${this.#notifier.on} @click=${() => this.#action.run("", () => this.#notifier.toggle())}>Notify me</button>` : nothing}
        <p class="${tone} status" role="status"><span class="swatch"></span>${state}${readOnly ? " · read-only" : ""}${inboxes ? plainLine(` · ${by ?? "unnamed"} (${inboxes.join(", ")})`) : ""}</p>
      </div>
      ${error ? html`<p class="callout ${tone}" role="alert">${explain(error)}</p>` : nothing}
    </header>`;
  }

  #renderRoute(route: Route, readOnly: boolean): unknown {
    if (route.view === undefined) {
      const { session, agent, request } = route;
      return keyed(
        session,
        html`<sealbox-session-view .client=${client} .session=${session} .agent=${agent} .request=${request} .readonly=${readOnly} .link=${link}></sealbox-session-view>`,
      );
    }
    const content = {
      inbox: html`<div class="columns">
        <sealbox-requests .client=${client} .readonly=${readOnly} .link=${link}></sealbox-requests>
        <section class="panel"><h2>What broke</h2><sealbox-trouble .client=${client} .link=${link}></sealbox-trouble></section>
      </div>`,
      sessions: html`<div class="panel"><sealbox-stats .client=${client}></sealbox-stats></div>
        <div class="panel"><sealbox-sessions .client=${client} .link=${link}></sealbox-sessions></div>`,
      schedules: html`<sealbox-schedules .client=${client} .readonly=${readOnly} .link=${link}></sealbox-schedules>`,
      cost: html`<sealbox-spend .client=${client} .link=${link}></sealbox-spend>`,
      rules: html`<div class="panel"><sealbox-rules .client=${client} .readonly=${readOnly} .link=${link}></sealbox-rules></div>`,
    };
    return html`<div class="stack"><h1>${VIEWS[route.view]}</h1>${content[route.view]}</div>`;
  }

  #focusMain(): void {
    this.renderRoot.querySelector("main")?.focus({ preventScroll: true });
  }
}

define("sealbox-session-view", SessionView);
define("sealbox-trouble", Trouble);
define("sealbox-page", Page);
