import type { Coverage, InboxRequest } from "../mailbox/request-schema.ts";
import { describeAttachment } from "../util/attachment-text.ts";
import { changesOf } from "../util/feedback.ts";
import { MASK } from "../util/secrets.ts";
import { clip, safeJson, visibleLine } from "../util/text.ts";
import { asEdited, listOf, namesOf, validVotes } from "./terms.ts";
import { describeEdits } from "./terms-text.ts";

/** How many characters of a value are shown where an edit is described. */
export const LONGEST_CHANGE = 120;

/** Exactly which calls a remembered rule allows, as one line in which nothing is cut or invisible. */
export function formatCoverage({
  tool,
  literal,
  rule,
  arguments: fixed,
  ignores,
  touches,
  cwd,
  any_folder,
}: Coverage): string {
  const settings = Object.entries(fixed ?? {}).map(([name, value]) => `${name}: ${safeJson(value)}`);
  const { commands = [], reads = [], writes = [], lists = [] } = touches ?? {};
  const uses = Object.entries({ running: commands, reading: reads, writing: writes, listing: lists }).flatMap(
    ([verb, list]) => {
      const others = list.filter((each) => each !== literal).map((each) => safeJson(each));
      return others.length > 0 ? [`${verb} ${others.join(" and ")}`] : [];
    },
  );
  const parts = [
    rule ?? (literal === undefined ? `${tool} with exactly this input` : `exactly ${tool}(${literal})`),
    settings.length > 0 && `only with ${settings.join(" and ")}`,
    ...uses,
    ignores && `with any ${ignores.join(" or ")}`,
    any_folder ? rule !== undefined && `in ${cwd} if it names a path` : `in ${cwd}`,
  ];
  return visibleLine(parts.filter(Boolean).join(", "));
}

/** What an allow granted beyond, or in place of, what was asked: one phrase each. */
export function grantsOf({
  answer,
  input,
  path,
  writable,
  saves,
  remembered,
  masked_changes = [],
}: InboxRequest): string[] {
  const files = answer?.attachments?.map((file) => `attached ${describeAttachment(file)}`) ?? [];
  if (answer?.behavior !== "allow") return files;
  const changes =
    answer.updatedInput === undefined ? [] : changesOf(input, answer.updatedInput, LONGEST_CHANGE);
  const otherAccess = path !== undefined && (answer.path !== path || answer.writable !== writable);
  const span = answer.remember === "always" ? "always" : `for this ${answer.remember}`;
  const grants = [
    ...changes,
    masked_changes.length > 0 && `a masked value was changed in ${masked_changes.join(", ")}`,
    otherAccess && `${answer.writable ? "read and write" : "read-only"} ${answer.path}`,
    answer.mode !== undefined && `mode ${answer.mode}`,
    remembered && `remembered ${span} as ${remembered.id}: ${formatCoverage(remembered)}`,
    answer.remember && saves && !remembered && "not remembered, since a deny rule blocks it",
    ...files,
  ];
  return grants.filter((grant) => typeof grant === "string").map(visibleLine);
}

const EXECUTIONS = {
  pending: "has not started yet",
  running: "is running",
  succeeded: "ran",
  failed: "ran and failed",
  not_run: "did not run",
  unknown: "started, and its end is unknown",
} as const;

/** Whether the allowed call then ran, or why not. Empty if it was not allowed, or a bare `ctx.permit` reported nothing. */
export function formatExecution({ answer, execution }: InboxRequest): string {
  if (!execution || answer?.behavior !== "allow") return "";
  return `It ${EXECUTIONS[execution.status]}.${execution.why ? ` ${visibleLine(execution.why)}` : ""}`;
}

/** What `fateOf` leaves out about a settled request, one line each: who edited it, what was granted, and whether the call ran. */
export function consequencesOf(request: InboxRequest): string[] {
  if (request.status === "pending") return [];
  const earlier = request.answer?.behavior === "allow" ? [] : namesOf(validVotes(request));
  // The only edit has said what was changed.
  const told =
    request.revision === 1 ? request.votes?.flatMap(({ changes = [] }) => changes.map(visibleLine)) : [];
  return [
    ...describeEdits(request),
    earlier.length > 0 ? visibleLine(`Before that, ${listOf(earlier, "and")} had allowed it.`) : "",
    ...grantsOf(request).filter((grant) => !told?.includes(grant)),
    formatExecution(request),
  ].filter(Boolean);
}

/** Tells whoever decides that `•••` hides something, and where. Empty if nothing is masked. */
export function formatMasked({ masked }: InboxRequest): string {
  return masked ? visibleLine(`Masked as ${MASK}: ${masked.join(", ")}.`) : "";
}

/** What a request is about, in one short line with secrets masked. */
export function summaryOf(request: InboxRequest): string {
  const { title, tool = title, preview } = asEdited(request);
  return `${visibleLine(clip(tool, 80))}${preview && preview !== title ? `  ${preview}` : ""}`;
}
