import path from "node:path";
import { readJsonFile } from "../../../util/json-file.ts";
import { fieldsOf } from "../fields.ts";
import type { Fields } from "../programs/types.ts";

/** A file that Claude Code keeps for a sub-agent, beside the conversation's transcript. */
export function subagentFile({ transcript_path, agent_id }: Fields, extension: string): string {
  const name = `agent-${path.basename(String(agent_id))}${extension}`;
  return path.join(String(transcript_path).replace(/\.jsonl$/, ""), "subagents", name);
}

/** Claude Code's events give neither a sub-agent's task nor its parent. This file does. */
export function subagentNotes(event: Fields): Fields {
  try {
    return fieldsOf(readJsonFile(subagentFile(event, ".meta.json"), "notes"));
  } catch {
    return {};
  }
}
