// Gemini CLI takes `bash -c`, `cmd /c` or `pwsh -c` off a line, and runs all the rest as a line of its own.
// So `bash -c git push` pushes, where a shell would run `git` alone.
import { readShell } from "../../../policy/shell.ts";

const POSIX = /^\s*(?:\S*\/)?(?:sh|bash|zsh)\s+-c\s+(\S.*)$/is;
const WINDOWS =
  /^\s*(?:["'](?:[^"']*[\\/])?|\S*[\\/])?(?:cmd|powershell|pwsh)(?:\.exe)?["']?\s+(?:[-/]\w+\s+)*?(?:[-/]c|-command)\s+(\S.*)$/is;
/** Gemini CLI's own limit. */
const DEEPEST = 5;

export interface Unwrapped {
  /** Lines that may run, and that a shell would not find in the given one. */
  readonly lines: string[];
  /** Whether it has quotes or escapes that Gemini CLI reads as Windows would. */
  readonly unsure: boolean;
}

/** The value of a text that is one quoted word. */
function unquoted(text: string): string | undefined {
  const [word, ...more] = readShell(text).commands[0]?.words ?? [];
  return /^(["']).*\1$/s.test(text) && more.length === 0 ? word?.value : undefined;
}

export function unwrapped(command: string): Unwrapped {
  const lines: string[] = [];
  let unsure = false;
  for (let [line, depth] = [command, 0]; depth < DEEPEST; depth++) {
    const [, windows] = WINDOWS.exec(line) ?? [];
    const rest = (windows ?? POSIX.exec(line)?.[1])?.trim();
    if (rest === undefined || (!windows && /^[-+]/.test(rest))) break;
    const inner = unquoted(rest);
    line = inner ?? rest;
    if (windows || inner === undefined) lines.push(line);
    if (windows && /^["'\u2018-\u201e]/.test(rest)) unsure ||= !/^(["'])[^"'`\\\u2018-\u201e]*\1$/.test(rest);
  }
  return { lines, unsure };
}
