import {
  type CSSResultGroup,
  css,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type TemplateResult,
} from "lit";
import { keyed } from "lit/directives/keyed.js";
import { repeat } from "lit/directives/repeat.js";
import { denyEach } from "../../../client/deny-all.ts";
import type { AnswerResult, Client, ClientInbox, SessionSummary } from "../../../client/types.ts";
import type { InboxRequest } from "../../../mailbox/request-schema.ts";
import { ROOT } from "../../../mailbox/subject.ts";
import { visibleLine } from "../../../util/text.ts";
import { plural, titleOf } from "../../../views/format.ts";
import { summaryOf } from "../../../views/grants.ts";
import { readablePreview } from "../../../views/preview.ts";
import { nextEscalation, type Person, waitsFor, whyNotAnswer } from "../../../views/terms.ts";
import { isStopped, UNREACHABLE, whyUnreachable } from "../../unreachable.ts";
import { personOf } from "../data/person.ts";
import { Query } from "../data/query.ts";
import { Action } from "../parts/action.ts";
import { confirm } from "../parts/confirm.ts";
import { ago, roughly } from "../parts/figures.ts";
import { type Link, linkTo } from "../parts/links.ts";
import { renderStoppage } from "../parts/session-state.ts";
import { theme } from "../parts/theme.ts";
import { renderOutcome } from "./content.ts";
import { draftOf, forgetDraft } from "./draft.ts";

/** Where a request comes from. */
export interface Origin {
  readonly summary: SessionSummary | undefined;
  readonly labelOf: (agent: string) => string | undefined;
}

/** What a list shows. */
export interface Listing {
  readonly pending: readonly InboxRequest[];
  /** Newest first. */
  readonly settled: readonly InboxRequest[];
  /** How many are pending, those that are not shown included. Without it the list has no heading. */
  readonly total?: number;
  /** Every pending request, for "Deny all". */
  readonly all?: () => Promise<readonly InboxRequest[]>;
  readonly more?: () => void;
  readonly originOf: (request: InboxRequest) => Origin;
  /** Whether the requests are of several sessions, so that each names its own. */
  readonly mixed?: boolean;
  readonly historyTitle?: string;
  /** Whether settled requests start unfolded. */
  readonly unfolded?: boolean;
  readonly onAnswered?: () => void;
}

const NAMED_IN_DIALOG = 8;
/** How often the time until an escalation is shown anew. */
const COUNTDOWN_MS = 30_000;

