import {
  type CSSResultGroup,
  css,
  html,
  LitElement,
  nothing,
  type PropertyDeclarations,
  type PropertyValues,
  type TemplateResult,
} from "lit";
import type { SessionSummary } from "../../../client/types.ts";
import { plainLine } from "../../../util/text.ts";
import type { AgentActions, Possibility } from "../../../views/actions.ts";
import type { Budget } from "../../../views/budget.ts";
import { type Card, isFinal, type TreeView } from "../../../views/card.ts";
import { nameOf, plural } from "../../../views/format.ts";
import type { SessionFeed } from "../data/session-feed.ts";
import { Action } from "../parts/action.ts";
import { confirm } from "../parts/confirm.ts";
import { type Link, linkTo } from "../parts/links.ts";
import { trueStatus } from "../parts/session-state.ts";
import { theme } from "../parts/theme.ts";
import { askForBudgets, ownerName } from "./budget-dialog.ts";

const REASON = "Cancelled from the page.";

const noteOf = (action: Possibility | undefined): string | undefined =>
  action?.possible ? action.note : undefined;

/** The unfinished agents below one: those that a cancel reaches, and those that are detached or below a detached one. */
function unfinishedBelow(tree: TreeView, top: Card): Record<"attached" | "detached", Card[]> {
  const found = { attached: [] as Card[], detached: [] as Card[] };
  const queue = top.children.map((id) => ({ id, apart: false }));
  for (const { id, apart } of queue) {
    const card = tree.get(id) as Card;
    if (!isFinal(card.status)) found[apart || card.detached ? "detached" : "attached"].push(card);
    for (const child of card.children) queue.push({ id: child, apart: apart || card.detached });
  }
  return found;
}

/** The buttons that act on one agent: those that the runtime says are possible. */
export class AgentControls extends LitElement {
  static override properties: PropertyDeclarations = {
    feed: { attribute: false },
    card: { attribute: false },
    summary: { attribute: false },
    actions: { attribute: false },
    link: { attribute: false },
  };
  static override styles: CSSResultGroup = [theme, css`.buttons:not(:has(button)) { display: none; }`];
  declare feed: SessionFeed;
  declare card: Card;
  declare summary: SessionSummary | undefined;
  declare actions: AgentActions | undefined;
  declare link: Link | undefined;
  readonly #action = new Action(this);

  /** Clears an error once the agent's status changes, and moves the focus to the group if the focused button is removed. */
  protected override update(changed: PropertyValues<this>): void {
    const focused = this.shadowRoot?.activeElement;
    if ((changed.get("card") ?? this.card).status !== this.card.status) this.#action.clearError();
    super.update(changed);
    if (focused && !focused.isConnected) this.renderRoot.querySelector("div")?.focus({ preventScroll: true });
  }

