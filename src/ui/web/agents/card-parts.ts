// The parts of an agent's card that the tree and the agent's own page both show.
import { html, nothing } from "lit";
import type { SessionSummary } from "../../../client/types.ts";
import { plainLine, plainText } from "../../../util/text.ts";
import type { Card } from "../../../views/card.ts";
import { formatCauses } from "../../../views/errors.ts";
import { activityOf } from "../../../views/format.ts";
import { trueStatus } from "../parts/session-state.ts";

const MARKS = { pending: "○", in_progress: "●", completed: "✓", cancelled: "⊘" } as const;

/** What it does, waits for or ended with, in one line. */
export function trueActivity(card: Card, summary: SessionSummary | undefined): string {
  if (trueStatus(card.status, summary) !== card.status) return "no process runs it";
  return plainLine(activityOf(card));
}

/** Its result, why it was stopped, or its error with the causes. */
export function renderEnding({ status, summary, causes, stopped_by }: Card): unknown {
  if (status !== "failed") return summary ? html`<p class="prose">${plainText(summary)}</p>` : nothing;
  return html`<div class="callout failed stack tight">
    <p class="prose"><strong>Failed${stopped_by ? ` (${stopped_by.replace("_", " ")})` : ""}:</strong> ${plainText(summary)}</p>
    ${formatCauses(causes).map((cause) => html`<p class="prose">${plainText(cause)}</p>`)}
  </div>`;
}

export function renderTodo({ todo }: Card): unknown {
  if (todo.items.length === 0) return nothing;
  return html`<ul aria-label="To do">${todo.items.map(
    ({ status, content }) =>
      html`<li class=${status === "completed" || status === "cancelled" ? "muted" : ""}><span role="img" aria-label=${status.replace("_", " ")}>${MARKS[status]}</span> <bdi>${plainLine(content)}</bdi></li>`,
  )}</ul>`;
}
