import {
  type CSSResultGroup,
  css,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type TemplateResult,
} from "lit";
import { guard } from "lit/directives/guard.js";
import type { AnswerResult, Client, ClientInbox } from "../../../client/types.ts";
import type { InboxRequest } from "../../../mailbox/request-schema.ts";
import { hasCode } from "../../../util/errors.ts";
import { visibleLine } from "../../../util/text.ts";
import { budgetAskedAbout } from "../../../views/budget.ts";
import { offers } from "../../../views/format.ts";
import { formatMasked } from "../../../views/grants.ts";
import { type Person, shownTo, whyNotAllow, whyNotAnswer } from "../../../views/terms.ts";
import { Action } from "../parts/action.ts";
import { renderFilePicker, upload } from "../parts/files.ts";
import { PressGuard } from "../parts/press-guard.ts";
import { theme } from "../parts/theme.ts";
import { renderAnswer, renderContent, renderTerms } from "./content.ts";
import { answerFrom, type Choice, type Draft, draftOf, forgetDraft, newDraft, saveDraft } from "./draft.ts";
import { renderFields } from "./fields.ts";

type Press = Choice | "dismiss" | "edit";

const STRANGER: Person = { trusted: false };

const MOVED =
  "This request had only just come to that place, so the click did nothing. Read it, and click again.";
const UNKNOWN_FATE =
  "The server did not confirm the answer. If this request is still here once the connection is back, send it again.";

/** One request. While it is pending, and `client` is set, it can be answered here. */
export class RequestCard extends LitElement {
  static override properties: PropertyDeclarations = {
    request: { attribute: false },
    client: { attribute: false },
    unreachable: { attribute: false },
    person: { attribute: false },
    now: { attribute: false },
  };
  static override styles: CSSResultGroup = [
    theme,
    css`
      .diff { padding: 4px 0; }
      .diff > * { display: block; padding: 0 10px; text-decoration: none; }
      ins { background: color-mix(in srgb, var(--good) 18%, transparent); }
      del { background: color-mix(in srgb, var(--bad) 16%, transparent); }
      label:has(code) { padding: 2px 0; }
      .terms { border: 1px solid var(--border); background: var(--sunken); }
      .terms p + p { margin-top: 2px; }
      input.grow { flex-basis: 100px; }
      .chip { order: 1; }
      .caption { flex: none; }
      .fields:not(:has(*)) { display: none; }
    `,
  ];
  declare request: InboxRequest;
  declare client: Client | undefined;
  /** No answer would reach its agent, so it can only be cleared away. */
  declare unreachable: boolean;
  /** Who would answer. Until that is known, only a request that anyone may answer can be. */
  declare person: Person | undefined;
  /** The time by which the request has escalated or not. */
  declare now: number | undefined;
  /** Gets the result of each answer. Not an event, because the card may have left the page by then. */
  declare onResult: ((result: AnswerResult) => void) | undefined;
  readonly #guard = new PressGuard(this, () => this.renderRoot.querySelector<HTMLElement>(".buttons"));
  readonly #action = new Action(this);
  /** The request with its real values, while the person has them on show. */
  #revealed: InboxRequest | undefined;

