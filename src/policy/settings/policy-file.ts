import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { SealboxError } from "../../util/errors.ts";
import { isRecord } from "../../util/json.ts";
import { readJsonFile } from "../../util/json-file.ts";

/** Claude Code's kinds of settings file. Where two set the same key, the later kind wins. */
export const SCOPES = ["user", "project", "local", "given", "managed"] as const;

export interface PolicyFile {
  /** The path as the user gave it. */
  readonly file: string;
  readonly folder: string;
  readonly json: Record<string, unknown>;
  /** Set for Claude Code's settings. Any other file holds the options of a policy. */
  readonly scope: (typeof SCOPES)[number] | undefined;
}

function isUserFolder(folder: string): boolean {
  return [path.join(homedir(), ".claude"), process.env.CLAUDE_CONFIG_DIR].some((candidate) => {
    try {
      return !!candidate && realpathSync.native(candidate) === realpathSync.native(folder);
    } catch {
      return false;
    }
  });
}

function scopeOf(folder: string, name: string, json: Record<string, unknown>): PolicyFile["scope"] {
  const inClaude = path.basename(folder) === ".claude";
  const own = ["mode", "allow", "ask", "deny", "approvals"].some((key) => key in json);
  const named = /^(managed-)?settings(\.local)?\.json$/.test(name) && !("tools" in json || "cwd" in json);
  if (!("permissions" in json) && (own || !(inClaude || named))) return undefined;
  if (name === "managed-settings.json" || path.basename(folder) === "managed-settings.d") return "managed";
  if (name === "settings.local.json") return "local";
  if (isUserFolder(folder)) return "user";
  return inClaude ? "project" : "given";
}

/** Throws `invalid` for a file that is no JSON object. */
export function readPolicyFile(file: string): PolicyFile {
  const json = readJsonFile(file, "policy");
  if (!isRecord(json)) {
    throw new SealboxError(
      "invalid",
      `The policy ${file} must be a JSON object, such as { "allow": ["Bash(git *)"] }.`,
    );
  }
  const folder = path.dirname(path.resolve(file));
  return { file, folder, json, scope: scopeOf(folder, path.basename(file), json) };
}
