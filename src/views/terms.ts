// Who may answer a request, and whose allows it has. The inbox enforces this, and every surface shows it.
import type { Answer, InboxRequest, Term, Vote } from "../mailbox/request-schema.ts";
import { MISSING_VALUES } from "../util/names.ts";
import { previewOf } from "./preview.ts";

/** Someone who answers. */
export interface Person {
  /** Their name, which the log keeps. A request with `terms` can be allowed only by someone who has one. */
  readonly by?: string | undefined;
  /** They answer these inboxes, and no other. */
  readonly inboxes?: readonly string[] | undefined;
  /** Without `inboxes`, a trusted person answers everything, and any other no request that has `terms`. Default `true`. */
  readonly trusted?: boolean | undefined;
}

/** `Ann` and `ann ` are one person. */
const keyOf = (name: string): string =>
  name
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .trim()
    .toLowerCase();

export const isSamePerson = (a: string, b: string): boolean => keyOf(a) === keyOf(b);

export const isNamed = (by = ""): boolean => keyOf(by) !== "" && !MISSING_VALUES.includes(by);

export const listOf = (names: readonly string[], word: "and" | "or"): string =>
  names.length < 2 ? names.join("") : `${names.slice(0, -1).join(", ")} ${word} ${names.at(-1)}`;

/** The inboxes whose people count for the term at this time. */
export function inboxesOfTerm({ inbox, escalations }: Term, now: number): string[] {
  return [...new Set([inbox, ...escalations.filter(({ at }) => at <= now).map((each) => each.inbox)])];
}

/** The inboxes that the request is in, or was in when it was settled. */
export function inboxesOf({ inbox, terms, settled_at }: InboxRequest, now: number): string[] {
  return terms ? [...new Set(terms.flatMap((term) => inboxesOfTerm(term, settled_at ?? now)))] : [inbox];
}

/** When the request next escalates, or `Infinity`. */
export function nextEscalation({ terms = [], status }: InboxRequest, now: number): number {
  const times = terms.flatMap(({ escalations }) => escalations.map(({ at }) => at));
  return status === "pending" ? Math.min(...times.filter((at) => at > now)) : Infinity;
}

/** The allows that no edit has voided. */
export function validVotes({ votes = [], revision = 0 }: InboxRequest): Vote[] {
  return votes.filter((vote) => vote.revision === revision);
}

export function namesOf(votes: readonly Vote[]): string[] {
  return [...new Map(votes.map(({ by }) => [keyOf(by), by])).values()];
}

/** Who settled the request: all of those whose allows it needed, or else the one who answered. */
export function decidedBy(request: InboxRequest): string | undefined {
  const { terms, answer, by } = request;
  return terms && answer?.behavior === "allow" ? listOf(namesOf(validVotes(request)), "and") : by;
}

/** The different people whose allows count for the term. */
export function allowedFor(request: InboxRequest, term: Term): string[] {
  const counts = ({ inboxes, at }: Vote): boolean =>
    inboxesOfTerm(term, at).some((inbox) => inboxes.includes(inbox));
  return namesOf(validVotes(request).filter(counts));
}

export function unmetTerms(request: InboxRequest): Term[] {
  return (request.terms ?? []).filter((term) => allowedFor(request, term).length < term.count);
}

/** Those of the request's inboxes that the person answers. */
export function inboxesFor(
  request: InboxRequest,
  { inboxes, trusted = true }: Person,
  now: number,
): string[] {
  const open = inboxesOf(request, now);
  if (inboxes) return open.filter((inbox) => inboxes.includes(inbox));
  return trusted || !request.terms ? open : [];
}

export function isRequester({ terms, requested_by = [] }: InboxRequest, by: string | undefined): boolean {
  return terms !== undefined && by !== undefined && requested_by.some((name) => isSamePerson(name, by));
}

