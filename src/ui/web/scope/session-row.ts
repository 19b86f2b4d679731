import { type CSSResultGroup, css, html, nothing, type TemplateResult } from "lit";
import type { SessionSummary } from "../../../client/types.ts";
import { plainLine } from "../../../util/text.ts";
import { formatCounts, totalOf } from "../../../views/format.ts";
import { ago, costOf } from "../parts/figures.ts";
import { statusPill, trueCounts } from "../parts/session-state.ts";

export const sessionRowStyles: CSSResultGroup = css`
  .session { display: grid; grid-template-columns: minmax(0, 1fr); gap: 3px; padding: 8px 10px; border: 1px solid transparent; border-radius: 8px; color: inherit; text-decoration: none; }
  a.session[href]:hover, .session[aria-current] { background: color-mix(in srgb, var(--accent) 7%, var(--surface)); border-color: var(--border); }
  .session .bar { flex-wrap: nowrap; }
  .session strong { flex: 1; font-weight: 580; }
  .session .facts { flex: 1; }
`;

export function renderSessionRow(
  summary: SessionSummary,
  href: string | undefined,
  current = false,
): TemplateResult {
  const { session, label, status, pending_requests: pending, spend, updated_at, counts } = summary;
  const name = plainLine(label || session);
  const facts = [
    label && label !== session && plainLine(session),
    totalOf(counts) > 1 && formatCounts(trueCounts(counts, summary)),
  ]
    .filter(Boolean)
    .join(" · ");
  return html`<li><a class="session" href=${href ?? nothing} aria-current=${current ? "page" : nothing}>
    <span class="bar"><strong class="clip" title=${name}>${name}</strong>${pending > 0 ? html`<span class="badge" role="img" aria-label="${pending} pending">${pending}</span>` : nothing}${statusPill(status)}</span>
    <span class="bar muted small"><span class="facts clip" title=${facts}>${facts}</span><span class="number">${spend.calls > 0 ? `${costOf(spend)} · ` : ""}${ago(updated_at)}</span></span>
  </a></li>`;
}
