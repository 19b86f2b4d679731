import type { CompiledPolicy, PolicyOptions } from "../../../policy/compile.ts";
import { judge, matchingApprovals, type Verdict } from "../../../policy/judge.ts";
import { claudeSpelling, codexSpelling, isMcpTool } from "../../../policy/mcp-names.ts";
import { ToolCall } from "../../../policy/tool-call.ts";
import { toolNamed } from "../../../policy/tool-table.ts";
import { stringsIn } from "../../touches.ts";
import type { ProgramName } from "../programs/index.ts";
import type { Fields } from "../programs/types.ts";
import { claudeCall } from "./claude.ts";
import { codexCall } from "./codex.ts";
import { geminiCall } from "./gemini.ts";
import type { JudgedCall, NamedCall } from "./judged-call.ts";

const CALLS = { claude: claudeCall, codex: codexCall, gemini: geminiCall };

export function judgedCall(
  program: ProgramName,
  event: Fields,
  project: string,
  patchFolders?: readonly string[],
): JudgedCall {
  const call: JudgedCall = CALLS[program](event, project, patchFolders);
  // Codex has one tool for all changes to files, so in each program a rule of `Edit` covers them all.
  const { key, access } = toolNamed(call.tool)?.path ?? {};
  if (!key || access !== "write" || call.tool === "Edit") return call;
  const edit = { tool: "Edit", input: { ...call.input, file_path: call.input[key] }, touches: call.touches };
  return { ...call, also: [edit, ...(call.also ?? [])] };
}

export const verdictOn = (policy: CompiledPolicy, { tool, input, touches }: NamedCall): Verdict =>
  judge(policy, new ToolCall(tool, input, touches));

/** The call under the name that decides it: one that a deny rule stops, or else an ask rule, or else one that a rule allows. */
export function decidingCall(policy: CompiledPolicy, call: JudgedCall): NamedCall {
  const names = [call, ...(call.also ?? [])];
  const all = [...names, ...(call.parts ?? [])];
  if (all.length === 1) return call;
  const restricting: CompiledPolicy = { ...policy, mode: "allow", allow: undefined };
  const decisions = all.map((each) => verdictOn(restricting, each).decision);
  return (
    all[decisions.indexOf("deny")] ??
    all[decisions.indexOf("ask")] ??
    names.find((each) => verdictOn(policy, each).decision === "allow") ??
    call
  );
}

/** The names and parts of the call that people must allow, as few as cover every approval rule that matches. */
export function callsForPeople(policy: CompiledPolicy, call: JudgedCall): NamedCall[] {
  const covered = new Set<unknown>();
  return [call, ...(call.also ?? []), ...(call.parts ?? [])].filter(({ tool, input, touches }) => {
    const before = covered.size;
    for (const rule of matchingApprovals(policy, new ToolCall(tool, input, touches))) covered.add(rule);
    return covered.size > before;
  });
}

/** The policy with its allow rules for MCP tools also in the program's spelling. Deny and ask rules hold in any spelling. */
export function respelled(program: ProgramName, policy: PolicyOptions): PolicyOptions {
  const spell = (text: string): string =>
    isMcpTool(text) ? text.replace(/^[^\s(]+/, program === "codex" ? codexSpelling : claudeSpelling) : text;
  const { allow, tools = {} } = policy;
  const shapes = Object.entries(tools).map(([name, shape]) => [spell(name), shape]);
  return {
    ...policy,
    allow: allow && stringsIn(allow, allow.map(spell)),
    tools: { ...Object.fromEntries(shapes), ...tools },
  };
}
