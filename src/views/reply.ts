import type { Answer, InboxRequest, Question } from "../mailbox/request-schema.ts";
import { budgetAskedAbout } from "./budget.ts";

const ALLOW = /^(approved?|yes|y|ok|okay|allow)$/;
const ALWAYS = /^(always allow|allow always|always approve|always)$/;
const FOR_SCHEDULE = /^((allow|approve|yes) )?(for )?(this )?schedule$/;
const DENY = /^(?:deny|denied|no|n|reject)(?:$|[.!]+$|\s*[,:;.!—–-]+\s+|\s*,|\s+)(.*)$/is;

/** The verdict in a typed reply, unless it is ambiguous. Only a whole word of approval, such as "yes", allows. */
export function readVerdict(text: string): Answer | undefined {
  const trimmed = text.trim();
  const word = trimmed
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(/(?<![.! ])[.! ]+$/, "");
  if (ALLOW.test(word)) return { behavior: "allow" };
  if (ALWAYS.test(word)) return { behavior: "allow", remember: "always" };
  if (FOR_SCHEDULE.test(word)) return { behavior: "allow", remember: "schedule" };
  const message = DENY.exec(trimmed)?.[1]?.trim();
  if (message === undefined) return undefined;
  return message === "" ? { behavior: "deny" } : { behavior: "deny", message };
}

/** One question's answer from text: an option's label in any case, its number, or the text itself. */
export function readChoice({ options = [], multi }: Question, text: string): string | string[] {
  const find = (typed: string): string | undefined =>
    (
      options.find(({ label }) => label === typed) ??
      options.find(({ label }) => label.toLowerCase() === typed.toLowerCase())
    )?.label;
  const pick = (typed: string): string =>
    find(typed) ?? (/^\d+$/.test(typed) ? options[Number(typed) - 1]?.label : undefined) ?? typed;
  const whole = text.trim();
  if (!multi) return pick(whole);
  return (find(whole) ? [whole] : whole.split(","))
    .map((part) => part.trim())
    .filter(Boolean)
    .map(pick);
}

/** The answer that a typed reply gives to a request. Several questions take one line each. */
export function readReply(request: InboxRequest, text: string): Answer | undefined {
  const { questions } = request;
  if (!questions) {
    const verdict = readVerdict(text);
    const mode =
      request.kind === "plan"
        ? request.options.find((option) => option.toLowerCase() === text.trim().toLowerCase())
        : undefined;
    if (mode !== undefined && !verdict) return { behavior: "allow", mode };
    return verdict?.behavior === "allow" && request.kind !== "approval" ? { behavior: "allow" } : verdict;
  }
  // A budget's question takes an amount, so "yes" and "no" can only be verdicts.
  const verdict = budgetAskedAbout(request) && readVerdict(text);
  if (verdict) return verdict.behavior === "allow" ? { behavior: "allow" } : verdict;
  const lines = questions.length === 1 ? [text] : text.split(/\r?\n/).filter((line) => line.trim() !== "");
  const isOption = questions.some(({ options }) =>
    options?.some(({ label }) => label.toLowerCase() === text.trim().toLowerCase()),
  );
  // "No" may well be the answer to a question, so only "deny" and "reject" refuse one.
  const refusal = !isOption && /^\s*(deny|reject)\b/i.test(text) && readVerdict(text);
  if (refusal) return refusal;
  if (lines.length !== questions.length) return undefined;
  return {
    behavior: "allow",
    answers: Object.fromEntries(
      questions.map((question, i) => [question.id, readChoice(question, lines[i] as string)]),
    ),
  };
}
