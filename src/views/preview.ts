import type { InboxRequest } from "../mailbox/request-schema.ts";
import { maskCallText } from "../util/call-text.ts";
import { isRecord } from "../util/json.ts";
import { isNamedSecret } from "../util/mask-value.ts";
import { isSecret, MASK } from "../util/secrets.ts";
import { clip, visibleText } from "../util/text.ts";

const VALUE = 80;
const WHOLE = 240;
const DEPTH = 4;
/** A secret that begins in the part which is shown is known only by all of it. */
const SEARCHED = 8192;

function entriesOf(value: object, room: number, depth: number, lineBreak: string): string {
  let text = "";
  let comma = "";
  for (const key of Object.keys(value)) {
    if (text.length > room) break;
    const shown =
      isSecret(key) || isNamedSecret(value, key)
        ? MASK
        : previewValue(value[key as keyof object], lineBreak, depth + 1);
    text += `${comma}${Array.isArray(value) ? "" : `${previewValue(key, lineBreak)}: `}${shown}`;
    comma = ", ";
  }
  return text;
}

function previewValue(value: unknown, lineBreak: string, depth = 0): string {
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  // Listing the entries of a few megabytes takes many seconds.
  if (ArrayBuffer.isView(value)) return `${value.byteLength} bytes`;
  if (depth > DEPTH && typeof value === "object" && value !== null) return "…";
  if (Array.isArray(value))
    return clip(`[${entriesOf(value.slice(0, VALUE), VALUE, depth, lineBreak)}]`, VALUE);
  if (isRecord(value)) return clip(`{${entriesOf(value, VALUE, depth, lineBreak)}}`, VALUE);
  const text = visibleText(clip(maskCallText(String(value).slice(0, SEARCHED)), VALUE));
  return clip(text.includes("\n") ? text.replaceAll("\n", lineBreak) : text, VALUE);
}

/** One line of at most 240 characters, 80 for a value, with the values of secret-named keys masked. */
export function previewOf(value: unknown, lineBreak = "\\n"): string {
  if (value === undefined) return "";
  return isRecord(value) && !ArrayBuffer.isView(value)
    ? clip(entriesOf(value, WHOLE, 0, lineBreak), WHOLE)
    : previewValue(value, lineBreak);
}

/** A request's preview for a reader, with ↵ for a line break. Empty where it only repeats the title. */
export function readablePreview({ kind, title, preview, input, body }: InboxRequest): string {
  if (preview === title || kind === "directory") return "";
  const source = kind === "approval" ? input : kind !== "question" && body;
  return source && preview.includes("\\n") ? previewOf(source, " ↵ ") : preview;
}
