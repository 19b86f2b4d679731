// An allow of a request that has terms. It is counted, and the request is settled once every term is met.
import { MAX_ATTACHMENTS } from "../mailbox/attachment-schema.ts";
import type { Answer, InboxRequest, Term, Vote } from "../mailbox/request-schema.ts";
import { ToolCall } from "../policy/tool-call.ts";
import { changesOf } from "../util/feedback.ts";
import { canonicalJson, defined } from "../util/json.ts";
import { maskInput } from "../views/masking.ts";
import {
  asEdited,
  inboxesFor,
  inboxesOf,
  listOf,
  type Person,
  underTerms,
  unmetTerms,
  validVotes,
  whyNotAllow,
  whyNotEdit,
} from "../views/terms.ts";
import { maskedChanges } from "./hiding.ts";
import { refusal } from "./refusals.ts";
import type { Principal, RequestManager } from "./request-manager.ts";
import { termsFor } from "./terms.ts";
import type { AnswerResult } from "./types.ts";

type Allow = Extract<Answer, { behavior: "allow" }>;

const MOST_EDITS = 100;
const MOST_CHANGES = 20;
const LONGEST_CHANGE = 120;

/** The edit that the answer makes to the call as it stands. An input that is the same is none. */
function editOf(
  request: InboxRequest,
  { updatedInput: input }: Allow,
): { readonly input: unknown } | undefined {
  const same = input === undefined || canonicalJson(input) === canonicalJson(asEdited(request).input);
  return same ? undefined : { input };
}

/** The terms that bind the call which this answer allows. `real` is the request with its real values. */
export function termsOfAllow(
  { context }: RequestManager,
  real: InboxRequest,
  answer: Allow,
): readonly Term[] | undefined {
  const edit = editOf(real, answer);
  if (!edit) return real.terms;
  const { layer } = context.principal(real.agent_id) as Principal;
  return termsFor({ ...real, input: edit.input }, layer, context.clock.now());
}

function describeEdit(before: unknown, after: unknown): string[] {
  const masked = maskedChanges(before, after);
  const changes = changesOf(maskInput(before), maskInput(after), LONGEST_CHANGE);
  if (changes.length > MOST_CHANGES)
    changes.splice(MOST_CHANGES, Infinity, `${changes.length - MOST_CHANGES} more changes`);
  return masked ? [...changes, `a masked value was changed in ${masked.join(", ")}`] : changes;
}

/** What the asker gets: the latest edit, and what each of those who allowed it said and attached. */
function jointAnswer(real: InboxRequest): Allow {
  const votes = validVotes(real);
  const said = votes.filter(({ message }) => message);
  const files = new Map(votes.flatMap(({ attachments = [] }) => attachments.map((file) => [file.id, file])));
  return Object.freeze(
    defined({
      behavior: "allow",
      updatedInput: real.revision ? real.edited_input : undefined,
      message:
        said.length > 1 ? said.map(({ by, message }) => `${by}: ${message}`).join("\n") : said[0]?.message,
      attachments: files.size > 0 ? [...files.values()] : undefined,
    } as const),
  );
}

/** Why an edit cannot become the call that the others decide on. */
function editProblem({ context }: RequestManager, real: InboxRequest, input: unknown): string | undefined {
  if ((real.revision ?? 0) >= MOST_EDITS)
    return `It has been edited ${MOST_EDITS} times, the limit. Allow it as it stands, or deny it.`;
  const { layer } = context.principal(real.agent_id) as Principal;
  const why = layer.denialReason(new ToolCall(real.tool as string, input, real.touches));
  return why && `The edited call could not run. ${why} Edit it otherwise, or deny it.`;
}

/** Counts a person's allow. `shown` is the request as the log has it, and `terms` is what `termsOfAllow` gave. */
export function vote(
  manager: RequestManager,
  [shown, real]: readonly [InboxRequest, InboxRequest],
  answer: Allow,
  person: Person,
  terms: readonly Term[],
): AnswerResult {
  const at = manager.context.clock.now();
  const edit = editOf(real, answer);
  const bound = underTerms(real, terms);
  const barred = (edit ? whyNotEdit : whyNotAllow)(bound, person, at);
  if (barred) {
    const cause = real.terms ? "" : `With this edit, the call needs ${listOf(inboxesOf(bound, at), "and")}. `;
    return refusal("forbidden", cause + barred, shown);
  }
  const problem = answer.remember
    ? "With this edit, people must allow the call each time. Leave out remember."
    : edit && editProblem(manager, real, edit.input);
  if (problem) return refusal("invalid", problem, shown);
  const revision = (real.revision ?? 0) + (edit ? 1 : 0);
  const cast: Vote = defined({
    by: person.by as string,
    at,
    revision,
    inboxes: inboxesFor(bound, person, at),
    changes: edit && describeEdit(asEdited(real).input, edit.input),
    message: answer.message || undefined,
    attachments: answer.attachments,
  });
  const votes = [...(real.votes ?? []), cast];
  const counted: InboxRequest = { ...bound, votes, ...(edit && { revision, edited_input: edit.input }) };
  const joint = jointAnswer(counted);
  if ((joint.attachments?.length ?? 0) > MAX_ATTACHMENTS)
    return refusal("invalid", `All the allows together take ${MAX_ATTACHMENTS} files. Attach fewer.`, shown);
  const pending = manager.recordVote(counted);
  if (unmetTerms(counted).length > 0) return { ok: true, request: pending };
  const { layer } = manager.context.principal(real.agent_id) as Principal;
  const why = layer.denialReason(new ToolCall(real.tool as string, asEdited(counted).input, real.touches));
  const execution = why === undefined ? undefined : { status: "not_run" as const, why };
  const settled = manager.settle(real.id, { status: "resolved", answer: joint, by: person.by, execution });
  return { ok: true, request: settled as InboxRequest };
}
