import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { createPolicy, loadPolicy } from "sealbox";
import { onTestFinished, vi } from "vitest";
import { scratch } from "../../support/files.ts";

const FILES = {
  user: ".claude/settings.json",
  project: "project/.claude/settings.json",
  local: "project/.claude/settings.local.json",
  given: "conf/team.json",
  managed: "etc/managed-settings.json",
};

/** Loads the `permissions` of each kind of settings file from a fresh home folder, in which `project` is the working one. */
export function settings(byKind, options = {}) {
  const home = scratch();
  vi.stubEnv("HOME", home);
  onTestFinished(() => vi.unstubAllEnvs());
  const cwd = path.join(home, options.cwd ?? "project");
  mkdirSync(cwd, { recursive: true });
  const files = Object.entries(byKind).map(([kind, permissions]) => {
    const file = path.join(home, FILES[kind]);
    mkdirSync(path.dirname(file), { recursive: true });
    const text = JSON.stringify({ ...options.keys, permissions });
    writeFileSync(file, text.replaceAll("HOME_DIR", home));
    return file;
  });
  const warnings = [];
  const loaded = loadPolicy(files, { onWarning: (message) => warnings.push(message) });
  const policy = createPolicy({ mode: options.mode, ...loaded, cwd });
  const decide = (tool, input) =>
    policy.decide(tool, JSON.parse(JSON.stringify(inputOf(tool, input)).replaceAll("HOME_DIR", home)));
  return { home, cwd, files, loaded, warnings, decide };
}

const MAIN = {
  Bash: "command",
  Monitor: "command",
  PowerShell: "command",
  SlashCommand: "command",
  WebFetch: "url",
  Agent: "subagent_type",
  Task: "subagent_type",
  Skill: "skill",
  NotebookEdit: "notebook_path",
  Grep: "path",
  Glob: "path",
};

function inputOf(tool, input = {}) {
  return typeof input === "string" ? { [MAIN[tool] ?? "file_path"]: input } : input;
}
