import path from "node:path";
import { isMcpTool } from "../../../policy/mcp-names.ts";
import { toolNamed } from "../../../policy/tool-table.ts";
import { isInternalTool } from "../../claude/approvals.ts";
import { fieldsOf, textOf } from "../fields.ts";
import type { Fields } from "../programs/types.ts";
import { type JudgedCall, mcpCall, movedTo } from "./judged-call.ts";

export function claudeCall(event: Fields, project: string): JudgedCall {
  const tool = String(event.tool_name);
  let input = fieldsOf(event.tool_input);
  if (isMcpTool(tool)) return mcpCall(tool, input, [project]);
  // After a `cd`, a command's or a search's relative paths mean other files.
  const cwd = movedTo(event, project);
  if (cwd && toolNamed(tool)?.lines) input = { ...input, cwd };
  if (cwd && (tool === "Grep" || tool === "Glob"))
    input = { ...input, path: path.resolve(cwd, textOf(input.path) ?? "") };
  return { tool, input, harmless: isInternalTool(tool, input) };
}
