import { type CSSResultGroup, css, html, nothing, type PropertyValues, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import { repeat } from "lit/directives/repeat.js";
import type { Client } from "../../../client/types.ts";
import { plainLine, plainText } from "../../../util/text.ts";
import type { Card } from "../../../views/card.ts";
import { GLYPHS } from "../../../views/format.ts";
import type { Views } from "../../../views/views.ts";
import {
  boardsOf,
  hasTeam,
  membersOf,
  messagesOf,
  type Party,
  partyOf,
  type ToldMessage,
} from "../../team.ts";
import { trueActivity } from "../agents/card-parts.ts";
import { mailDraft } from "../agents/mail-form.ts";
import { actionsQuery } from "../data/actions.ts";
import { SessionElement } from "../data/session-element.ts";
import { ago } from "../parts/figures.ts";
import { linkTo } from "../parts/links.ts";
import { statusPill, trueStatus } from "../parts/session-state.ts";
import { theme } from "../parts/theme.ts";
import { renderBoard } from "./board.ts";

/** `<sealbox-team>`: the members of a session's teams, their boards and who said what to whom. A chosen member can be steered or stopped. */
export class SealboxTeam extends SessionElement {
  static override styles: CSSResultGroup = [
    theme,
    css`
      :host { container-type: inline-size; }
      .scrolls { max-height: var(--sealbox-rows-height, 390px); overflow-y: auto; }
      .members { max-height: 130px; overflow-y: auto; padding: 3px; margin: -3px; }
      .member { padding: 10px 12px; border: 1px solid var(--border); border-radius: 7px; }
      .board { display: grid; grid-template-columns: repeat(3, minmax(0, 1fr)); gap: 10px; align-items: start; }
      .task { padding: 6px 9px; margin-bottom: 6px; border-left: 2px solid var(--status); border-radius: 7px; background: var(--sunken); }
      /* A reversed column stays at its end as it grows, until the reader scrolls up. */
      [role="log"] { display: flex; flex-direction: column-reverse; padding: 0 10px; border: 1px solid var(--border); border-radius: 7px; }
      .message { padding: 6px 0; }
      .message + .message { border-top: 1px solid var(--border); }
      .message .grow { flex-basis: auto; }
      .message .prose { margin-top: 2px; padding-left: 10px; border-left: 2px solid var(--border); }
      @container (max-width: 480px) { .board { grid-template-columns: minmax(0, 1fr); } }
    `,
  ];
  #chosen: string | undefined;

  readonly #actions = actionsQuery(
    this,
    () => this.feed,
    () => this.#chosen,
  );

  protected override willUpdate(changed: PropertyValues): void {
    super.willUpdate(changed);
    if (changed.has("session")) this.#chosen = undefined;
  }

  protected override renderViews(views: Views): unknown {
    if (!hasTeam(views)) return html`<p class="empty">No agent has started a team or added a task.</p>`;
    const chosen = views.tree.get(this.#chosen ?? "");
    return html`${this.#renderMembers(views)}${chosen ? keyed(chosen.id, this.#renderChosen(chosen, views)) : nothing}
      ${repeat(
        boardsOf(views),
        ({ id }) => id,
        (board) => renderBoard(board, this.#renderParty),
      )}
      ${this.#renderMessages(views, chosen)}`;
  }

  readonly #renderParty = ({ id, name }: Party): TemplateResult =>
    id === undefined
      ? html`<span class="pill running">${name}</span>`
      : html`<bdi>${linkTo(this.link, { session: this.session as string, agent: id }, plainLine(name))}</bdi>`;

  #renderMembers(views: Views): unknown {
    const { tree } = views;
    const members = membersOf(views);
    if (members.length === 0) return nothing;
    const choose = (id: string): void => {
      this.#chosen = id === this.#chosen ? undefined : id;
      this.requestUpdate();
    };
    return html`<div class="bar members" role="group" aria-label="Members">${repeat(
      members,
      ({ id }) => id,
      (card) => {
        const status = trueStatus(card.status, this.summary);
        return html`<button class="chip ${status}" aria-pressed=${card.id === this.#chosen} @click=${() => choose(card.id)}><span class="status" role="img" aria-label=${status} title=${status}>${GLYPHS[status]}</span> <bdi>${plainLine(partyOf(card.id, tree).name)}</bdi></button>`;
      },
    )}</div>`;
  }

  #renderChosen(card: Card, { tree }: Views): TemplateResult {
    const { client, session, feed, summary, link } = this;
    const actions = this.#actions.value;
    const controls = html`${
      actions?.send.possible
        ? html`<sealbox-mail-form .session=${feed?.session} .agent=${card.id} .draft=${mailDraft(client as Client, session as string, card.id)}></sealbox-mail-form>`
        : nothing
    }<sealbox-agent-controls .feed=${feed} .card=${card} .summary=${summary} .actions=${actions} .link=${link}></sealbox-agent-controls>`;
    return html`<div class="member stack">
      <p class="bar"><strong>${this.#renderParty(partyOf(card.id, tree))}</strong>${statusPill(trueStatus(card.status, summary))}<span class="muted grow clip">${trueActivity(card, summary)}</span></p>
      ${this.readonly ? nothing : controls}
    </div>`;
  }

  #renderMessages(views: Views, chosen: Card | undefined): unknown {
    const { told, note } = messagesOf(views);
    if (told.length === 0) return nothing;
    const shown = chosen ? told.filter(({ from, to }) => from.id === chosen.id || to.id === chosen.id) : told;
    return html`<div class="stack tight">
      <h3>Messages${chosen ? ` to and from ${plainLine(partyOf(chosen.id, views.tree).name)}` : ""}</h3>
      <div class="scrolls" role="log" aria-label="Messages" tabindex="0"><div>
        ${note ? html`<p class="muted small">${note}</p>` : shown.length === 0 ? html`<p class="muted">None so far.</p>` : nothing}
        <ol>${repeat(
          shown,
          ({ seq }) => seq,
          (message) => this.#renderMessage(message),
        )}</ol>
      </div></div>
    </div>`;
  }

  #renderMessage({ at, from, to, facts, failed, text }: ToldMessage): TemplateResult {
    return html`<li class="message">
      <p class="bar"><span><strong>${this.#renderParty(from)}</strong> <span role="img" aria-label="to">→</span> ${this.#renderParty(to)}</span>
        <span class="small grow ${failed ? "problem" : "muted"}">${plainLine(facts.join(" · "))}</span><span class="muted small">${ago(at)}</span></p>
      ${text ? html`<p class="prose">${plainText(text)}</p>` : nothing}
    </li>`;
  }
}
