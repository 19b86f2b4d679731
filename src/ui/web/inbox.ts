import { type CSSResultGroup, css, html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import { denyAll } from "../../client/deny-all.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { messageOf } from "../../util/errors.ts";
import { plainLine, visibleLine } from "../../util/text.ts";
import { fateOf, formatDuration, lineageOf, plural } from "../../views/format.ts";
import type { Views } from "../../views/views.ts";
import { SessionElement } from "./session-element.ts";
import { theme } from "./theme.ts";

const PAGE = 20;

const titleOf = ({ title, tool }: InboxRequest): string =>
  visibleLine(tool === undefined || tool === title ? title : `${tool}: ${title}`);

/** `<sealbox-inbox>`: a session's pending requests, to answer, and what became of the others. */
export class SealboxInbox extends SessionElement {
  static override styles: CSSResultGroup = [
    theme,
    css`
      .request { padding: 12px 14px; border: 1px solid var(--border); border-left: 3px solid var(--warn); border-radius: var(--radius); }
      .head { justify-content: space-between; }
      .title { font-size: 15px; font-weight: 620; }
      .past { padding: 6px 0; border-top: 1px solid var(--border); }
      .past strong { color: var(--text); font-weight: 550; }
      .past sealbox-request { margin: 8px 0 4px; }
    `,
  ];
  #pendingShown = PAGE;
  #pastShown = PAGE;
  #notice = "";
  readonly #opened = new Set<string>();

  protected override renderViews(views: Views): TemplateResult {
    const { pending, settled } = views.requests.snapshot();
    const past = settled.slice(-this.#pastShown).toReversed();
    const more = (left: number, show: () => void): unknown =>
      left > 0
        ? html`<div><button @click=${() => this.#change(show)}>Show more (${left} left)</button></div>`
        : nothing;
    return html`<div class="stack">
      <div class="bar head">
        <p class="muted" role="status">${pending.length === 0 ? "Nothing waits for you." : `${plural(pending.length, "request")} pending`}</p>
        ${pending.length > 1 && !this.readonly ? html`<button class="danger" @click=${this.#denyAll}>Deny all</button>` : nothing}
      </div>
      ${this.#notice ? html`<p class="problem" role="alert">${plainLine(this.#notice)}</p>` : nothing}
      ${repeat(
        pending.slice(0, this.#pendingShown),
        ({ id }) => id,
        (request) => this.#renderPending(request, views),
      )}
      ${more(pending.length - this.#pendingShown, () => (this.#pendingShown += PAGE))}
      ${
        past.length > 0
          ? html`<div role="group" aria-label="History"><p class="muted" style="margin: 4px 0">History</p>${repeat(
              past,
              ({ id }) => id,
              (request) => this.#renderPast(request, views),
            )}</div>`
          : nothing
      }
      ${more(settled.length - this.#pastShown, () => (this.#pastShown += PAGE))}
    </div>`;
  }

  #renderPending(request: InboxRequest, { tree }: Views): TemplateResult {
    const { kind, created_at, expires_at, questions, title } = request;
    const time =
      expires_at === undefined
        ? `${formatDuration(Date.now() - created_at)} ago`
        : `expires in ${formatDuration(expires_at - Date.now())}`;
    const heading =
      questions?.[0]?.text === title ? (questions.length > 1 ? "Questions" : "Question") : titleOf(request);
    return html`<article class="request stack" aria-label=${titleOf(request)}>
      <div>
        <p class="bar head"><span class="title">${heading}</span><span class="muted">${kind} · ${time}</span></p>
        <p class="muted">${lineageOf(request, tree)}</p>
      </div>
      <sealbox-request .request=${request} .inbox=${this.readonly ? undefined : this.client?.inbox} @late=${({ detail }: CustomEvent<string>) => this.#change(() => (this.#notice = detail))} @click=${() => (this.#notice = "")}></sealbox-request>
    </article>`;
  }

  #renderPast(request: InboxRequest, { tree }: Views): TemplateResult {
    const { id, answer, preview, title } = request;
    const tone = !answer ? "cancelled" : answer.behavior === "allow" ? "completed" : "failed";
    return html`<details class="past ${tone}" @toggle=${() => this.#change(() => this.#opened.add(id))}>
      <summary><strong>${titleOf(request)}</strong> ${preview === title ? "" : preview.slice(0, 60)} <span class="status">${plainLine(fateOf(request))}</span></summary>
      ${this.#opened.has(id) ? html`<p class="muted">${lineageOf(request, tree)}</p><sealbox-request .request=${request}></sealbox-request>` : nothing}
    </details>`;
  }

  #change(change: () => unknown): void {
    change();
    this.requestUpdate();
  }

  readonly #denyAll = async (): Promise<void> => {
    try {
      if (this.client) await denyAll(this.client.inbox, { session: this.session });
    } catch (error) {
      this.#change(() => (this.#notice = messageOf(error)));
    }
  };
}
