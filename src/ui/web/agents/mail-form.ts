import { type CSSResultGroup, html, LitElement, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import type { Client, SessionClient } from "../../../client/types.ts";
import { Action } from "../parts/action.ts";
import { renderFilePicker, upload } from "../parts/files.ts";
import { recall, remember } from "../parts/memory.ts";
import { theme } from "../parts/theme.ts";

/** Mail that is written and not yet sent. */
export interface MailDraft {
  /** What its text is remembered under. */
  readonly key: string;
  text: string;
  files: File[];
}

const mailDrafts = new WeakMap<Client, Map<string, MailDraft>>();

/** It outlives any element, so that a look at another agent loses nothing. */
export function mailDraft(client: Client, session: string, agent: string): MailDraft {
  const key = JSON.stringify(["mail", session, agent]);
  const drafts = mailDrafts.get(client) ?? new Map<string, MailDraft>();
  const draft = drafts.get(key) ?? { key, text: "", files: [], ...recall<MailDraft>(key) };
  mailDrafts.set(client, drafts.set(key, draft));
  return draft;
}

/** Writes mail to an agent. Its properties are set once. */
export class MailForm extends LitElement {
  static override styles: CSSResultGroup = theme;
  declare session: SessionClient;
  declare agent: string;
  declare draft: MailDraft;
  readonly #action = new Action(this);

  protected override render(): TemplateResult {
    const { draft } = this;
    const change = (fields: Partial<MailDraft>): void => {
      Object.assign(draft, fields);
      remember(draft.key, { text: draft.text });
      this.#action.clear();
      this.requestUpdate();
    };
    const onKey = ({ key, ctrlKey, metaKey }: KeyboardEvent): unknown =>
      key === "Enter" && (ctrlKey || metaKey) && this.#send();
    return html`<div class="stack">
      <textarea rows="2" dir="auto" aria-label="Mail to the agent" placeholder="Mail to the agent (Ctrl+Enter sends)" ?readonly=${this.#action.busy} .value=${live(draft.text)} @input=${(event: Event) => change({ text: (event.target as HTMLTextAreaElement).value })} @keydown=${onKey}></textarea>
      <div class="bar">
        <button class="primary" aria-disabled=${this.#action.busy || this.#blank} @click=${() => this.#send()}>Send mail</button>
        ${renderFilePicker(draft.files, (files) => change({ files }))}
      </div>
      ${this.#action.render()}
    </div>`;
  }

  get #blank(): boolean {
    return this.draft.text.trim() === "" && this.draft.files.length === 0;
  }

  #send(): void {
    const { session, draft } = this;
    if (this.#blank) return;
    void this.#action.run("Sending…", async () => {
      const attachments = await upload(session, draft.files);
      await session.send(this.agent, draft.text, attachments && { attachments });
      remember(draft.key, undefined);
      Object.assign(draft, { text: "", files: [] });
      return "Sent.";
    });
  }
}
