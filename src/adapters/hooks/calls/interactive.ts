import { type Command, readShell } from "../../../policy/shell.ts";
import { programOf } from "../../../policy/words.ts";
import { readsCommandsElsewhere } from "../../../policy/wrappers.ts";

const INTERPRETER = /^(i?python[\d.]*|node|deno|irb|pry|lua[\d.]*|pwsh)$/;
const ONLY_PRINTS = /^--(version|help)$/;
const FORCES_PROMPT = /^(-i|--interactive)$/;

function waitsForCommands({ words, input }: Command, piped: boolean): boolean {
  const args = words.slice(1).map(({ value }) => value);
  if (input !== undefined || ONLY_PRINTS.test(args[0] ?? "")) return false;
  // `bash -eux build.sh` runs its script and ends.
  if (/^-[eux]+ [\w./-]+\.sh( |$)/.test(args.join(" "))) return false;
  if (readsCommandsElsewhere(words)) return true;
  if (piped || !INTERPRETER.test(programOf(words[0]?.value ?? ""))) return false;
  return FORCES_PROMPT.test(args[0] ?? "") || args.every((arg) => /^-[qu]?$/.test(arg));
}

/** Whether the line starts a shell or an interpreter that runs whatever is typed into it afterwards. */
export function takesTyping(line: string): boolean {
  return readShell(line).all.some((command) => waitsForCommands(command, /(?<!\|)\|(?!\|)/.test(line)));
}
