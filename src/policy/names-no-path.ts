import type { ToolCall, ToolShape } from "./tool-call.ts";

/** The words in the names that tools give to a path, a line or a program. */
const PATH_WORD =
  /^((file|dir|path)(name|path)?|director(y|ie)|folder|cwd|workdir|glob|src|dest|command|cmd|argv|script|code|patch)s?$/;

const FROM_HERE = /^\.\.?([\\/]|$)/;
const EXTENSION = /\.(?!(com|org|net|edu|gov|io|co|ai|dev|app)$)[a-z][a-z\d]{0,4}$/i;

/** Text such as `./a`, `src/a.ts` or `notes.md`, and not a sentence, a URL, an address or a host. */
const isPathText = (text: string): boolean =>
  FROM_HERE.test(text) || (!/[\s@]|:\/\//.test(text) && EXTENSION.test(text));

const isPathName = (name: string): boolean =>
  name.split(/[\W_]+|(?<=[a-z])(?=[A-Z])/).some((word) => PATH_WORD.test(word.toLowerCase()));

function mayHoldPath(value: unknown): boolean {
  if (typeof value === "string") return isPathText(value);
  if (Array.isArray(value)) return value.some(mayHoldPath);
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).some(([name, inner]) => isPathName(name) || mayHoldPath(inner));
}

/**
 * Whether a call means the same in every folder. For a tool that the policy knows nothing about, that is judged by the
 * names and values of its arguments.
 */
export function namesNoPath(call: ToolCall, shape: ToolShape | undefined): boolean {
  if (shape?.command !== undefined || shape?.path !== undefined) return false;
  return call.lines()?.length === 0 && call.files(undefined).length === 0 && !mayHoldPath(call.input);
}
