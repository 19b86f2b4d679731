import * as z from "zod/mini";
import {
  type Answer,
  type Answers,
  allowSchema,
  denySchema,
  type InboxRequest,
  type Question,
} from "../mailbox/request-schema.ts";
import { SealboxError } from "../util/errors.ts";
import { copyJson, isRecord, type JsonLimits, own } from "../util/json.ts";
import { clip } from "../util/text.ts";
import { shapeOf, validate } from "../util/validate.ts";
import { takesText } from "../views/requests.ts";

type Allow = Extract<Answer, { behavior: "allow" }>;

const strictAnswer = z.lazy(() =>
  z.discriminatedUnion(
    "behavior",
    [z.strictObject(shapeOf(allowSchema)), z.strictObject(shapeOf(denySchema))],
    {
      error: 'expected { behavior: "allow" } or { behavior: "deny" }',
    },
  ),
);

const FIELDS: Readonly<Record<InboxRequest["kind"], readonly string[]>> = {
  approval: ["updatedInput", "remember", "rule", "revision"],
  question: ["answers"],
  plan: ["mode"],
  directory: ["path", "writable"],
  notification: [],
};

function refuse(problem: string): never {
  throw new SealboxError("invalid", `Invalid answer: ${clip(problem, 600)}.`);
}

export function answerProblem(question: Question, given: string | readonly string[]): string | undefined {
  const { options = [], multi } = question;
  const chosen = [given].flat();
  const labels = options.map(({ label }) => label);
  if (!multi && chosen.length !== 1) return "it takes exactly one answer";
  if (new Set(chosen).size < chosen.length) return "an option is chosen twice";
  const other = chosen.find((one) => !labels.includes(one));
  if (other === undefined) return undefined;
  if (takesText(question)) return other.trim() === "" ? "the answer is blank" : undefined;
  return `"${other}" was not offered; choose from ${labels.map((label) => `"${label}"`).join(", ")}`;
}

function completeAnswers(questions: readonly Question[], given: Answers): Answers {
  const ids = new Set(questions.map(({ id }) => id));
  const stray = Object.keys(given).find((id) => !ids.has(id));
  if (stray !== undefined) refuse(`there is no question "${stray}"; the ids are ${[...ids].join(", ")}`);
  const entries = questions.map((question): [string, string | readonly string[]] => {
    const value = own(given, question.id) ?? question.initial;
    if (value === undefined) refuse(`question "${question.id}" is unanswered; add it to answers`);
    const problem = answerProblem(question, value);
    if (problem) refuse(`question "${question.id}": ${problem}`);
    const chosen = [value].flat();
    return [question.id, question.multi ? chosen : (chosen[0] as string)];
  });
  return Object.fromEntries(entries);
}

function checkApproval({ options, input, revision = 0, votes }: InboxRequest, answer: Allow): void {
  if ((answer.revision ?? 0) !== revision) {
    const editor = votes?.findLast(({ changes }) => changes)?.by;
    refuse(
      editor === undefined
        ? "the request has not been edited, so leave out revision"
        : `${editor} has edited this call, and this allow is not for that edit. Read the request again, and allow its revision ${revision}`,
    );
  }
  const edited = answer.updatedInput !== undefined;
  const used = [edited && "edit", answer.remember ?? (!edited && "allow")];
  const unoffered = used.find((option) => option && !options.includes(option));
  if (unoffered) refuse(`"${unoffered}" was not offered; the options are ${options.join(", ") || "deny"}`);
  if (answer.rule !== undefined && !answer.remember)
    refuse('a rule needs remember: "session", "schedule" or "always"');
  if (edited && isRecord(input) && !isRecord(answer.updatedInput)) {
    refuse("updatedInput must be an object, like the input that it replaces");
  }
}

/** A frozen copy of the answer with its defaults filled in. Throws `invalid` or `too_large`. */
export function readAnswer(request: InboxRequest, given: unknown, limits: JsonLimits): Answer {
  const frozen = (answer: Answer): Answer =>
    copyJson(answer, "The answer", { ...limits, nesting: limits.nesting + 1 }, { exact: true, frozen: true });
  const answer = frozen(validate(strictAnswer, given, "answer"));
  if (answer.behavior === "deny") return answer;
  const takes = ["behavior", "message", "attachments", ...FIELDS[request.kind]];
  const stray = Object.keys(answer).find((field) => !takes.includes(field));
  if (stray) refuse(`a request of kind ${request.kind} takes ${takes.join(", ")}, and not ${stray}`);
  switch (request.kind) {
    case "approval":
      checkApproval(request, answer);
      return answer;
    case "question":
      return frozen({ ...answer, answers: completeAnswers(request.questions ?? [], answer.answers ?? {}) });
    case "directory":
      return frozen({ path: request.path, writable: request.writable, ...answer });
    default:
      if (answer.mode !== undefined && request.options.length > 0 && !request.options.includes(answer.mode)) {
        refuse(`the mode "${answer.mode}" was not offered; choose from ${request.options.join(", ")}`);
      }
      return answer;
  }
}
