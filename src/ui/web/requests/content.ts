// What a request says, and what became of it.
import { html, nothing, type TemplateResult } from "lit";
import type { SessionSummary } from "../../../client/types.ts";
import type { InboxRequest } from "../../../mailbox/request-schema.ts";
import { isRecord, own } from "../../../util/json.ts";
import { visibleLine, visibleText } from "../../../util/text.ts";
import { budgetAskedAbout } from "../../../views/budget.ts";
import { fateOf, fieldsOf, formatDuration } from "../../../views/format.ts";
import { consequencesOf } from "../../../views/grants.ts";
import { describeTerms } from "../../../views/terms-text.ts";
import { isStopped } from "../../unreachable.ts";
import { longText } from "../parts/long-text.ts";
import { renderDiff } from "./diff.ts";

const EDIT_FIELDS = [
  ["old_string", "new_string"],
  ["oldText", "newText"],
];

const editFieldsOf = (input: unknown): string[] | undefined =>
  EDIT_FIELDS.find((pair) => isRecord(input) && pair.every((name) => typeof input[name] === "string"));

/** The whole input, with each edit's old and new text as a diff. */
function renderInput(input: unknown): TemplateResult | typeof nothing {
  const fields = isRecord(input) ? input : {};
  const names = editFieldsOf(input) ?? [];
  const [before, after] = names.map((name) => fields[name] as string);
  const edits = Array.isArray(fields.edits) && fields.edits.every(editFieldsOf) ? fields.edits : [];
  const others = fieldsOf(input).filter(
    ([name]) => !names.includes(name) && !(name === "edits" && edits.length > 0),
  );
  if (others.length + names.length + edits.length === 0) return nothing;
  return html`<dl>
    ${others.map(([name, text]) => html`<dt>${name}</dt><dd>${longText(text)}</dd>`)}
    ${after === undefined ? nothing : html`<dt>change</dt><dd>${renderDiff(before as string, after)}</dd>`}
    ${edits.map((edit, i) => html`<dt>edit ${i + 1} of ${edits.length}</dt><dd>${renderInput(edit)}</dd>`)}
  </dl>`;
}

/** All that a person needs to decide. If no rule could have allowed the call, as when it may have run already, the reason comes first. */
export function renderContent(request: InboxRequest): TemplateResult {
  const { kind, body, why, asked_by, touches = {}, path, writable, input } = request;
  const unusual = (asked_by === "force" && !budgetAskedAbout(request)) || asked_by === "unreadable";
  const touched = Object.entries(touches).flatMap(([verb, list]) =>
    list?.length
      ? html`<dt>${verb === "commands" ? "runs" : verb}</dt><dd>${longText(list.map(visibleLine).join("\n"))}</dd>`
      : [],
  );
  return html`${unusual ? html`<p class="callout waiting">${visibleText(why)}</p>` : nothing}
    ${body ? html`<p class="prose">${visibleText(body)}</p>` : nothing}
    ${renderInput(kind === "directory" ? { [writable ? "to read and write" : "to read"]: path } : input)}
    ${touched.length > 0 ? html`<dl>${touched}</dl>` : nothing}
    ${kind === "approval" && !unusual ? html`<p class="muted small">${visibleText(why)}</p>` : nothing}`;
}

/** For a request that needs certain people: its edits, who may answer, who has allowed, and when it escalates. */
export function renderTerms(request: InboxRequest, now: number): TemplateResult | typeof nothing {
  const lines = describeTerms(request, now, (at) =>
    at - now < 60_000 ? "within a minute" : `in ${formatDuration(at - now).replace(/m\d+s$/, " min")}`,
  );
  return lines.length === 0
    ? nothing
    : html`<div class="callout terms">${lines.map((line) => html`<p>${line}</p>`)}</div>`;
}

/** Each answer to one question in a box of its own, since an answer may hold commas and line breaks. */
function renderGiven(given: string | readonly string[] | undefined): unknown {
  const values = [given ?? []].flat();
  if (values.length === 0) return html`<span class="muted">${given ? "None" : "Not answered"}</span>`;
  return values.map((value) => html`<span class="given prose">${visibleText(value)}</span> `);
}

/** The answers that were given, and the input that was allowed in place of the one asked for. */
export function renderAnswer({ questions, answer }: InboxRequest): TemplateResult {
  const { answers = {}, updatedInput } = answer?.behavior === "allow" ? answer : {};
  return html`${questions ? html`<dl>${questions.map(({ id, text }) => html`<dt>${visibleText(text)}</dt><dd>${renderGiven(own(answers, id))}</dd>`)}</dl>` : nothing}
    ${updatedInput === undefined ? nothing : html`<p><strong>Allowed with this input instead:</strong></p>${renderInput(updatedInput)}`}`;
}

/** The request, corrected for what the end of its process means for a call that was running. */
function withTrueExecution(request: InboxRequest, summary: SessionSummary | undefined): InboxRequest {
  return request.execution?.status === "running" && isStopped(summary)
    ? { ...request, execution: { status: "unknown", why: "Its process ended." } }
    : request;
}

/** What became of a settled request: the verdict, what was granted, and whether the call then ran. */
export function renderOutcome(given: InboxRequest, summary: SessionSummary | undefined): TemplateResult {
  const request = withTrueExecution(given, summary);
  const { answer, execution } = request;
  const allowed = answer?.behavior === "allow";
  const miscarried = allowed && ["not_run", "failed", "unknown"].includes(execution?.status ?? "");
  const tone = !answer ? "cancelled" : miscarried ? "waiting" : allowed ? "completed" : "failed";
  const blocked = allowed && execution?.status === "not_run" ? ", but not run" : "";
  const verdict = fateOf({
    ...request,
    reason: undefined,
    answer: answer && { ...answer, message: undefined },
  });
  const answers = (request.questions ?? []).map(({ id, text, header = text }, _, { length }) => {
    const given = allowed ? own(answer.answers ?? {}, id) : undefined;
    return (
      given &&
      html`${length > 1 ? html`<span class="muted">${visibleText(header)}</span> ` : nothing}${renderGiven(given)}`
    );
  });
  const feedback = answer?.message && html`<q class="prose">${visibleText(answer.message)}</q>`;
  return html`<span class="status ${tone}">${visibleLine(verdict)}${blocked}</span>${[
    ...answers,
    feedback,
    request.status === "cancelled" && visibleText(request.reason ?? ""),
    ...consequencesOf(request),
  ].map((line) => (line ? html`<span class="consequence">${line}</span>` : nothing))}`;
}
