import { type CSSResultGroup, css, html, nothing, type PropertyDeclarations, type TemplateResult } from "lit";
import { plainLine } from "../../../util/text.ts";
import type { Views } from "../../../views/views.ts";
import { hasTeam } from "../../team.ts";
import { SessionElement } from "../data/session-element.ts";
import { ago } from "../parts/figures.ts";
import { linkTo } from "../parts/links.ts";
import { statusPill } from "../parts/session-state.ts";
import { theme } from "../parts/theme.ts";

/** The page's view of a session, or of one of its agents or requests. */
export class SessionView extends SessionElement {
  static override properties: PropertyDeclarations = { agent: {}, request: {} };
  static override styles: CSSResultGroup = [
    theme,
    css`
      ::part(notice) { display: none; }
      h1 a { color: inherit; }
      .inbox { grid-area: 1 / 2; }
      .columns.quiet { grid-template-columns: minmax(0, 1fr); }
      .quiet > .stack { display: contents; }
      .quiet > .inbox { grid-area: 2 / 1; }
      @media (max-width: 1100px) { .inbox { grid-area: auto; } }
    `,
  ];
  declare agent: string | undefined;
  declare request: string | undefined;

  protected override render(): TemplateResult {
    const { summary, session = "" } = this;
    if (this.feed?.missing) {
      return html`<div class="stack"><h1>No such session</h1><p>There is no session "${plainLine(session)}" here. It may have been deleted, or be in another store or scope.</p></div>`;
    }
    const name = plainLine(summary?.label || session);
    return html`<div class="stack">
      <div class="bar"><h1>${this.agent || this.request ? linkTo(this.link, { session }, name) : name}</h1>
        ${summary ? html`${statusPill(summary.status)}<span class="muted">${name === session ? nothing : `${plainLine(session)} · `}started ${ago(summary.created_at)}</span>` : nothing}</div>
      ${super.render()}
    </div>`;
  }

  protected override renderViews(views: Views): TemplateResult {
    const { client, session, readonly, link, agent, request } = this;
    if (agent)
      return html`<sealbox-agent .client=${client} .session=${session} .agent=${agent} .readonly=${readonly} .link=${link}></sealbox-agent>`;
    const inbox = html`<sealbox-inbox .client=${client} .session=${session} .request=${request} .readonly=${readonly} .link=${link}></sealbox-inbox>`;
    if (request)
      return html`<section class="panel" style="max-width: 820px"><h2>Request</h2>${inbox}</section>`;
    // An inbox in which nothing waits leaves its column to the agents.
    const quiet = views.requests.snapshot().pending.length === 0;
    return html`<div class="columns ${quiet ? "quiet" : ""}">
      <section class="panel inbox"><h2>Inbox</h2>${inbox}</section>
      <div class="stack">
        <section class="panel"><h2>Agents</h2><sealbox-tree .client=${client} .session=${session} .readonly=${readonly} .link=${link}></sealbox-tree></section>
        <sealbox-events .client=${client} .session=${session}></sealbox-events>
        ${hasTeam(views) ? html`<section class="panel"><h2>Team</h2><sealbox-team .client=${client} .session=${session} .readonly=${readonly} .link=${link}></sealbox-team></section>` : nothing}
        <section class="panel"><h2>Cost</h2><sealbox-cost .client=${client} .session=${session}></sealbox-cost></section>
        <section class="panel"><h2>Timeline</h2><sealbox-timeline .client=${client} .session=${session} .link=${link}></sealbox-timeline></section>
      </div>
    </div>`;
  }
}
