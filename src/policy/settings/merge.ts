import path from "node:path";
import { defined } from "../../util/json.ts";
import type { PolicyOptions, RuleList } from "../compile.ts";
import type { RuleSource } from "../rule.ts";
import { fromClaudeSettings, type SettingsWarning } from "./claude-settings.ts";
import type { PolicyFile } from "./policy-file.ts";

/** `more` on top of `base`: its lists add to the base's, and the rest replaces. */
export function mergePolicies(base: PolicyOptions = {}, more: PolicyOptions = {}): PolicyOptions {
  const both = (key: RuleList): string[] | undefined =>
    (base[key] || more[key]) && [base[key] ?? [], more[key] ?? []].flat();
  return defined({
    ...base,
    ...defined(more),
    allow: both("allow"),
    ask: both("ask"),
    deny: both("deny"),
    approvals: (base.approvals || more.approvals) && [base.approvals ?? [], more.approvals ?? []].flat(),
    tools: (base.tools || more.tools) && { ...base.tools, ...more.tools },
    sources: (base.sources || more.sources) && [base.sources ?? [], more.sources ?? []].flat(),
  });
}

function fromOwnFile({ file, folder, json }: PolicyFile): PolicyOptions {
  const options: PolicyOptions = json;
  const sources = (["allow", "ask", "deny"] as const).flatMap((list) =>
    (options[list] ?? []).map((rule): RuleSource => ({ list, rule, written: rule.trim(), file })),
  );
  const cwd = options.cwd && (options.fileSystem?.windows ? path.win32 : path).resolve(folder, options.cwd);
  return { ...options, cwd, sources: [...(options.sources ?? []), ...sources] };
}

export interface LoadedPolicy {
  readonly policy: PolicyOptions;
  readonly warnings: readonly SettingsWarning[];
}

/** Claude Code's settings, and on top of them the files in our own format, whose types the caller has checked. */
export function combineFiles(files: readonly PolicyFile[]): LoadedPolicy {
  const settings = files.filter(({ scope }) => scope !== undefined);
  const { policy, warnings } =
    settings.length > 0 ? fromClaudeSettings(settings) : { policy: {}, warnings: [] };
  const own = files.filter(({ scope }) => scope === undefined).map(fromOwnFile);
  return { policy: own.reduce<PolicyOptions>((base, more) => mergePolicies(base, more), policy), warnings };
}

export const formatWarning = ({ file, message }: SettingsWarning): string => `${file}: ${message}`;
