import type { ToolShape } from "../tool-call.ts";
import { ruleNamesOf, TOOLS, toolNamed } from "../tool-table.ts";

const CLAUDE_TOOLS: readonly string[] = TOOLS.flatMap(ruleNamesOf).filter((name) => /^[A-Z]/.test(name));

const fileTools = (writes: boolean): string[] =>
  CLAUDE_TOOLS.filter((name) => {
    const access = toolNamed(name)?.path?.access;
    return access !== undefined && (access === "write") === writes;
  });

/** The tools that a `Read` rule covers in Claude Code, and those that an `Edit` rule covers. */
export const READING_TOOLS: readonly string[] = fileTools(false);
export const EDITING_TOOLS: readonly string[] = fileTools(true);

/** The shapes of Claude Code's tools, but for those that every policy knows. */
export const CLAUDE_SHAPES: Readonly<Record<string, ToolShape>> = Object.fromEntries(
  CLAUDE_TOOLS.filter((name) => !/^(Bash|Read|Edit|Write)$/.test(name)).flatMap(
    (name): [string, ToolShape][] => {
      const { path, lines } = toolNamed(name) ?? {};
      if (path) return [[name, { path: path.key }]];
      return lines ? [[name, { command: lines }]] : [];
    },
  ),
);

/** A rule for one of a tool's names covers the others. */
export function namesOf(tool: string): readonly string[] {
  return ruleNamesOf(toolNamed(tool) ?? { name: tool });
}

/** Claude Code's tool of that name, in whatever letter case it is written. */
export function knownTool(name: string): string | undefined {
  return CLAUDE_TOOLS.find((tool) => tool.toLowerCase() === name.toLowerCase());
}
