import { type CSSResultGroup, css, html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { RememberedRule } from "../../../mailbox/request-schema.ts";
import { visibleLine } from "../../../util/text.ts";
import { formatCoverage } from "../../../views/grants.ts";
import { ScopeElement } from "../data/scope-element.ts";
import { Action } from "../parts/action.ts";
import { confirm } from "../parts/confirm.ts";
import { ago } from "../parts/figures.ts";
import { linkTo } from "../parts/links.ts";
import { theme } from "../parts/theme.ts";

/** `<sealbox-rules>`: the remembered rules, newest first, to revoke. */
export class SealboxRules extends ScopeElement {
  static override styles: CSSResultGroup = [
    theme,
    css`li.bar { padding: 9px 0; border-top: 1px solid var(--border); }`,
  ];
  readonly #rules = this.query<RememberedRule[]>(async (client) =>
    (await client.inbox.rules.list()).sort((a, b) => b.created_at - a.created_at),
  );
  readonly #action = new Action(this);

  protected override render(): TemplateResult {
    const rules = this.#rules.value;
    return html`<div class="stack">
      ${this.renderNotice(this.overview?.error)}${this.#rules.renderState()}
      ${rules ? html`<p class="muted" tabindex="-1" id="about">${rules.length > 0 ? "Calls that a rule covers are allowed without asking." : 'No rule is remembered. "This session" and "Always" on an approval save one.'}</p>` : nothing}
      ${this.#action.render()}
      <ul>${repeat(
        rules ?? [],
        ({ id }) => id,
        (rule) => this.#renderRule(rule),
      )}</ul>
    </div>`;
  }

  #renderRule(rule: RememberedRule): TemplateResult {
    const { id, session, remember, schedule, by, created_at } = rule;
    const source = linkTo(this.link, { session }, visibleLine(session));
    return html`<li class="bar">
      <div class="grow"><code>${formatCoverage(rule)}</code>
        <p class="muted small">${schedule ? `For schedule ${visibleLine(schedule.name)}, from` : remember === "always" ? "Always, from" : "Only in"} ${source} · ${by ? `${visibleLine(by)}, ` : ""}${ago(created_at)} · ${id}</p></div>
      ${this.readonly ? nothing : html`<button class="danger" @click=${() => this.#revoke(rule)}>Revoke</button>`}
    </li>`;
  }

  async #revoke(rule: RememberedRule): Promise<void> {
    const body = html`<code>${formatCoverage(rule)}</code><p>Such calls will be asked about again.</p>`;
    if (!(await confirm(this, { title: "Revoke this rule?", body, action: "Revoke rule" }))) return;
    this.renderRoot.querySelector<HTMLElement>("#about")?.focus({ preventScroll: true });
    await this.#action.run("Revoking…", async () => {
      const revoked = await this.client?.inbox.rules.revoke(rule.id);
      this.#rules.refresh();
      return revoked ? "The rule is revoked." : "That rule was already gone.";
    });
  }
}
