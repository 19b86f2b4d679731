import { FILE_TOOLS } from "../known-tools.ts";
import type { ToolShape } from "../tool-call.ts";

const fileTools = (writes: boolean): string[] =>
  [...FILE_TOOLS].filter(([, { access }]) => (access === "write") === writes).map(([name]) => name);

/** The tools that a `Read` rule covers in Claude Code, and those that an `Edit` rule covers. */
export const READING_TOOLS: readonly string[] = fileTools(false);
export const EDITING_TOOLS: readonly string[] = fileTools(true);

export const CLAUDE_SHAPES: Readonly<Record<string, ToolShape>> = {
  ...Object.fromEntries(
    [...FILE_TOOLS]
      .filter(([name]) => !/^(Read|Edit|Write)$/.test(name))
      .map(([name, { key }]) => [name, { path: key }]),
  ),
  Monitor: { command: "command" },
};

/** A rule for one of a tool's names covers the others. */
const ALIASES: readonly (readonly string[])[] = [
  ["Agent", "Task"],
  ["TaskStop", "KillShell", "KillBash"],
  ["TaskOutput", "BashOutput"],
  ["ListMcpResourcesTool", "ListMcpResources"],
  ["ReadMcpResourceTool", "ReadMcpResource"],
];

export function namesOf(tool: string): readonly string[] {
  return ALIASES.find((names) => names.includes(tool)) ?? [tool];
}

const CLAUDE_TOOLS: readonly string[] = [
  ...FILE_TOOLS.keys(),
  ...ALIASES.flat(),
  ...`Artifact AskUserQuestion Bash Cd CronCreate CronDelete CronList EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree
    Monitor PowerShell Projects PushNotification RemoteTrigger ReportFindings ScheduleWakeup SendMessage Skill SlashCommand
    TaskCreate TaskGet TaskList TaskUpdate TodoRead TodoWrite ToolSearch WebFetch WebSearch Workflow`.split(
    /\s+/,
  ),
];

/** Claude Code's tool of that name, in whatever letter case it is written. */
export function knownTool(name: string): string | undefined {
  return CLAUDE_TOOLS.find((tool) => tool.toLowerCase() === name.toLowerCase());
}
