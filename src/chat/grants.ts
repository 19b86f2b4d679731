import type { Coverage, InboxRequest } from "../mailbox/request-schema.ts";
import { isRecord } from "../util/json.ts";
import { visibleLine } from "../util/text.ts";
import { offers } from "../views/format.ts";
import { consequencesOf, formatCoverage } from "../views/grants.ts";
import { maskInput, maskRule } from "../views/masking.ts";

/** A longer command is not repeated in the line that says what "always" saves. */
const MAX_REPEATED = 120;

/** The wider rule that a person may save in place of the exact call. */
export const suggestedRuleOf = (request: InboxRequest): string | undefined =>
  offers(request, "always") ? request.saves?.suggested?.rule : undefined;

function shorten(coverage: Coverage, input: unknown): Coverage {
  const { literal = "" } = coverage;
  if (literal.length <= MAX_REPEATED || !isRecord(input)) return coverage;
  const name = Object.keys(input).find((key) => input[key] === literal);
  return name === undefined ? coverage : { ...coverage, literal: `‹the ${name} above›` };
}

/** What each way of allowing for good would save, one line each. */
export function formatSaves(request: InboxRequest, showSecrets: boolean): string[] {
  if (!request.saves || request.status !== "pending" || !offers(request, "always")) return [];
  const shown = (coverage: Coverage): Coverage => (showSecrets ? coverage : maskRule(coverage));
  const { exact, suggested } = request.saves;
  return [
    `"always allow" saves: ${formatCoverage(shorten(shown(exact), request.input))}`,
    ...(offers(request, "schedule")
      ? [`"allow for this schedule" saves the same for runs of ${visibleLine(request.schedule ?? "")} alone`]
      : []),
    ...(suggested ? [`"allow rule" saves: ${formatCoverage(shown(suggested))}`] : []),
  ];
}

/** What a settled request granted and whether its call ran, one line each, with secrets masked. */
export function formatConsequences(request: InboxRequest): string[] {
  const { input, saves, remembered } = request;
  // A call that has neither a command nor a path is saved as the JSON of its input, which the prompt has shown already.
  const savedWhole = saves?.exact.literal === undefined;
  return consequencesOf({
    ...request,
    input: maskInput(input),
    remembered: remembered && { ...maskRule(remembered), ...(savedWhole && { literal: undefined }) },
  });
}
