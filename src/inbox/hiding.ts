// Splits a request, and its answer, into what the log gets and what is kept back for those who may answer.
import type { Answer, Answers, InboxRequest, Question } from "../mailbox/request-schema.ts";
import { maskCallText } from "../util/call-text.ts";
import { canonicalJson, defined, isRecord, own } from "../util/json.ts";
import { MASK } from "../util/secrets.ts";
import { SHORTEST_REPEATED } from "../util/sent-secrets.ts";
import { clip } from "../util/text.ts";
import { maskInput, maskRule } from "../views/masking.ts";

/** The real values of those fields of a request that are masked in the log. */
export type Hidden = Partial<InboxRequest>;

const MAX_NAMED = 20;
const MAX_NAME_LENGTH = 80;

function named(paths: readonly string[]): readonly string[] | undefined {
  const names = [...new Set(paths)].map((path) => clip(path, MAX_NAME_LENGTH));
  if (names.length > MAX_NAMED) names.splice(MAX_NAMED, Infinity, `${names.length - MAX_NAMED} more`);
  return names.length > 0 ? Object.freeze(names) : undefined;
}

/** A choice among a question's options is no secret, whatever the question is called. */
function maskReply<T extends Answers[string]>({ id, options = [] }: Question, reply: T): T {
  const chosen = [reply].flat().every((one) => options.some(({ label }) => label === one));
  return chosen ? reply : (maskInput({ [id]: reply })[id] as T);
}

function maskQuestion(question: Question): Question {
  const text = maskCallText(question.text);
  const initial = question.initial && maskReply(question, question.initial);
  if (text === question.text && initial === question.initial) return question;
  return defined({ ...question, text, initial });
}

/** The request for the log, and what was taken out of it, if anything was. */
export function hide(request: InboxRequest): [shown: InboxRequest, hidden: Hidden | undefined] {
  const paths: string[] = [];
  const secrets: string[] = [];
  const [input, edited_input] = [request.input, request.edited_input].map((given) =>
    maskInput(given, (path, value, whole) => {
      paths.push(path || "input");
      if (whole && typeof value === "string" && value.length >= SHORTEST_REPEATED) secrets.push(value);
    }),
  );
  // A secret of the input is also masked where the title, the body or a vote repeats it. Not so in the input itself:
  // an agent could then hide its command from the person by copying it into a field named `token`.
  const words = (text: string): string =>
    secrets.slice(0, MAX_NAMED).reduce((rest, secret) => rest.replaceAll(secret, MASK), maskCallText(text));
  const { saves, questions, votes } = request;
  const said = votes?.map((vote) => {
    const message = vote.message && words(vote.message);
    return message === vote.message ? vote : { ...vote, message };
  });
  const [exact, suggested] = [saves?.exact, saves?.suggested].map((rule) => rule && maskRule(rule));
  const asked = questions?.map(maskQuestion);
  const fields: Hidden = {
    input,
    edited_input,
    votes: said?.some((vote, i) => vote !== votes?.[i]) ? said : votes,
    title: words(request.title),
    body: words(request.body),
    why: maskCallText(request.why),
    data: maskInput(request.data),
    touches: maskInput(request.touches),
    saves:
      !exact || (exact === saves?.exact && suggested === saves.suggested)
        ? saves
        : defined({ exact, suggested }),
    questions: asked?.some((question, i) => question !== questions?.[i]) ? asked : questions,
  };
  const changed = (Object.keys(fields) as (keyof Hidden)[]).filter((name) => fields[name] !== request[name]);
  if (changed.length === 0) return [request, undefined];
  const pick = (from: Hidden): Hidden => Object.fromEntries(changed.map((name) => [name, from[name]]));
  const masked = named(paths.length > 0 ? paths : changed);
  return [Object.freeze({ ...request, ...pick(fields), masked }), pick(request)];
}

/** The request with its real values. */
export function unhide(request: InboxRequest, hidden: Hidden | undefined): InboxRequest {
  if (!hidden) return request;
  const { masked: _, ...rest } = request;
  return Object.freeze({ ...rest, ...hidden });
}

/** The answer for the log. It is the same object if it holds no secret. */
export function maskAnswer({ questions = [] }: InboxRequest, answer: Answer): Answer {
  const { answers, ...rest } = answer as Answer & { answers?: Answers };
  const replies =
    answers &&
    questions.map((question) => [question.id, maskReply(question, answers[question.id] ?? "")] as const);
  const masked = maskInput(rest);
  if (masked === rest && !replies?.some(([id, reply]) => reply !== answers?.[id])) return answer;
  return Object.freeze({ ...masked, ...(replies && { answers: Object.fromEntries(replies) }) }) as Answer;
}

/** The places where an edit changed a secret, which a comparison of the two masked inputs would not show. */
export function maskedChanges(input: unknown, edited: unknown): readonly string[] | undefined {
  const changes = (before: unknown, after: unknown, shown: unknown, path: string): string[] => {
    if (before === undefined || after === shown || canonicalJson(before) === canonicalJson(after)) return [];
    if (!isRecord(before) || !isRecord(after) || !isRecord(shown)) return [path || "input"];
    return Object.keys(after).flatMap((key) =>
      changes(own(before, key), own(after, key), own(shown, key), path ? `${path}.${key}` : key),
    );
  };
  return named(changes(input, edited, maskInput(edited), ""));
}
