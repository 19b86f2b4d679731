// Claude Code and Gemini CLI send the model each file that a prompt names with `@`, and no tool's hook is told.
import { existsSync } from "node:fs";
import path from "node:path";
import { expandPath } from "../../../policy/paths.ts";
import { stringsIn } from "../../touches.ts";
import type { ProgramName } from "../programs/index.ts";

/** Gemini CLI's prompt goes on with the files' contents, which it has read but not yet sent. */
const CONTENTS = "--- Content from referenced files ---";
/** A name may hold spaces, so it is tried with up to this many words. */
const MOST_WORDS = 8;

/** What the text after an `@` may name: it may go on with other words, punctuation or a line's number. */
function namesAt(text: string): string[] {
  return [...`${text} `.matchAll(/[\s"'#:,;!?)\]}]|\.(?=\s)/g)]
    .slice(0, MOST_WORDS)
    .map(({ index }) => text.slice(0, index));
}

/** The files that the program will attach to the prompt. */
export function mentionedFiles(program: ProgramName, prompt: string, cwd: string): string[] {
  // Claude Code also sends a sub-agent's report as a prompt, and attaches nothing to that.
  if (program === "codex" || prompt.startsWith("<task-notification>")) return [];
  if (program === "gemini" && !prompt.includes(CONTENTS)) return [];
  const [typed = ""] = program === "gemini" ? prompt.split(CONTENTS, 1) : [prompt];
  const mentions = typed.matchAll(program === "gemini" ? /@(?=(.{1,1024}))/g : /(?<!\S)@"?(?=(.{1,1024}))/g);
  const names = stringsIn([...mentions].flatMap(([, text = ""]) => namesAt(text)));
  return names.map((name) => path.resolve(cwd, expandPath(name, { cwd, realpath: true }))).filter(existsSync);
}
