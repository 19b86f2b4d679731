// How a session stands, and what that means for its agents. It takes the summary, since the log does not show that its process died.
import { html, nothing, type TemplateResult } from "lit";
import { resumeAdvice } from "../../../client/death-notice.ts";
import type { SessionStatus, SessionSummary } from "../../../client/types.ts";
import { visibleLine } from "../../../util/text.ts";
import { type AgentStatus, isFinal, type StatusCounts } from "../../../views/card.ts";
import { isStopped } from "../../unreachable.ts";

/** The agent status whose colour each session status takes. */
const TONES: Readonly<Record<SessionStatus, AgentStatus>> = {
  running: "running",
  waiting: "waiting",
  scheduled: "pending",
  idle: "pending",
  died: "failed",
  interrupted: "interrupted",
  completed: "completed",
  failed: "failed",
  cancelled: "cancelled",
  empty: "pending",
};

/** Whether its agents go on only after someone resumes them. */
export function trueStatus(status: AgentStatus, summary: SessionSummary | undefined): AgentStatus {
  return isStopped(summary) && !isFinal(status) ? "interrupted" : status;
}

export function trueCounts(counts: StatusCounts, summary: SessionSummary | undefined): StatusCounts {
  if (!isStopped(summary)) return counts;
  const interrupted = counts.pending + counts.running + counts.waiting + counts.interrupted;
  return { ...counts, pending: 0, running: 0, waiting: 0, interrupted };
}

/** The time up to which its agents' clocks have run. */
export function timeIn(summary: SessionSummary | undefined): number {
  const last = summary?.updated_at ?? 0;
  return isStopped(summary) ? last : Math.max(last, Date.now());
}

export function statusPill(status: SessionStatus | AgentStatus): TemplateResult {
  return html`<span class="pill ${status === "pending" ? status : TONES[status]}">${status}</span>`;
}

/** Says that no process runs the session's agents, and how they go on. */
export function renderStoppage(summary: SessionSummary | undefined): TemplateResult | typeof nothing {
  if (!summary) return nothing;
  const { status, resume, owned } = summary;
  if (resume) {
    const advice = resumeAdvice({ ...resume, command: "" });
    return html`<p class="callout ${TONES[status]}" part="notice" role="status"><strong>${status === "died" ? "Its process died." : "It is interrupted."}</strong>
      ${advice}${resume.command ? html`<code>${visibleLine(resume.command)}</code>` : nothing}</p>`;
  }
  return !owned && (status === "waiting" || status === "scheduled")
    ? html`<p class="callout pending" part="notice">No process runs this session. A worker takes it when an answer, mail or a timer is due.</p>`
    : nothing;
}