/** Pending requests to answer, and settled ones with what came of them. */
export class RequestList extends LitElement {
  static override properties: PropertyDeclarations = {
    listing: { attribute: false },
    client: { attribute: false },
    readonly: { attribute: false },
    link: { attribute: false },
  };
  static override styles: CSSResultGroup = [
    theme,
    css`
      article { padding: 12px 14px; border: 1px solid var(--border); border-left: 3px solid var(--warn); border-radius: var(--radius); background: var(--surface); scroll-margin: 70px; }
      article.notification { border-left-color: var(--accent); }
      article.others { border-left-color: var(--border); }
      .title { font-size: 15px; font-weight: 620; }
      .head { min-height: 34px; }
      .past { padding: 7px 0; border-top: 1px solid var(--border); }
      .past strong { color: var(--text); font-weight: 550; }
      .past sealbox-request { margin: 8px 0 4px; }
      .consequence { display: block; margin-left: 14px; font-size: 12.5px; color: var(--text); }
      .toast { position: fixed; z-index: 5; inset: auto 12px 12px; max-width: 640px; margin: auto; flex-wrap: nowrap; box-shadow: 0 4px 24px rgb(0 0 0 / 0.25); }
      .toast p { max-height: 40vh; overflow-y: auto; }
      .toast button { flex: none; }
    `,
  ];
  declare listing: Listing;
  declare client: Client | undefined;
  declare readonly: boolean;
  declare link: Link | undefined;
  /** The requests on the page, in the order they came to it. `undefined` keeps the place of one that has gone. */
  readonly #places = new Map<string, InboxRequest | undefined>();
  readonly #opened = new Set<string>();
  readonly #action = new Action(this);
  readonly #person = new Query<Person>(this, {
    subject: () => [this.#inbox],
    version: () => [],
    read: () => personOf(this.#inbox as ClientInbox),
  });
  /** By request, why no answer would reach its agent. */
  readonly #unreachable = new Query<ReadonlyMap<string, string>>(this, {
    subject: () => [this.client],
    version: () => [
      this.#withoutProcess()
        .map(({ id }) => id)
        .join(),
    ],
    read: () => whyUnreachable(this.client as Client, this.#withoutProcess()),
  });
  #now = Date.now();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #toast = "";
  /** Where the focus goes when its request has gone: to the next request itself, and never to a button of it. */
  #refocus: number | undefined;

  /** Unset for a reader who may not answer. */
  get #inbox(): ClientInbox | undefined {
    return this.readonly ? undefined : this.client?.inbox;
  }

  #withoutProcess(): InboxRequest[] {
    const { pending, originOf } = this.listing;
    return pending.filter((request) => isStopped(originOf(request).summary));
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    clearTimeout(this.#timer);
  }

  protected override willUpdate(): void {
    this.#followEscalations();
    const pending = new Map(this.listing.pending.map((request) => [request.id, request]));
    const arrivals = [...pending.keys()].some((id) => !this.#places.has(id));
    const focused = this.shadowRoot?.activeElement?.closest("article")?.dataset.id;
    let index = 0;
    for (const [id, request] of this.#places) {
      if (pending.has(id)) {
        const edited = request && pending.get(id)?.revision !== request.revision;
        if (edited && this.#inbox && draftOf(this.#inbox, request).touched)
          this.#toast = `${summaryOf(request)}: this was edited while you were answering it. What you entered was not sent.`;
        index++;
        continue;
      }
      if (id === focused) this.#refocus = index;
      if (request && this.#inbox && draftOf(this.#inbox, request).touched)
        this.#toast = `${summaryOf(request)}: this was settled while you were answering it. What you entered was not sent.`;
      if (request) forgetDraft(request);
      // Given a removal and an addition at once, `repeat` moves elements, which takes the focus from them.
      if (arrivals) this.#places.set(id, undefined);
      else this.#places.delete(id);
    }
    for (const [id, request] of pending) this.#places.set(id, request);
  }

  /** An escalation is not in the log, so the list is drawn again when one is due. */
  #followEscalations(): void {
    const now = Date.now();
    const next = Math.min(...this.listing.pending.map((request) => nextEscalation(request, now)));
    this.#now = now;
    clearTimeout(this.#timer);
    if (next < Infinity && this.isConnected)
      this.#timer = setTimeout(() => this.requestUpdate(), Math.min(next - now, COUNTDOWN_MS));
  }

  #waitsForOthers(request: InboxRequest): boolean {
    const person = this.#person.value;
    return person !== undefined && !waitsFor(request, person, this.#now);
  }

  #renderGroup(others: boolean): unknown {
    return repeat(
      this.#places,
      ([id]) => id,
      ([, request]) =>
        request && this.#waitsForOthers(request) === others ? this.#renderPending(request, others) : nothing,
    );
  }

  protected override updated(): void {
    if (this.#refocus === undefined) return;
    const articles = [...this.renderRoot.querySelectorAll("article")];
    const next = articles[this.#refocus] ?? articles.at(-1) ?? this.renderRoot.querySelector("div");
    this.#refocus = undefined;
    next?.focus({ preventScroll: true });
  }

  protected override render(): TemplateResult {
    const { pending, settled, total, all, more, historyTitle } = this.listing;
    const left = (total ?? 0) - pending.length;
    const others = pending.filter((request) => this.#waitsForOthers(request)).length;
    const own = others > 0 && left === 0 ? `, ${pending.length - others || "none"} for you` : "";
    return html`<div class="stack" tabindex="-1" style="outline: none">
      ${
        total === undefined
          ? nothing
          : html`<div class="bar spread head">
              <p class="muted" role="status">${total === 0 ? "Nothing waits for you." : `${plural(total, "request")} pending${own}`}</p>
              ${total > 1 && this.#inbox && all && (left > 0 || others < pending.length) ? html`<button class="danger" @click=${() => this.#denyAll(all)}>Deny all</button>` : nothing}
            </div>`
      }
      ${this.#action.render()}
      ${this.#renderGroup(false)}
      ${others > 0 && total !== undefined ? html`<p class="muted">Waiting for others</p>` : nothing}
      ${this.#renderGroup(true)}
      ${left > 0 && more ? html`<div><button @click=${more}>Show more (${left.toLocaleString("en-US")} left)</button></div>` : nothing}
      ${
        settled.length > 0
          ? html`<div role="group" aria-label=${historyTitle ?? "History"}>${historyTitle ? html`<p class="muted" style="margin: 4px 0">${historyTitle}</p>` : nothing}${repeat(
              settled,
              ({ id }) => id,
              (request) => this.#renderSettled(request),
            )}</div>`
          : nothing
      }
      ${this.#toast ? html`<div class="toast callout waiting bar"><p class="grow prose" role="alert">${this.#toast}</p><button @click=${() => this.#tell("")}>Close</button></div>` : nothing}
    </div>`;
  }

  /** The session, the agents above the asker, and the asker. */
  #renderLineage(request: InboxRequest): TemplateResult {
    const { session, ancestors, agent_id } = request;
    const { labelOf } = this.listing.originOf(request);
    const agents = [...ancestors, agent_id].map((agent, i) => [
      i > 0 ? " › " : "",
      agent === ROOT
        ? linkTo(this.link, { session }, "All agents")
        : linkTo(this.link, { session, agent }, visibleLine(labelOf(agent) ?? agent)),
    ]);
    return html`<p class="muted">${agents}${this.listing.mixed ? html` in ${linkTo(this.link, { session }, visibleLine(session))}` : nothing}</p>`;
  }

  #renderPending(request: InboxRequest, others: boolean): TemplateResult {
    const { id, session, kind, created_at, expires_at, questions, title } = request;
    const { summary } = this.listing.originOf(request);
    const unreachable = this.#unreachable.value?.get(id);
    const time =
      expires_at === undefined ? ago(created_at) : `expires in ${roughly(expires_at - Date.now())}`;
    const heading =
      questions?.[0]?.text === title ? (questions.length > 1 ? "Questions" : "Question") : titleOf(request);
    return html`<article class="stack ${kind} ${others ? "others" : ""}" tabindex="-1" data-id=${id} aria-label=${titleOf(request)}>
      <div>
        <p class="bar spread" style="flex-wrap: nowrap; align-items: baseline"><bdi class="title">${heading}</bdi><span class="muted small number" style="flex: 0 0 9.5em">${linkTo(this.link, { session, request: id }, time)}</span></p>
        ${this.#renderLineage(request)}
      </div>
      ${this.listing.mixed && summary?.resume && !unreachable ? renderStoppage(summary) : nothing}
      ${unreachable ? html`<p class="callout interrupted"><strong>${UNREACHABLE}</strong> ${unreachable}</p>` : nothing}
      ${keyed(request.revision, html`<sealbox-request .request=${request} .client=${this.readonly ? undefined : this.client} .person=${this.#person.value} .now=${this.#now} .unreachable=${unreachable !== undefined} .onResult=${(result: AnswerResult) => this.#onResult(request, result)}></sealbox-request>`)}
    </article>`;
  }

  #renderSettled(request: InboxRequest): TemplateResult {
    const { id, session, created_at, settled_at = created_at } = request;
    const { originOf, unfolded = false } = this.listing;
    const open = (): void => {
      this.#opened.add(id);
      this.requestUpdate();
    };
    return html`<details class="past" ?open=${unfolded} @toggle=${open}>
      <summary><strong>${titleOf(request)}</strong> <bdi>${readablePreview(request)}</bdi> ${renderOutcome(request, originOf(request).summary)}</summary>
      ${this.#opened.has(id) ? html`<div class="bar spread">${this.#renderLineage(request)}<span class="muted small">${linkTo(this.link, { session, request: id }, ago(settled_at))}</span></div><sealbox-request .request=${request}></sealbox-request>` : nothing}
    </details>`;
  }

  #onResult(request: InboxRequest, result: AnswerResult): void {
    // The card shows what is wrong with an answer, unless an edit is about to replace it.
    if (
      !result.ok &&
      result.reason === "invalid" &&
      (result.request ?? request).revision === request.revision
    )
      return;
    const late =
      result.ok || this.#unreachable.value?.has(request.id)
        ? ""
        : visibleLine(result.message).replace(`Request "${request.id}"`, "It");
    const { status, why = "" } =
      (result.ok && result.request.answer?.behavior === "allow" && result.request.execution) || {};
    const problem = late
      ? `your answer was not used. ${late}`
      : status === "not_run" && `it will not run. ${visibleLine(why)}`;
    this.#action.clear();
    const news =
      problem ||
      (result.ok && result.request.status === "pending" && "your allow is counted, and it waits for others.");
    this.#tell(news ? `${summaryOf(result.request ?? request)}: ${news}` : "");
    this.listing.onAnswered?.();
  }

  #tell(text: string): void {
    this.#toast = text;
    this.requestUpdate();
  }

  /** Denies the requests that the dialog counted, and none that came while it was open. */
  #denyAll(all: NonNullable<Listing["all"]>): Promise<void> {
    return this.#action.run("", async () => {
      const person = await personOf(this.#inbox as ClientInbox);
      const asked = (await all()).filter(({ kind }) => kind !== "notification");
      if (asked.length === 0) return "Only notifications are pending, and they cannot be denied.";
      const requests = asked.filter((request) => !whyNotAnswer(request, person, Date.now()));
      if (requests.length === 0) return "None of these is yours to answer.";
      const others = requests.length - NAMED_IN_DIALOG;
      const form = await confirm(this, {
        title: `Deny ${plural(requests.length, "request")}?`,
        body: html`<ul class="code">${requests.slice(0, NAMED_IN_DIALOG).map((request) => html`<li>${summaryOf(request)}</li>`)}</ul>
          ${others > 0 ? html`<p class="muted">and ${others.toLocaleString("en-US")} more</p>` : nothing}
          <textarea name="message" rows="1" aria-label="Feedback for the agents" placeholder="Feedback for the agents"></textarea>`,
        action: `Deny ${plural(requests.length, "request")}`,
      });
      const message = String(form?.get("message") ?? "").trim() || undefined;
      if (!form) return "";
      const missed = await denyEach(
        this.#inbox as ClientInbox,
        requests.map(({ id }) => id),
        { message },
      );
      this.#tell(missed.join("\n"));
      this.listing.onAnswered?.();
      return "";
    });
  }
}
