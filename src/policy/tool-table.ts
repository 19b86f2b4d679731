// The tools of coding agents and model providers: the name that rules know each by, and what others call it.
import type { Access } from "./file-commands.ts";

/**
 * Who names a tool: Codex and Gemini CLI in their hooks, the Agent Client Protocol by its kind, and OpenAI
 * and Anthropic for the tools that they define for their models.
 */
export type Namer = "codex" | "gemini" | "acp" | "provider";

export interface KnownTool extends Readonly<Partial<Record<Namer, readonly string[]>>> {
  /** Its name in rules. A capital marks it as Claude Code's. */
  readonly name?: string;
  /** Claude Code's older names for it. */
  readonly aliases?: readonly string[];
  /** The argument that is its one path, and what it does with that. */
  readonly path?: { readonly key: string; readonly access: Access };
  /** Arguments in which it may name files. */
  readonly files?: Readonly<Record<string, Access>>;
  /** The argument that holds its shell lines. */
  readonly lines?: string;
  /** The argument that says most about a call, if that is neither a path nor a line. */
  readonly main?: string;
  /** The arguments that others name differently, and their names in rules. */
  readonly renamed?: Readonly<Partial<Record<Namer, Readonly<Record<string, string>>>>>;
  /** It changes nothing outside the conversation: it keeps its own books, only reads, or asks the user. */
  readonly only?: "bookkeeping" | "reads" | "asks";
}

const words = (list: string): string[] => list.split(/\s+/);
const reads = (key: string, access: Access = "read"): KnownTool => ({ path: { key, access }, only: "reads" });
const writes = (key: string): KnownTool => ({ path: { key, access: "write" } });

export const TOOLS: readonly KnownTool[] = [
  {
    name: "Bash",
    lines: "command",
    gemini: ["run_shell_command"],
    acp: ["execute"],
    provider: words("bash shell local_shell exec_command"),
    renamed: { gemini: { dir_path: "cwd" } },
  },
  { name: "Monitor", lines: "command" },
  { name: "shell", lines: "commands" },
  { name: "PowerShell", main: "command" },
  {
    name: "TaskOutput",
    aliases: ["BashOutput"],
    only: "reads",
    gemini: words("read_background_output list_background_processes"),
  },
  { name: "TaskStop", aliases: words("KillShell KillBash") },

  {
    name: "Read",
    ...reads("file_path"),
    codex: ["view_image"],
    gemini: words("read_file read_many_files"),
    acp: ["read"],
    provider: ["view_image"],
    renamed: { codex: { path: "file_path" } },
  },
  { name: "NotebookRead", ...reads("notebook_path") },
  { name: "LSP", ...reads("filePath") },
  {
    name: "Grep",
    ...reads("path"),
    gemini: words("grep_search search_file_content"),
    renamed: { gemini: { dir_path: "path", include_pattern: "glob" } },
  },
  { name: "Glob", ...reads("path", "list"), gemini: ["glob"], renamed: { gemini: { dir_path: "path" } } },
  {
    name: "LS",
    ...reads("path", "list"),
    gemini: ["list_directory"],
    renamed: { gemini: { dir_path: "path" } },
  },
  {
    name: "Edit",
    ...writes("file_path"),
    codex: ["apply_patch"],
    gemini: ["replace"],
    acp: ["edit"],
    provider: words("apply_patch text_editor str_replace_editor str_replace_based_edit_tool"),
  },
  { name: "Write", ...writes("file_path"), gemini: ["write_file"] },
  { name: "MultiEdit", ...writes("file_path") },
  { name: "NotebookEdit", ...writes("notebook_path") },
  { name: "apply_patch", files: { path: "write", moveTo: "write", move_to: "write" } },
  { name: "Artifact", files: { file_path: "read", file_paths: "read", out_dir: "write" } },
  { name: "Projects", files: { local_path: "read" } },
  { name: "Workflow", files: { scriptPath: "read" } },

  { name: "WebFetch", main: "url", only: "reads", gemini: ["web_fetch"], acp: ["fetch"] },
  { name: "WebSearch", main: "query", only: "reads", gemini: ["google_web_search"] },
  {
    name: "ListMcpResourcesTool",
    aliases: ["ListMcpResources"],
    only: "reads",
    codex: words("list_mcp_resources list_mcp_resource_templates"),
    gemini: ["list_mcp_resources"],
  },
  {
    name: "ReadMcpResourceTool",
    aliases: ["ReadMcpResource"],
    only: "reads",
    codex: ["read_mcp_resource"],
    gemini: ["read_mcp_resource"],
  },
  { name: "Skill", gemini: ["activate_skill"], renamed: { gemini: { name: "skill" } } },
  { name: "SlashCommand", main: "command" },

  // Starting a sub-agent changes nothing by itself, since each of its calls is judged.
  {
    name: "Agent",
    aliases: ["Task"],
    main: "subagent_type",
    only: "bookkeeping",
    codex: words("spawn_agent collaborationspawn_agent"),
    gemini: ["invoke_agent"],
    renamed: { codex: { agent_type: "subagent_type" }, gemini: { agent_name: "subagent_type" } },
  },
  { name: "TodoWrite", only: "bookkeeping", codex: ["update_plan"], gemini: ["write_todos"] },
  { name: "TaskCreate", only: "bookkeeping", gemini: ["tracker_create_task"] },
  { name: "TaskUpdate", only: "bookkeeping", gemini: words("tracker_update_task tracker_add_dependency") },
  { name: "TaskGet", only: "bookkeeping", gemini: ["tracker_get_task"] },
  { name: "TaskList", only: "bookkeeping", gemini: words("tracker_list_tasks tracker_visualize") },
  { name: "ToolSearch", only: "bookkeeping", codex: ["tool_search"] },
  { name: "StructuredOutput", only: "bookkeeping", gemini: ["complete_task"] },
  { name: "EnterPlanMode", only: "bookkeeping", gemini: ["enter_plan_mode"] },
  { name: "ExitPlanMode", only: "asks", gemini: ["exit_plan_mode"] },
  { name: "AskUserQuestion", only: "asks", gemini: ["ask_user"] },
  // These have no counterpart in Claude Code, and keep their own names. Codex writes a namespace before a name with nothing between.
  {
    only: "bookkeeping",
    codex: [
      ...words(`clocksleep clockcurr_time get_goal create_goal update_goal get_context_remaining list_agent_models
        request_user_input request_user_input_async send_message_to_user_async send_user_message_async`),
      ...words("send_message followup_task wait_agent list_agents interrupt_agent").map(
        (name) => `collaboration${name}`,
      ),
      ...words("send_input wait_agent resume_agent close_agent").map((name) => `multi_agent_v1${name}`),
    ],
    gemini: words("update_topic get_internal_docs cli_help"),
  },
  { only: "reads", gemini: ["codebase_investigator"] },
  ...words(`Cd CronCreate CronDelete CronList EnterWorktree ExitWorktree PushNotification RemoteTrigger
    ReportFindings ScheduleWakeup SendMessage TodoRead`).map((name) => ({ name })),
];

export const ruleNamesOf = ({ name, aliases = [] }: KnownTool): string[] => (name ? [name, ...aliases] : []);

const BY_NAME = new Map(TOOLS.flatMap((tool) => ruleNamesOf(tool).map((name) => [name, tool] as const)));

/** The tool that rules know by this name. */
export const toolNamed = (name: string): KnownTool | undefined => BY_NAME.get(name);

/** The tool that `namer` calls so. */
export const toolCalled = (namer: Namer, name: string): KnownTool | undefined =>
  TOOLS.find((tool) => tool[namer]?.includes(name));
