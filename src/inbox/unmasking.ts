// An answer may be made from what was shown, masks included. This puts the real values back in their places.
import type { Answer, InboxRequest } from "../mailbox/request-schema.ts";
import { splitCallText } from "../util/call-text.ts";
import { SealboxError } from "../util/errors.ts";
import { canonicalJson, isRecord, own } from "../util/json.ts";
import { MASK } from "../util/secrets.ts";
import { clip } from "../util/text.ts";

function refuse(path: string): never {
  throw new SealboxError(
    "invalid",
    `Invalid answer: ${clip(path, 200)} holds ${MASK}, and it is not clear which masked value that stands for. Reveal the request and edit that, or write the value out.`,
  );
}

const wordBefore = (text: string): string => /[\w-]*\W*$/.exec(text.slice(-64))?.[0] ?? "";

/** In a text that was edited, each mask must still follow the word that it followed. */
function restoreText(real: string, edited: string, path: string): string {
  const [pieces, parts] = [splitCallText(real), edited.split(MASK)];
  if (pieces.length !== 2 * parts.length - 1) refuse(path);
  return parts.reduce((text, part, i) => {
    if (wordBefore(parts[i - 1] as string) !== wordBefore(pieces[2 * i - 2] as string)) refuse(path);
    return text + pieces[2 * i - 1] + part;
  });
}

/**
 * Matches each edited item to the one that it was made from: by position if no item was added, moved or removed,
 * and otherwise by being equal to exactly one item that was shown.
 */
function restoreList(real: unknown[], shown: unknown[], edited: unknown[], path: string): unknown[] {
  const [before, after] = [shown.map(canonicalJson), edited.map(canonicalJson)];
  const places = new Map<string, number | undefined>();
  for (const [i, item] of before.entries()) places.set(item, places.has(item) ? undefined : i);
  const inPlace =
    after.length === before.length && after.every((item, i) => item === before[i] || !places.has(item));
  return edited.map((item, i) => {
    const from = inPlace ? i : (places.get(after[i] as string) ?? -1);
    return restore(real[from], shown[from], item, `${path}.${i}`);
  });
}

function restore(real: unknown, shown: unknown, edited: unknown, path: string): unknown {
  if (Array.isArray(edited)) {
    const known = Array.isArray(real) && Array.isArray(shown);
    return Object.freeze(restoreList(known ? real : [], known ? shown : [], edited, path));
  }
  if (isRecord(edited)) {
    const field = (of: unknown, key: string): unknown => (isRecord(of) ? own(of, key) : undefined);
    const fields = Object.entries(edited).map(([key, value]) => [
      key,
      restore(field(real, key), field(shown, key), value, `${path}.${key}`),
    ]);
    return Object.freeze(Object.fromEntries(fields));
  }
  if (typeof edited !== "string" || !edited.includes(MASK)) return edited;
  if (edited === shown || edited === real) return real;
  if (typeof real !== "string" || shown === MASK) refuse(path);
  return real === shown && real.includes(MASK) ? edited : restoreText(real, edited, path);
}

/** The answer with each mask replaced by its value in `real`. Throws `invalid` if it is unclear which value that is. */
export function unmaskAnswer(real: InboxRequest, shown: InboxRequest, answer: Answer): Answer {
  if (!shown.masked || answer.behavior !== "allow") return answer;
  const initials = ({ questions = [] }: InboxRequest): unknown =>
    Object.fromEntries(questions.map(({ id, initial }) => [id, initial]));
  const offered = (request: InboxRequest): unknown => ({
    updatedInput: request.input,
    answers: initials(request),
    rule: request.saves?.suggested?.rule,
  });
  const { message: _, attachments: __, ...decided } = answer;
  return Object.freeze({
    ...answer,
    ...(restore(offered(real), offered(shown), decided, "answer") as object),
  });
}
