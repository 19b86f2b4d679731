// What a person has entered for a request and not yet sent. It is kept apart from the form's controls, which would
// lose it when they leave the page, and which alter text: a line break in a default, for one.
import type { ClientInbox } from "../../../client/types.ts";
import type { Answer, InboxRequest, Question } from "../../../mailbox/request-schema.ts";
import { messageOf } from "../../../util/errors.ts";
import { Recent } from "../../../util/recent.ts";
import { safeJson } from "../../../util/text.ts";
import { parseTypedJson } from "../../../util/typed-json.ts";
import { forShown } from "../../../views/terms.ts";
import { recall, remember } from "../parts/memory.ts";

export interface QuestionDraft {
  /** The labels of the options that are ticked. */
  chosen: string[];
  /** Answers in the person's own words. */
  typed: string[];
}

export interface Draft {
  /** Whether the person has changed anything. */
  touched: boolean;
  message: string;
  editing: boolean;
  /** The edited input, as JSON. */
  input: string | undefined;
  /** Whether to remember the suggested rule, and not the exact call. */
  suggested: boolean;
  mode: string;
  path: string;
  writable: boolean;
  readonly questions: readonly QuestionDraft[];
  files: readonly File[];
}

export type Choice = "allow" | "session" | "schedule" | "always" | "deny";

/** What keeps a draft from being sent. `field` is the `name` of the control to go to. */
export interface DraftProblem {
  readonly problem: string;
  readonly field: string;
}

const KEPT = 1000;
const drafts = new WeakMap<ClientInbox, Recent<string, Draft>>();

function questionDraft({ options = [], initial = [] }: Question): QuestionDraft {
  const offered = (value: string): boolean => options.some(({ label }) => label === value);
  const values = [initial].flat();
  return { chosen: values.filter(offered), typed: values.filter((value) => !offered(value)) };
}

export function newDraft({ path = "", writable = false, questions = [] }: InboxRequest): Draft {
  const blank = { touched: false, message: "", editing: false, input: undefined, suggested: false, mode: "" };
  return { ...blank, path, writable, questions: questions.map(questionDraft), files: [] };
}

const keyOf = ({ id, revision = 0 }: InboxRequest): string => `draft ${id} ${revision}`;

/** The one draft of a request, wherever in the page it is shown. Someone else's edit begins a new one. */
export function draftOf(inbox: ClientInbox, request: InboxRequest): Draft {
  const kept = drafts.get(inbox) ?? new Recent<string, Draft>(KEPT);
  const key = keyOf(request);
  const draft = kept.get(key) ?? { ...newDraft(request), ...recall<Draft>(key) };
  drafts.set(inbox, kept);
  kept.set(key, draft);
  return draft;
}

/** Keeps the draft for a reload, but for its files and for an edit that may hold revealed secrets. */
export function saveDraft(request: InboxRequest, { files: _, ...draft }: Draft): void {
  remember(keyOf(request), request.masked ? { ...draft, editing: false, input: undefined } : draft);
}

export const forgetDraft = (request: InboxRequest): void => remember(keyOf(request), undefined);

export const inputOf = (request: InboxRequest, draft: Draft): string =>
  draft.input ?? safeJson(request.input, 2);

function answersFrom(questions: readonly Question[], draft: Draft): Answer | DraftProblem {
  const answers: [string, string | string[]][] = [];
  for (const [i, { id, text, multi, initial = [] }] of questions.entries()) {
    const { chosen, typed } = draft.questions[i] as QuestionDraft;
    const defaults = [initial].flat();
    const own = typed.map((value) => (defaults.includes(value) ? value : value.trim())).filter(Boolean);
    const given = new Set([...chosen, ...own]);
    const values = [...new Set([...defaults.filter((value) => given.has(value)), ...given])];
    if (!multi && values.length === 0)
      return { problem: `Answer this first: ${text}`, field: `question-${i}` };
    answers.push([id, multi ? values : (values[0] as string)]);
  }
  return { behavior: "allow", answers: Object.fromEntries(answers) };
}

function grantFrom(request: InboxRequest, draft: Draft, choice: Choice): Answer | DraftProblem {
  const { kind, questions = [], saves } = request;
  if (kind === "question") return answersFrom(questions, draft);
  if (kind === "plan") return { behavior: "allow", mode: draft.mode || undefined };
  if (kind === "directory") {
    return draft.path.trim() === ""
      ? { problem: "Name the directory to grant.", field: "path" }
      : {
          behavior: "allow",
          path: draft.path === request.path ? draft.path : draft.path.trim(),
          writable: draft.writable,
        };
  }
  const remember = choice === "session" || choice === "schedule" || choice === "always" ? choice : undefined;
  if (!draft.editing)
    return {
      behavior: "allow",
      remember,
      rule: remember && draft.suggested ? saves?.suggested?.rule : undefined,
    };
  try {
    return { behavior: "allow", remember, updatedInput: parseTypedJson(inputOf(request, draft)) };
  } catch (error) {
    const lead = error instanceof SyntaxError ? "The input is not JSON: " : "";
    return { problem: `${lead}${messageOf(error)}`, field: "input" };
  }
}

export function answerFrom(request: InboxRequest, draft: Draft, choice: Choice): Answer | DraftProblem {
  const answer = choice === "deny" ? ({ behavior: "deny" } as const) : grantFrom(request, draft, choice);
  return "problem" in answer
    ? answer
    : forShown(request, { ...answer, message: draft.message.trim() || undefined });
}
