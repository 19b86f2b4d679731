import type { InboxRequest } from "../mailbox/request-schema.ts";
import { clip, visibleLine } from "../util/text.ts";
import { fateOf, offers } from "../views/format.ts";
import { describeTerms, inUtc } from "../views/terms-text.ts";
import { formatConsequences, suggestedRuleOf } from "./grants.ts";

export const MAX_TITLE = 120;
const MAX_LISTED = 8;
const MAX_STANDING = 400;

/** Text from an agent as one line of at most `limit` characters, with nothing invisible in it. */
export const line = (text: string, limit: number): string => clip(visibleLine(clip(text, limit)), limit);
export const lines = (...all: (string | false | undefined)[]): string => all.filter(Boolean).join("\n");

/** A request's short name, such as `#k3f9a`. It comes from the id: a counter would reuse tags after a restart without a store. */
export const tagOf = (id: string): string => `#${id.replace(/^req_/, "").slice(0, 5)}`;

export const formatHeading = ({ id, kind, title }: InboxRequest): string =>
  `${tagOf(id)} ${kind}: ${line(title, MAX_TITLE)}`;

/** Who may answer a pending request with terms, who has allowed it, and when it escalates. Empty for any other. */
export const formatStanding = (request: InboxRequest, now: number): string =>
  lines(...describeTerms(request, now, inUtc).map((text) => clip(text, MAX_STANDING)));

export function formatChoices(request: InboxRequest): string {
  const { kind, questions = [], options } = request;
  if (kind === "notification") return "dismiss · show";
  if (kind === "question") {
    const one = questions[0]?.options?.length ? "an option or its number" : "your answer";
    return `${questions.length > 1 ? `${questions.length} lines, one for each question` : one} · deny · show`;
  }
  return [
    (kind !== "approval" || offers(request, "allow")) && "yes",
    kind === "approval" && offers(request, "schedule") && "allow for this schedule",
    kind === "approval" && offers(request, "always") && "always allow",
    suggestedRuleOf(request) !== undefined && "allow rule",
    kind === "plan" && line(options.join(" · "), 100),
    "no · no, and why · show",
  ]
    .filter(Boolean)
    .join(" · ");
}

/** The options that can be buttons, because picking one answers the whole request: a plan's modes, or those of a lone single-choice question. */
export function optionLabelsOf({ kind, options, questions = [] }: InboxRequest): readonly string[] {
  if (kind === "plan") return options;
  const [only, second] = questions;
  return only && !second && !only.multi ? (only.options ?? []).map(({ label }) => label) : [];
}

export function formatFate(request: InboxRequest): string {
  return lines(
    `Outcome: ${line(fateOf(request), 300)}`,
    ...formatConsequences(request).map((each) => `  ${each}`),
  );
}

export function formatOutcome(id: string, request: InboxRequest | undefined): string {
  if (!request) return `${tagOf(id)} no longer exists.`;
  const preview = request.preview !== request.title && request.preview;
  return lines(formatHeading(request), preview, formatFate(request));
}

export function formatStillPending(request: InboxRequest, problem = "That is not a clear answer."): string {
  return lines(
    `${line(problem, 600)} ${tagOf(request.id)} is still pending.`,
    `Reply: ${formatChoices(request)}`,
  );
}

export function formatWhichRequest(requests: readonly InboxRequest[]): string {
  const [first] = requests;
  if (!first) return "No request is waiting for an answer here.";
  return lines(
    `Which request? Reply to its message, or start with its tag, as in "${tagOf(first.id)} show".`,
    ...requests.slice(0, MAX_LISTED).map(({ id, title, preview }) => {
      return `${tagOf(id)} ${line(title, 40)}${preview && preview !== title ? `: ${clip(preview, 50)}` : ""}`;
    }),
    requests.length > MAX_LISTED && `… and ${requests.length - MAX_LISTED} more`,
  );
}