/** Why the person may neither allow, deny, edit nor reveal the request. `undefined` if they may. */
export function whyNotAnswer(request: InboxRequest, person: Person, now: number): string | undefined {
  if (isRequester(request, person.by))
    return "You started this run, or sent the message that led to this call, so others must answer it.";
  if (inboxesFor(request, person, now).length > 0) return undefined;
  const { inboxes = [] } = person;
  const yours =
    inboxes.length > 0 ? `You answer for ${listOf(inboxes, "and")}` : "Your access names no inbox";
  const later = request.terms?.some(({ escalations }) =>
    escalations.some(({ inbox }) => inboxes.includes(inbox)),
  );
  return `Only people of the inbox ${listOf(inboxesOf(request, now), "or")} may answer this${later ? " until it escalates" : ""}. ${yours}.`;
}

/** Why the person may not allow the request with an edit. */
export function whyNotEdit(request: InboxRequest, person: Person, now: number): string | undefined {
  const unnamed = request.terms && !isNamed(person.by);
  return (
    whyNotAnswer(request, person, now) ??
    (unnamed ? "This counts people, so an allow needs a name. Give one as by." : undefined)
  );
}

/** Why the person may not allow the request as it stands, or why their allow would add nothing. */
export function whyNotAllow(request: InboxRequest, person: Person, now: number): string | undefined {
  const problem = whyNotEdit(request, person, now);
  if (problem || !request.terms) return problem;
  const theirs = inboxesFor(request, person, now);
  const includesThem = (names: readonly string[]): boolean =>
    names.some((name) => isSamePerson(name, person.by as string));
  const unmet = unmetTerms(request);
  const needsThem = (term: Term): boolean =>
    inboxesOfTerm(term, now).some((inbox) => theirs.includes(inbox)) &&
    !includesThem(allowedFor(request, term));
  if (unmet.some(needsThem)) return undefined;
  const awaited = listOf([...new Set(unmet.flatMap((term) => inboxesOfTerm(term, now)))], "or");
  return includesThem(namesOf(validVotes(request)))
    ? `You have allowed this. It waits for someone else of ${awaited}.`
    : `It has the allows that it needs from your inbox, and waits for ${awaited}.`;
}

/** Whether the request is pending, and this person can bring it further. */
export function waitsFor(request: InboxRequest, person: Person, now: number): boolean {
  return request.status === "pending" && whyNotAllow(request, person, now) === undefined;
}

/** Those that wait for the person, and then the others, each in the order given. */
export function ownFirst(requests: readonly InboxRequest[], person: Person, now: number): InboxRequest[] {
  const own = new Set(requests.filter((request) => waitsFor(request, person, now)));
  return [...own, ...requests.filter((request) => !own.has(request))];
}

const remembers = (option: string): boolean => !["allow", "edit", "deny"].includes(option);

/** The request once these terms bind it. No rule answers it, and it is in their inboxes whoever attends the session. */
export function underTerms(request: InboxRequest, terms: readonly Term[]): InboxRequest {
  const { saves: _, ...rest } = request;
  const once = request.options.map((option) => (remembers(option) ? "allow" : option));
  return {
    ...rest,
    terms,
    inbox: (terms[0] as Term).inbox,
    visibility: "inbox",
    options: Object.freeze([...new Set(once)]),
    asked_by: request.asked_by === "mode" ? "rule" : request.asked_by,
  };
}

/** A pending request as people must be shown it: with its latest edit in place of the input that was asked for. */
export function asEdited(request: InboxRequest): InboxRequest {
  const { revision, status, edited_input: input, options } = request;
  if (!revision || status !== "pending") return request;
  return { ...request, input, preview: previewOf(input), options: [...new Set(["allow", ...options])] };
}

/** An answer that says which edit of the request the person was shown, so that it cannot allow a later one. */
export function forShown<A extends Answer>({ revision }: Pick<InboxRequest, "revision">, answer: A): A {
  return revision && answer.behavior === "allow" ? { ...answer, revision } : answer;
}

/** A pending request as this person is shown it: edited, and offering only what they may do. */
export function shownTo(request: InboxRequest, person: Person, now: number): InboxRequest {
  if (request.kind !== "approval" || !(request.terms || person.inboxes)) return request;
  const shown = asEdited(request);
  const barred = [
    ...(person.inboxes ? shown.options.filter(remembers) : []),
    whyNotAllow(request, person, now) && "allow",
    whyNotEdit(request, person, now) && "edit",
  ];
  return { ...shown, options: shown.options.filter((option) => !barred.includes(option)) };
}
