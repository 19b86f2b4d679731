import { type CSSResultGroup, css, html, nothing, type PropertyDeclarations, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import { repeat } from "lit/directives/repeat.js";
import type { Client, SessionClient } from "../../../client/types.ts";
import { plainLine, plainText } from "../../../util/text.ts";
import { BUDGET_UNITS, formatAmount } from "../../../views/budget.ts";
import { type Card, isFinal, type TreeView } from "../../../views/card.ts";
import { elapsedOf, formatCounts, formatSpend, formatTodo, nameOf } from "../../../views/format.ts";
import type { Views } from "../../../views/views.ts";
import { actionsQuery } from "../data/actions.ts";
import { Query } from "../data/query.ts";
import { SessionElement } from "../data/session-element.ts";
import { costOf, shortAmounts } from "../parts/figures.ts";
import { linkTo } from "../parts/links.ts";
import { statusPill, timeIn, trueCounts, trueStatus } from "../parts/session-state.ts";
import { theme } from "../parts/theme.ts";
import { ownerName } from "./budget-dialog.ts";
import { renderEnding, renderTodo, trueActivity } from "./card-parts.ts";
import { mailDraft } from "./mail-form.ts";
import { readTranscript, type Transcript } from "./read-transcript.ts";

const LISTED_CHILDREN = 12;

function ancestorsOf(card: Card, tree: TreeView): Card[] {
  const above: Card[] = [];
  for (let each = tree.get(card.parent_id); each; each = tree.get(each.parent_id)) above.unshift(each);
  return above;
}

const panel = (title: string, content: unknown): TemplateResult =>
  html`<section class="panel"><h2>${title}</h2>${content}</section>`;

/** `<sealbox-agent>`: everything about one agent, and what a person can do to it. */
export class SealboxAgent extends SessionElement {
  static override properties: PropertyDeclarations = { agent: {} };
  static override styles: CSSResultGroup = [
    theme,
    css`
      .name { font-size: 20px; letter-spacing: -0.01em; }
      .total { font-size: 22px; font-weight: 650; font-variant-numeric: tabular-nums; }
      .live { height: 4lh; display: flex; flex-direction: column; justify-content: end; overflow: hidden; }
      .live p { margin-bottom: auto; }
      sealbox-inbox::part(notice) { display: none; }
      @media (max-width: 1100px) { .columns > .stack { display: contents; } .requests { order: -1; } }
    `,
  ];
  declare agent: string | undefined;

  readonly #transcript = new Query<Transcript>(this, {
    subject: () => [this.feed?.views && this.feed, this.summary?.log_id, this.agent ?? undefined],
    version: () => [this.feed?.views?.tree.get(this.agent ?? "")?.ended_seq ?? this.summary?.seq],
    read: (before) => readTranscript(this.feed?.session as SessionClient, this.agent as string, before),
  });

  readonly #actions = actionsQuery(
    this,
    () => this.feed,
    () => this.feed?.views?.tree.get(this.agent ?? "")?.id,
  );

  protected override renderViews(views: Views): unknown {
    const card = views.tree.get(this.agent ?? "");
    // A card is dropped long after its agent has ended, and the transcript stays.
    if (!card) return this.#transcript.value ? this.#renderTranscript() : this.#transcript.renderState();
    const status = trueStatus(card.status, this.summary);
    const todo = formatTodo(card.todo);
    const text = status === "running" || status === "waiting" ? card.latest_text : undefined;
    return keyed(
      `${this.session} ${card.id}`,
      html`${this.#renderHead(card, views)}
      <div class="columns">
        <div class="stack">
          ${text ? panel(text.channel === "thought" ? "Live thought" : "Live text", html`<div class="live"><p class="prose">${plainText(text.text)}</p></div>`) : nothing}
          ${this.#renderTranscript()}
          ${this.readonly || !this.#actions.value?.send.possible ? nothing : panel("Mail", html`<sealbox-mail-form .session=${this.feed?.session} .agent=${card.id} .draft=${mailDraft(this.client as Client, this.session as string, card.id)}></sealbox-mail-form>`)}
        </div>
        <div class="stack">
          <section class="panel requests"><h2>Requests</h2><sealbox-inbox .client=${this.client} .session=${this.session} .agent=${card.id} .readonly=${this.readonly} .link=${this.link}></sealbox-inbox></section>
          ${todo ? panel(`To do · ${todo}`, renderTodo(card)) : nothing}
          ${this.#renderAttachments()}${this.#renderChildren(card, views.tree)}${this.#renderSpend(card, views)}
        </div>
      </div>`,
    );
  }

  #linkTo(card: Pick<Card, "id" | "label" | "try_number">): TemplateResult {
    return linkTo(this.link, { session: this.session as string, agent: card.id }, plainLine(nameOf(card)));
  }

  #renderHead(card: Card, { tree }: Views): TemplateResult {
    const tags = Object.entries(card.tags ?? {}).map(([name, value]) => `${name}=${value}`);
    const facts = [
      card.type,
      card.id,
      card.detached && "detached",
      ...tags,
      elapsedOf(card, timeIn(this.summary)),
    ];
    return html`<section class="panel stack" style="margin-bottom: 6px">
      <div>
        <p class="muted">${ancestorsOf(card, tree).map((each) => [this.#linkTo(each), " › "])}</p>
        <div class="bar"><h2 class="name">${plainLine(nameOf(card))}</h2>${statusPill(trueStatus(card.status, this.summary))}</div>
        <p class="muted">${plainLine(facts.filter(Boolean).join(" · "))}${card.retry_of ? html` · a retry of ${this.#linkTo(tree.get(card.retry_of) ?? { id: card.retry_of, label: card.retry_of })}` : nothing}</p>
      </div>
      ${card.summary || isFinal(card.status) ? renderEnding(card) : html`<p class="clip" title=${trueActivity(card, this.summary)}>${trueActivity(card, this.summary) || "working"}</p>`}
      ${this.readonly ? nothing : html`<sealbox-agent-controls .feed=${this.feed} .card=${card} .summary=${this.summary} .actions=${this.#actions.value} .link=${this.link}></sealbox-agent-controls>`}
    </section>`;
  }

  #renderTranscript(): TemplateResult {
    const { steps, truncated } = this.#transcript.value ?? {};
    return panel(
      "Transcript",
      html`${this.#transcript.renderState()}${truncated ? html`<p class="muted">Its start is no longer in memory.</p>` : nothing}${steps ? html`<sealbox-transcript .owner=${JSON.stringify([this.session, this.agent])} .steps=${steps}></sealbox-transcript>` : nothing}`,
    );
  }

  #renderAttachments(): unknown {
    const { attachments = [] } = this.#transcript.value ?? {};
    if (attachments.length === 0) return nothing;
    return panel(
      "Attachments",
      html`<div class="stack">${repeat(
        attachments,
        ({ id, name }) => id + name,
        (attachment) =>
          html`<sealbox-attachment .session=${this.feed?.session} .attachment=${attachment}></sealbox-attachment>`,
      )}</div>`,
    );
  }

  /** Those that did not complete come first. */
  #renderChildren({ children, counts }: Card, tree: TreeView): unknown {
    if (children.length === 0) return nothing;
    const [completed, others]: [string[], string[]] = [[], []];
    for (const id of children) (tree.status(id) === "completed" ? completed : others).push(id);
    const listed = others
      .concat(completed)
      .slice(0, LISTED_CHILDREN)
      .map((id) => tree.get(id) as Card);
    const rest = children.length - listed.length;
    return panel(
      `Children · ${formatCounts(trueCounts(counts, this.summary))}`,
      html`<ul class="stack tight">${listed.map((child) => html`<li class="bar spread">${this.#linkTo(child)}${statusPill(trueStatus(child.status, this.summary))}</li>`)}
        ${rest > 0 ? html`<li class="muted">and ${linkTo(this.link, { session: this.session as string }, `${rest.toLocaleString("en-US")} more`)}</li>` : nothing}</ul>`,
    );
  }

  #renderSpend({ id, budget, children }: Card, { meter, tree }: Views): TemplateResult {
    const spend = meter.subtree(id);
    const limits = BUDGET_UNITS.flatMap((unit) =>
      budget?.[unit] === undefined ? [] : formatAmount(unit, budget[unit]),
    );
    const above = this.#actions.value?.limits.filter(({ agent_id }) => agent_id !== id) ?? [];
    return panel(
      "Spend",
      html`<p><span class="total">${costOf(spend)}</span>${limits.length > 0 ? html` <span class="muted">of a budget of ${limits.join(", ")}</span>` : nothing}</p>
        <p class="muted">${shortAmounts(formatSpend(spend))}${children.length > 0 ? `. Without the agents below it: ${costOf(meter.own(id))}` : ""}</p>
        ${above.map(({ agent_id, unit, spent, limit, left }) => html`<p class=${left === 0 ? "problem" : "muted"}>Budget of ${ownerName(agent_id, tree)}: ${formatAmount(unit, spent)} of ${formatAmount(unit, limit)}</p>`)}`,
    );
  }
}