  get #tree(): TreeView {
    return this.feed.views?.tree as TreeView;
  }

  protected override render(): TemplateResult {
    const { card, actions, feed } = this;
    const { resume, retry, set_budget, cancel, limits = [] } = actions ?? {};
    const status = trueStatus(card.status, this.summary);
    const button = (shown: unknown, label: string, press: () => Promise<void>, style = ""): unknown =>
      shown
        ? html`<button class=${style} aria-disabled=${this.#action.busy} @click=${(event: MouseEvent) => event.detail > 1 || this.#action.busy || press()}>${label}</button>`
        : nothing;
    const spent = limits.some(({ left }) => left === 0);
    const retried = card.retried_as && this.#tree.get(card.retried_as);
    const wayOn = status === "interrupted" ? resume : status === "failed" && !retried ? retry : undefined;
    return html`<div class="stack" tabindex="-1" style="outline: none">
      ${retried ? html`<p role="status">It is retried as ${linkTo(this.link, { session: feed.session.name, agent: retried.id }, plainLine(nameOf(retried)))}.</p>` : nothing}
      ${wayOn && !wayOn.possible ? html`<p class="muted" role="note">${plainLine(wayOn.why)}</p>` : nothing}
      <div class="bar buttons">
        ${button(resume?.possible, "Resume", () => this.#resume(), "primary")}
        ${button(retry?.needs_budget || (retry?.possible && limits.length > 0), "Retry with more budget", () => this.#changeBudgets(true), spent ? "primary" : "")}
        ${button(retry?.possible, "Retry", () => this.#action.run("Retrying…", () => this.#retry()), spent ? "" : "primary")}
        ${button(set_budget?.possible, limits.length > 0 ? "Raise budget" : "Set budget", () => this.#changeBudgets(false), spent ? "primary" : "")}
        ${button(cancel?.possible, "Cancel agent", () => this.#cancel(), "danger")}
      </div>
      ${this.#action.render()}
    </div>`;
  }

  async #cancel(): Promise<void> {
    const { card, feed } = this;
    const { attached, detached } = unfinishedBelow(this.#tree, card);
    const note = noteOf(this.actions?.cancel);
    const spared = plural(detached.length, "detached agent");
    const form = await confirm(this, {
      title: `Cancel ${plainLine(nameOf(card))}?`,
      body: html`<p>This stops it${attached.length > 0 ? ` and ${plural(attached.length, "agent")} below it` : ""}, and cannot be undone.</p>
        ${note ? html`<p class="callout waiting">${note}</p>` : nothing}
        ${
          detached.length > 0
            ? html`<p class="callout waiting">${spared} below it will keep running: ${detached
                .slice(0, 5)
                .map(({ label }) => plainLine(label))
                .join(", ")}${detached.length > 5 ? ", …" : "."}</p>
              <label><input type="checkbox" name="detached">Cancel the detached ones too</label>`
            : nothing
        }`,
      action: "Cancel it",
    });
    if (!form) return;
    await this.#action.run("Cancelling…", async () => {
      await feed.session.cancel(card.id, REASON);
      if (!form.has("detached")) return detached.length > 0 ? `This left ${spared} running.` : "";
      for (const each of detached) if (each.detached) await feed.session.cancel(each.id, REASON);
      return "";
    });
  }

  async #resume(): Promise<void> {
    const { card, feed } = this;
    const note = noteOf(this.actions?.resume);
    const form = await confirm(this, {
      title: `Resume ${plainLine(nameOf(card))}?`,
      body: html`${card.summary ? html`<p class="muted">${plainLine(card.summary)}</p>` : nothing}${note ? html`<p>${note}</p>` : nothing}<textarea name="input" rows="2" aria-label="Input for the agent" placeholder="Input for the agent, if it waits for some"></textarea>`,
      action: "Resume it",
      harmless: true,
    });
    if (!form) return;
    await this.#action.run("Resuming…", async () =>
      (await feed.session.resume(card.id, form.get("input") || undefined))
        ? ""
        : "It was not parked, so nothing changed.",
    );
  }

  async #retry(budget?: Budget): Promise<string> {
    const note = noteOf(this.actions?.retry);
    await this.feed.session.retry(this.card.id, { budget });
    return note ?? "";
  }

  async #changeBudgets(retry: boolean): Promise<void> {
    const { card, feed, actions } = this;
    const tree = this.#tree;
    const changes = await askForBudgets(this, { card, tree, limits: actions?.limits ?? [], retry });
    if (!changes) return;
    await this.#action.run(retry ? "Retrying…" : "Saving…", async () => {
      for (const [owner, change] of changes)
        if (!retry || owner !== card.id) await feed.session.setBudget(owner, change);
      if (retry) return this.#retry(changes.get(card.id));
      const spent = (await feed.session.actions(card.id)).limits.find(({ left }) => left === 0);
      return spent ? `The budget of ${ownerName(spent.agent_id, tree)} is used up.` : "";
    });
  }
}
