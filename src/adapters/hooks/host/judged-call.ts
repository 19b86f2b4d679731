// A program's tool call under the names that rules use, so that one policy serves all three programs.
import path from "node:path";
import { splitGlob } from "../../../policy/path-pattern.ts";
import type { Touches } from "../../../policy/tool-call.ts";
import { defined, own } from "../../../util/json.ts";
import { isInternalTool } from "../../claude/approvals.ts";
import { stringsIn, touchesOf } from "../../touches.ts";
import type { ProgramName } from "../programs/index.ts";
import type { Fields } from "../programs/types.ts";
import { fieldsOf, textOf } from "./fields.ts";

export interface JudgedCall {
  readonly tool: string;
  readonly input: unknown;
  readonly touches?: Touches | undefined;
  /** It changes nothing outside the conversation, so only a deny or ask rule stops it. */
  readonly harmless?: boolean;
  /** Whether the program goes on to prompt for it if it is risky. If not, the policy's mode has to ask. */
  readonly prompts: boolean;
}

const GEMINI_TOOLS: Readonly<Record<string, { tool: string; keys?: Readonly<Record<string, string>> }>> = {
  run_shell_command: { tool: "Bash", keys: { dir_path: "cwd" } },
  read_file: { tool: "Read" },
  write_file: { tool: "Write" },
  replace: { tool: "Edit" },
  glob: { tool: "Glob", keys: { dir_path: "path" } },
  grep_search: { tool: "Grep", keys: { dir_path: "path", include_pattern: "glob" } },
  list_directory: { tool: "LS", keys: { dir_path: "path" } },
  web_fetch: { tool: "WebFetch" },
  google_web_search: { tool: "WebSearch" },
};
const GEMINI_INTERNAL = /^(write_todos|update_topic|complete_task|get_internal_docs|cli_help|tracker_\w+)$/;
/** Gemini CLI runs these without a prompt, or shows a dialog for them that a hook cannot answer. */
const GEMINI_UNPROMPTED =
  /^(read_file|read_many_files|glob|grep_search|list_directory|google_web_search|read_mcp_resource|list_mcp_resources|codebase_investigator|invoke_agent|ask_user|(enter|exit)_plan_mode)$/;

function fromGemini(name: string, given: Fields, event: Fields): JudgedCall {
  const { server_name: server, tool_name: remote } = fieldsOf(event.mcp_context);
  if (server !== undefined) return { tool: `mcp__${server}__${remote}`, input: given, prompts: false };
  const { tool = name, keys = {} } = own(GEMINI_TOOLS, name) ?? {};
  // An argument that already has a rule's name means nothing to Gemini CLI, and must not speak for the call.
  const kept = Object.entries(given).filter(([key]) => !Object.values(keys).includes(key));
  const input = Object.fromEntries(kept.map(([key, value]) => [own(keys, key) ?? key, value]));
  if (name === "web_fetch") {
    // It fetches every address in its prompt. With several there is no one host, and no domain rule allows it.
    const urls = stringsIn(
      input.url,
      textOf(input.prompt)
        ?.split(/\s+/)
        .filter((word) => word.includes("://")),
    );
    input.url = urls.length === 1 ? urls[0] : undefined;
  }
  const reads = stringsIn(input.include).map((glob) => splitGlob(glob).base || ".");
  const harmless = GEMINI_INTERNAL.test(name);
  const touches = name === "read_many_files" ? { reads } : undefined;
  return {
    tool,
    input: defined(input),
    touches,
    harmless,
    prompts: harmless || GEMINI_UNPROMPTED.test(name),
  };
}

/** Where the program's shell is, if that is not in the project's folder. */
export function movedTo(event: Fields, project: string): string | undefined {
  const cwd = path.resolve(String(event.cwd));
  return cwd === project ? undefined : cwd;
}

export function judgedCall(program: ProgramName, event: Fields, project: string): JudgedCall {
  const tool = String(event.tool_name);
  const given = fieldsOf(event.tool_input);
  if (program === "gemini") return fromGemini(tool, given, event);
  // After a `cd`, a command's or a search's relative paths mean other files.
  const cwd = movedTo(event, project);
  let input = event.tool_input;
  if (cwd && (tool === "Bash" || tool === "Monitor")) input = { ...given, cwd };
  if (cwd && (tool === "Grep" || tool === "Glob"))
    input = { ...given, path: path.resolve(cwd, textOf(given.path) ?? "") };
  if (program === "codex")
    return { tool, input, touches: touchesOf(tool, input), harmless: tool === "update_plan", prompts: true };
  return { tool, input, harmless: isInternalTool(tool, given), prompts: true };
}
