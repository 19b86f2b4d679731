// biome-ignore-all lint/suspicious/noControlCharactersInRegex: finding them is this file's job

/** At most `limit` UTF-16 units, with an ellipsis where it was cut. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const kept = text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, "");
  // Joining makes a new string, where a slice would keep all of the long one alive.
  return [kept, "…"].join("");
}

const SEQUENCES =
  /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x90-\x9f]*(?:\x07|\x1b\\|\x9c)/g;
const CONTROLS = /[\p{Cc}\p{Bidi_Control}]/gu;
const HIDDEN = /[^\P{Cc}\n]|[\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** One line that a terminal can only display: escape sequences and controls are taken out. */
export function plainLine(text: string): string {
  return text
    .replace(SEQUENCES, "")
    .replace(/[\t\n\v\f\r\u2028\u2029]+/g, " ")
    .replace(CONTROLS, "");
}

/** Like `plainLine`, keeping line breaks and tabs. */
export function plainText(text: string): string {
  return text.replace(SEQUENCES, "").replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, "");
}

function escaped(character: string): string {
  return Array.from(
    { length: character.length },
    (_, i) => `\\u${character.charCodeAt(i).toString(16).padStart(4, "0")}`,
  ).join("");
}

const spelledOut = (character: string): string => (character === "\t" ? "\\t" : escaped(character));

const JOINERS = /\u200c|\u200d|\ufe0f|\u{e007f}/u;
let shapedOrHidden: RegExp | undefined;

/** Captures a whole emoji, or a joiner between letters of a script that it shapes. It is slow to build, so that waits for its first use. */
function makeShapedOrHidden(): RegExp {
  const scripts = "Arab Syrc Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh".split(" ");
  const letter = `[[${scripts.map((script) => `\\p{scx=${script}}`).join("")}]&&[\\p{L}\\p{M}]]`;
  return new RegExp(`(\\p{RGI_Emoji}|(?<=${letter})[\\u200c\\u200d](?=${letter}))|${HIDDEN.source}`, "gv");
}

/**
 * For text that someone approves: what would be invisible is spelled out. Line breaks stay, and so do the joiners
 * that show in the shape of an emoji, or of a word in a script such as Persian.
 */
export function visibleText(text: string): string {
  if (!/[^ -~]/.test(text)) return text;
  if (!JOINERS.test(text)) return text.replace(HIDDEN, spelledOut);
  shapedOrHidden ??= makeShapedOrHidden();
  return text.replace(shapedOrHidden, (match, shaped: string | undefined) => shaped ?? spelledOut(match));
}

export function visibleLine(text: string): string {
  return visibleText(text).replaceAll("\n", "\\n");
}

/** JSON that parses to the same value and holds nothing that a terminal would act on. */
export function safeJson(value: unknown, indent?: number): string {
  return visibleText(JSON.stringify(value, null, indent) ?? "null");
}
