import { type CompiledPolicy, compilePolicy, type PolicyOptions } from "../../policy/compile.ts";
import { judge } from "../../policy/judge.ts";
import { knownTool } from "../../policy/settings/claude-tools.ts";
import { lintPolicy } from "../../policy/settings/lint.ts";
import { checkOwnRules } from "../../policy/settings/load.ts";
import { formatWarning, type LoadedPolicy } from "../../policy/settings/merge.ts";
import { ToolCall } from "../../policy/tool-call.ts";
import { toolNamed } from "../../policy/tool-table.ts";
import { messageOf } from "../../util/errors.ts";
import { clip, visibleLine } from "../../util/text.ts";
import type { CommonFlags, PolicyFlags } from "../input/flags.ts";
import { loadFlags } from "../input/policy-flags.ts";
import { note, printJson, printRaw, usage } from "../output/print.ts";

const LONGEST_PART = 200;

/** A JSON object as it is, and other text as the tool's main argument. */
function inputOf(tool: string, text: string | undefined, { shapes }: CompiledPolicy): unknown {
  if (text === undefined) return {};
  // A shell line may start with a brace too, but not with a brace and a quote.
  if (/^\s*\{\s*["}]/.test(text)) {
    try {
      return JSON.parse(text);
    } catch (error) {
      usage(`The input is not JSON: ${messageOf(error)}. Put it in single quotes.`);
    }
  }
  if (tool === "Skill") {
    const [skill, ...args] = text.split(" ");
    return { skill, args: args.join(" ") };
  }
  const { command, path } = shapes.get(tool) ?? {};
  const listed = toolNamed(tool);
  const key = command ?? path ?? listed?.path?.key ?? listed?.lines ?? listed?.main;
  if (key !== undefined) return { [key]: text };
  const known = knownTool(tool);
  if (known && known !== tool) usage(`Tool names are case-sensitive. Write ${known}.`);
  return usage(
    `The main argument of ${tool} is not known. Give its input as JSON, such as '{"key":"value"}'.`,
  );
}

function decide(options: PolicyOptions, tool: string, text: string | undefined, json: boolean): void {
  const policy = compilePolicy(options);
  const { decision, why, rules, parts } = judge(policy, new ToolCall(tool, inputOf(tool, text, policy)));
  const named = parts?.length ? [...new Set(parts)] : undefined;
  if (json)
    printJson({ decision, why, rules: rules.map(({ text: rule, file }) => ({ rule, file })), parts: named });
  else {
    const behind = rules.map(({ text: rule, file }) => `  ${rule}  (${file ?? "command line"})`);
    const causes = (named ?? []).map((part) => `  because of: ${clip(part, LONGEST_PART)}`);
    printRaw([`${decision}: ${why}`, ...behind, ...causes].map(visibleLine));
  }
}

function lint({ policy, warnings }: LoadedPolicy, json: boolean): number {
  const findings = [
    ...warnings.map((warning) => ({
      kind: warning.rule === undefined ? "not_applied" : "skipped",
      ...warning,
    })),
    ...lintPolicy(policy),
  ];
  if (json) printJson(findings);
  else
    printRaw(
      findings.map(({ file = "command line", message }) => visibleLine(formatWarning({ file, message }))),
    );
  // Keys such as `hooks` are in nearly every settings file and are no rules, so they do not count as faults.
  const idle = findings.filter(({ kind }) => kind !== "not_applied").length;
  if (!json)
    note(
      idle === 0
        ? "No rule is skipped, shadowed or unable to match."
        : `${idle} ${idle === 1 ? "rule does" : "rules do"} not hold as written.`,
    );
  return idle === 0 ? 0 : 1;
}

/** Decides one call, or without one lints the policy. It runs nothing, and opens no store. */
export function checkRules(
  tool: string | undefined,
  input: string | undefined,
  flags: CommonFlags & PolicyFlags,
): number {
  if (!flags.policy && !flags.allow && !flags.deny) {
    usage(
      "There is no policy to check. Give --policy FILE, such as .claude/settings.json, or --allow or --deny.",
    );
  }
  const loaded = loadFlags(flags);
  checkOwnRules(loaded.policy);
  if (tool === undefined) return lint(loaded, flags.json === true);
  for (const warning of loaded.warnings) note(formatWarning(warning));
  decide(loaded.policy, tool, input, flags.json === true);
  return 0;
}
