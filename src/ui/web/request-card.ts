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
import type { ClientInbox } from "../../client/types.ts";
import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import { messageOf } from "../../util/errors.ts";
import { own } from "../../util/json.ts";
import { safeJson, visibleLine, visibleText } from "../../util/text.ts";
import { offers } from "../../views/format.ts";
import { answersFrom, renderBody, renderInput, renderQuestion } from "./request-parts.ts";
import { theme } from "./theme.ts";

/** One request. While it is pending, and `inbox` is set, it can be answered here. */
export class RequestCard extends LitElement {
  static override properties: PropertyDeclarations = {
    request: { attribute: false },
    inbox: { attribute: false },
    editing: { state: true },
    problem: { state: true },
  };
  static override styles: CSSResultGroup = [
    theme,
    css`
      dt { color: var(--muted); font-size: 12px; margin: 6px 0 2px; }
      dt:first-child { margin-top: 0; }
      .body, legend { white-space: pre-wrap; }
      .diff { padding: 4px 0; }
      .diff > * { display: block; padding: 0 10px; text-decoration: none; }
      ins { background: color-mix(in srgb, var(--good) 18%, transparent); }
      del { background: color-mix(in srgb, var(--bad) 16%, transparent); }
      fieldset { border: 0; margin: 0; padding: 0; min-width: 0; }
      legend { padding: 0; margin-bottom: 3px; font-weight: 550; }
      label { display: flex; gap: 7px; align-items: center; min-height: 28px; }
      fieldset > input { margin-top: 4px; }
      label > span { flex: 0 1 auto; }
      label:has(select, [type="text"]) > span { flex: none; }
      .feedback { flex: 1 1 170px; width: auto; }
    `,
  ];
  declare request: InboxRequest;
  declare inbox: ClientInbox | undefined;
  declare editing: boolean;
  declare problem: string;

  protected override render(): TemplateResult {
    const { request } = this;
    const open = request.status === "pending" && this.inbox !== undefined;
    const edited = request.answer?.behavior === "allow" ? request.answer.updatedInput : undefined;
    return html`<form class="stack" @submit=${this.#onSubmit} @keydown=${this.#onKey}>
      ${guard([request.id], () => [renderBody(request), renderInput(request.kind === "directory" ? { path: request.path, writable: request.writable } : request.input)])}
      ${edited === undefined ? nothing : html`<p class="muted">Allowed with this input instead:</p>${renderInput(edited)}`}
      ${open ? guard([request.id], () => this.#renderFields()) : this.#renderAnswers()}
      ${this.editing ? html`<textarea name="input" rows="7" aria-label="The input, as JSON" spellcheck="false">${safeJson(request.input, 2)}</textarea>` : nothing}
      ${request.kind === "notification" ? nothing : html`<details><summary>Why am I being asked?</summary><p>${visibleText(request.why)}</p></details>`}
      ${this.problem ? html`<p class="problem" role="alert">${this.problem}</p>` : nothing}
      ${open ? this.#renderButtons() : nothing}
    </form>`;
  }

  #renderFields(): unknown {
    const { kind, questions, options, path = "", writable } = this.request;
    if (kind === "directory") {
      return html`<label><span>Grant</span><input type="text" name="path" value=${path}></label>
        ${writable ? html`<label><input type="checkbox" name="writable" checked><span>With writing</span></label>` : nothing}`;
    }
    if (kind !== "plan" || options.length === 0) return questions?.map(renderQuestion);
    return html`<label><span>Mode</span><select name="mode"><option value="">As it is</option>${options.map((mode) => html`<option value=${mode}>${visibleLine(mode)}</option>`)}</select></label>`;
  }

  #renderAnswers(): unknown {
    const { questions, answer } = this.request;
    const given = (answer?.behavior === "allow" && answer.answers) || {};
    return (
      questions &&
      html`<dl>${questions.map(({ id, text }) => html`<dt>${visibleText(text)}</dt><dd>${visibleText([own(given, id) ?? "Not answered"].flat().join(", "))}</dd>`)}</dl>`
    );
  }

  #renderButtons(): TemplateResult {
    const { request, editing } = this;
    const button = (shown: boolean, value: string, label: string, style = ""): unknown =>
      shown ? html`<button class=${style} value=${value}>${label}</button>` : nothing;
    if (request.kind === "notification")
      return html`<div class="bar">${button(true, "dismiss", "Dismiss")}</div>`;
    const approval = request.kind === "approval";
    const allow = {
      approval: editing ? "Allow edited" : "Allow once",
      question: "Send answers",
      plan: "Approve",
      directory: "Allow",
    }[request.kind];
    return html`<div class="bar">
        ${button(!approval || editing || offers(request, "allow"), "allow", allow, "primary")}
        ${button(approval && offers(request, "session"), "session", "This session")}
        ${button(approval && offers(request, "always"), "always", "Always")}
        ${button(approval && offers(request, "edit"), "edit", editing ? "Stop editing" : "Edit")}
        ${button(request.response_capability === "message", "dismiss", "Dismiss")}
      </div>
      <div class="bar"><input class="feedback" type="text" name="message" aria-label="Feedback for the agent" placeholder="Feedback for the agent">${button(true, "deny", "Deny", "danger")}</div>`;
  }

  /** Enter in the feedback field would otherwise press the form's first button, which allows. */
  readonly #onKey = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.isComposing || (event.target as HTMLInputElement).name !== "message")
      return;
    event.preventDefault();
    this.renderRoot.querySelector<HTMLButtonElement>("[value=deny]")?.click();
  };

  readonly #onSubmit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    const { inbox, request } = this;
    const action = (event.submitter as HTMLButtonElement).value;
    this.problem = "";
    if (action === "edit") this.editing = !this.editing;
    if (action === "edit" || !inbox) return;
    try {
      const form = new FormData(event.target as HTMLFormElement);
      const result = await (action === "dismiss"
        ? inbox.dismiss(request.id)
        : inbox.answer(request.id, this.#answerFrom(action, form)));
      if (!result.ok) this.problem = result.message;
      if (!result.ok && result.reason !== "invalid")
        this.dispatchEvent(new CustomEvent("late", { detail: result.message }));
    } catch (error) {
      this.problem =
        error instanceof SyntaxError ? `The input is not JSON: ${error.message}` : messageOf(error);
    }
  };

  #answerFrom(action: string, form: FormData): Answer {
    const { kind, questions } = this.request;
    const field = (name: string): string | undefined => String(form.get(name) ?? "") || undefined;
    if (action === "deny") return { behavior: "deny", message: field("message") };
    return {
      behavior: "allow",
      message: field("message"),
      remember: action === "session" || action === "always" ? action : undefined,
      updatedInput: this.editing ? JSON.parse(field("input") ?? "") : undefined,
      answers: questions && answersFrom(form, questions),
      mode: field("mode"),
      ...(kind === "directory" && { path: field("path") ?? "", writable: form.has("writable") }),
    };
  }
}