  get #inbox(): ClientInbox | undefined {
    return this.client?.inbox;
  }

  get #draft(): Draft {
    return this.#inbox ? draftOf(this.#inbox, this.request) : newDraft(this.request);
  }

  #shown(request = this.request): InboxRequest {
    return shownTo(request, this.person ?? STRANGER, this.now ?? Date.now());
  }

  protected override render(): TemplateResult {
    const { person, now = Date.now() } = this;
    const inbox = whyNotAnswer(this.request, person ?? STRANGER, now) ? undefined : this.#inbox;
    const pending = this.request.status === "pending";
    if (!pending || !inbox || this.#revealed?.id !== this.request.id) this.#revealed = undefined;
    const request = pending ? this.#shown(this.#revealed) : this.request;
    const barrier = pending && this.#inbox && person && whyNotAllow(this.request, person, now);
    return html`<div class="stack" @input=${this.#onInput}>
      ${pending && this.request.masked ? this.#renderMasked(inbox) : nothing}
      ${guard([request.id, request.revision, pending, this.#revealed], () => renderContent(request))}
      ${renderTerms(this.request, now)}
      ${barrier ? html`<p class="barrier" role="note"><strong>${visibleLine(barrier)}</strong></p>` : nothing}
      ${pending ? html`<fieldset class="stack fields" ?disabled=${!inbox || this.unreachable}>${this.unreachable && request.kind === "approval" ? nothing : renderFields(request, this.#draft)}</fieldset>` : renderAnswer(request)}
      ${pending && inbox ? this.#renderButtons() : nothing}
      ${pending && !this.#inbox && !request.terms && request.kind === "approval" ? html`<p class="muted small">It offers: ${request.options.join(", ")}.</p>` : nothing}
      ${this.#action.render()}
    </div>`;
  }

  #renderMasked(inbox: ClientInbox | undefined): TemplateResult {
    const { request } = this;
    const toggle = (): void => {
      if (this.#revealed || !inbox) {
        this.#revealed = undefined;
        this.requestUpdate();
        this.#guard.expectOwnMove();
        return;
      }
      void this.#action.run("Revealing…", async () => {
        this.#revealed = await inbox.reveal(request.id);
        this.requestUpdate();
        this.#guard.expectOwnMove();
      });
    };
    return html`<div class="callout waiting bar masked">
      <p class="grow">${this.#revealed ? "The secrets of this request are on show." : formatMasked(request)}</p>
      ${inbox ? html`<button aria-disabled=${this.#action.busy} @click=${toggle}>${this.#revealed ? "Hide" : "Reveal"}</button>` : nothing}
    </div>`;
  }

  #renderButtons(): TemplateResult {
    const request = this.#shown();
    const draft = this.#draft;
    const resting = this.#action.busy || !this.#guard.ready;
    const button = (shown: boolean, press: Press, label: string, style = ""): unknown =>
      shown
        ? html`<button class=${style} aria-disabled=${resting} @click=${(event: MouseEvent) => this.#onClick(event, press)}>${label}</button>`
        : nothing;
    if (request.kind === "notification")
      return html`<div class="bar buttons">${button(true, "dismiss", "Dismiss")}</div>`;
    if (this.unreachable)
      return html`<div class="bar buttons">${button(true, "dismiss", "Clear it away")}</div>`;
    const attach = (files: File[]): void => {
      draft.files = files;
      this.#onInput();
    };
    const approval = request.kind === "approval";
    const allow = {
      approval: draft.editing ? "Allow edited" : request.terms ? "Allow" : "Allow once",
      question: "Send answers",
      plan: "Approve",
      directory: "Allow",
    }[request.kind];
    return html`<div class="stack buttons">
      <div class="bar">
        ${button(!approval || draft.editing || offers(request, "allow"), "allow", allow, "primary")}
        ${button(approval && offers(request, "session"), "session", "This session")}
        ${button(approval && offers(request, "schedule"), "schedule", "This schedule")}
        ${button(approval && offers(request, "always"), "always", "Always")}
        ${button(approval && offers(request, "edit"), "edit", draft.editing ? "Stop editing" : "Edit")}
        ${button(request.response_capability === "message", "dismiss", "Dismiss")}
      </div>
      <div class="bar">
        <input class="grow" type="text" name="message" dir="auto" aria-label="Feedback for the agent" placeholder="Feedback" .value=${draft.message} @input=${(event: Event) => (draft.message = (event.target as HTMLInputElement).value)}>
        ${budgetAskedAbout(request) ? nothing : renderFilePicker(draft.files, attach)}
        ${button(true, "deny", "Deny", "danger")}
      </div>
    </div>`;
  }

  readonly #onInput = (): void => {
    this.#draft.touched = true;
    saveDraft(this.request, this.#draft);
    this.#action.clear();
    this.requestUpdate();
    this.#guard.expectOwnMove();
  };

  #onClick(event: MouseEvent, press: Press): void {
    if (this.#action.busy) return;
    if (this.#guard.admits(event)) this.#press(press);
    else if (!this.#guard.ready) this.#action.fail(MOVED);
  }

  #press(press: Press): void {
    const { client } = this;
    const request = this.#shown();
    if (!client || this.#action.busy) return;
    const { inbox } = client;
    if (press === "edit") {
      this.#draft.editing = !this.#draft.editing;
      this.#onInput();
    } else if (press === "dismiss") this.#send(() => inbox.dismiss(request.id));
    else {
      const answer = answerFrom(request, this.#draft, press);
      if ("problem" in answer) {
        this.#action.fail(answer.problem);
        this.renderRoot.querySelector<HTMLElement>(`[name=${answer.field}]`)?.focus();
        return;
      }
      const { files } = this.#draft;
      this.#send(async () =>
        inbox.answer(request.id, {
          ...answer,
          attachments: await upload(client.session(request.session), files),
        }),
      );
    }
  }

  #send(send: () => Promise<AnswerResult>): void {
    const draft = this.#draft;
    void this.#action.run("Sending…", async () => {
      // The draft is being sent, so it must not be reported as lost when the request is settled.
      draft.touched = false;
      const result = await send().catch((error: unknown) => {
        throw hasCode(error, "unreachable") ? new Error(UNKNOWN_FATE) : error;
      });
      this.onResult?.(result);
      if (result.ok) forgetDraft(this.request);
      if (!result.ok) throw new Error(result.message);
      this.#draft.editing = false;
      return result.request.status === "pending" ? "" : "Sent.";
    });
  }
}
