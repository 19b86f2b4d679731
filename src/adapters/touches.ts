import type { Touches } from "../index.ts";
import { toolCalled } from "../policy/tool-table.ts";
import { isRecord } from "../util/json.ts";

export function stringsIn(...values: readonly unknown[]): string[] {
  return [...new Set(values.flat().filter((value) => typeof value === "string" && value !== ""))] as string[];
}

/** A command as one shell line, whether it came as one or as a list of words. */
export function lineOf(command: unknown): string | undefined {
  if (typeof command === "string") return command;
  if (!Array.isArray(command) || !command.every((word) => typeof word === "string")) return undefined;
  const quote = (word: string): string =>
    /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return command.map(quote).join(" ");
}

/** The shell lines and files of a call of a provider's own tool. `undefined` for any other tool. */
export function touchesOf(tool: string, input: unknown): Touches | undefined {
  // Anthropic's names end in the date of their version.
  const name = toolCalled("provider", tool.replace(/_\d+$/, ""))?.name;
  if (!name || !isRecord(input)) return undefined;
  // The AI SDK keeps the API's envelope, and the other frameworks take it off.
  const { command, commands, cmd, path, moveTo } = [input.action, input.operation].find(isRecord) ?? input;
  const paths = stringsIn(path, moveTo);
  if (name === "Bash") {
    const lines = stringsIn(commands, lineOf(command), cmd);
    return lines.length > 0 ? { commands: lines } : undefined;
  }
  if (paths.length === 0) return undefined;
  return name === "Read" || command === "view" ? { reads: paths } : { writes: paths };
}
