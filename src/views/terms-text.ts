import type { InboxRequest, Term } from "../mailbox/request-schema.ts";
import { visibleLine } from "../util/text.ts";
import { formatDuration } from "./format.ts";
import { allowedFor, inboxesOfTerm, isSamePerson, listOf, namesOf, validVotes } from "./terms.ts";

/** How a surface words the time of an escalation. */
export type FormatTime = (at: number, now: number) => string;

/** For a surface that is drawn again as time passes. */
const fromNow: FormatTime = (at, now) => `in ${formatDuration(at - now)}`;

/** For text that stays as it was written. */
export const inUtc: FormatTime = (at) =>
  `at ${new Date(at).toISOString().slice(0, 16).replace("T", " ")} UTC`;

function describeTerm(request: InboxRequest, term: Term, now: number, time: FormatTime): string[] {
  const allowed = allowedFor(request, term);
  const people = term.count === 1 ? "1 person" : `${term.count} people`;
  const soFar =
    allowed.length > 0 ? `Allowed so far by ${listOf(allowed, "and")}.` : "Nobody has allowed it yet.";
  const coming = allowed.length < term.count ? term.escalations.filter(({ at }) => at > now) : [];
  return [
    `Needs ${people} of ${listOf(inboxesOfTerm(term, now), "or")}. ${soFar}`,
    ...term.escalations.filter(({ at }) => at <= now).map(({ inbox }) => `It has escalated to ${inbox}.`),
    ...coming.map(({ at, inbox }) => `Escalates to ${inbox} ${time(at, now)}.`),
  ];
}

/** Each edit that a request with terms has had, with the allows that it voided. */
export function describeEdits({ votes = [] }: InboxRequest): string[] {
  return votes.flatMap(({ by, changes, revision }) => {
    if (!changes) return [];
    const voided = namesOf(
      votes.filter((vote) => vote.revision === revision - 1 && !isSamePerson(vote.by, by)),
    );
    const effect =
      voided.length > 0
        ? ` That voided the allow${voided.length > 1 ? "s" : ""} of ${listOf(voided, "and")}.`
        : "";
    return visibleLine(`Edited by ${by}: ${changes.join("; ")}.${effect}`);
  });
}

/** For a pending request with terms, one line each: its edits, who may answer, who has allowed, and when it escalates. */
export function describeTerms(request: InboxRequest, now: number, time: FormatTime = fromNow): string[] {
  const { terms, status, requested_by } = request;
  if (!terms || status !== "pending") return [];
  const lines = [
    ...describeEdits(request),
    ...terms.flatMap((term) => describeTerm(request, term, now, time)),
    ...validVotes(request).flatMap(({ by, message }) => (message ? `${by} says: ${message}` : [])),
    ...(requested_by ? [`Requested by ${listOf(requested_by, "and")}, who cannot answer it.`] : []),
  ];
  return [...new Set(lines)].map(visibleLine);
}

/** Whom a request waits for, in a few words for a table, such as `1 of 2 managers`. */
export function formatTally(request: InboxRequest, now: number): string {
  const tallies = request.terms?.map(
    (term) =>
      `${allowedFor(request, term).length} of ${term.count} ${listOf(inboxesOfTerm(term, now), "or")}`,
  );
  return visibleLine(tallies?.join(", ") ?? request.inbox);
}
