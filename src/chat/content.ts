import type { InboxRequest, Question } from "../mailbox/request-schema.ts";
import { isRecord } from "../util/json.ts";
import { safeJson, visibleLine, visibleText } from "../util/text.ts";
import { formatMasked } from "../views/grants.ts";
import { maskInput } from "../views/masking.ts";
import { asEdited } from "../views/terms.ts";
import { line, lines, MAX_TITLE } from "./format.ts";
import { formatSaves } from "./grants.ts";

/** Blanks that look like a space and are none to a shell, and a space that keeps a backslash from continuing a line. */
const MISLEADING_BLANKS = /[^\P{Zs} ]|\u2800|(?<=\\) (?= *\n)/gu;

const spellOutBlanks = (text: string): string =>
  text.replace(MISLEADING_BLANKS, (blank) => `\\u${blank.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * A name and its whole value. A value of several lines says how many, so that none of them can pass for a line of
 * the prompt itself. A text is quoted as JSON where it could be misread otherwise: one with a space at its end,
 * say, or with both a tab and the two characters `\t`.
 */
function formatField(name: string, value: unknown): string {
  const isText = typeof value === "string";
  const spelledOut = isText && spellOutBlanks(visibleText(value)) !== value;
  const quoted = isText && (/^$|^ | $/.test(value) || (spelledOut && /\\[tu]/.test(value)));
  const text = spellOutBlanks(isText && !quoted ? visibleText(value) : safeJson(value, 2));
  const count = text.split("\n").length;
  const notes = [
    count > 1 && `${count} lines`,
    quoted ? "as JSON" : spelledOut && "\\t and \\u… stand for invisible characters",
  ].filter(Boolean);
  return `${visibleLine(name)}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}:${count > 1 ? "\n" : " "}${text}`;
}

function formatInput(input: unknown): string {
  if (input === undefined) return "";
  const fields = isRecord(input) ? Object.entries(input).filter(([, value]) => value !== undefined) : [];
  if (fields.length === 0) return formatField("Input", input);
  return `Input: ${fields.map(([name, value]) => formatField(name, value)).join("\n       ")}`;
}

/** The lines and files that the rules judged beside the input. */
function formatTouches({ touches = {} }: InboxRequest): string[] {
  const { commands: Runs, reads: Reads, writes: Writes, lists: Lists } = touches;
  return Object.entries({ Runs, Reads, Writes, Lists }).flatMap(([verb, list = []]) =>
    list.map((each) => formatField(verb, each)),
  );
}

function formatQuestion({ text, options = [], multi }: Question): string {
  return lines(
    `${visibleText(text)}${multi ? " (several allowed, with commas)" : ""}`,
    ...options.map(
      ({ label, description }, i) =>
        `  ${i + 1}. ${visibleLine(label)}${description ? ` – ${visibleLine(description)}` : ""}`,
    ),
  );
}

/** All that a person decides on, uncut. Secrets are masked unless `showSecrets`, also those of a request that an older version stored whole. */
export function formatContent(request: InboxRequest, showSecrets = false): string {
  const { kind, title, tool = "", input, path, questions = [], options, body } = asEdited(request);
  const approval = kind === "approval";
  return lines(
    approval && title !== tool && formatField("Tool", tool),
    approval && formatInput(showSecrets ? input : maskInput(input)),
    ...formatTouches(request),
    formatMasked(request),
    approval && `Why: ${line(request.why, 120)}`,
    // The heading has room only for the start of a long title.
    visibleLine(title).length > MAX_TITLE && formatField("Title", title),
    path && formatField("Path", path),
    kind === "directory" && `Access: ${request.writable ? "read and write" : "read only"}`,
    ...questions.map(formatQuestion),
    // An approval's body is the agent's own reason. Unlabelled, it could pass for the input.
    body && (approval || kind === "directory" ? formatField("Reason", body) : visibleText(body)),
    kind === "plan" && options.length > 0 && `Modes: ${options.map(visibleLine).join(" · ")}`,
    ...formatSaves(request, showSecrets),
  );
}
