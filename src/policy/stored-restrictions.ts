// The deny, ask and approval rules of a policy as JSON, so that they can bind in a process that has another policy.

import { defined } from "../util/json.ts";
import { type CompiledPolicy, compilePolicy, type PolicyOptions } from "./compile.ts";
import type { PathContext } from "./file-system.ts";
import type { ToolShapes } from "./rule.ts";

export interface StoredRestrictions {
  readonly options: Omit<PolicyOptions, "mode" | "allow">;
  /** The absolute folder that its paths started from. */
  readonly folder: string;
  /** Its `realpath` was a function, which cannot be stored. */
  readonly own_realpath?: boolean | undefined;
}

/** `undefined` for a policy with no such rule. */
export function storedRestrictions(
  { deny = [], ask = [], approvals, cwd, tools, fileSystem, realpath, sources }: PolicyOptions,
  folder: string,
  shapes?: ToolShapes,
): StoredRestrictions | undefined {
  if (deny.length + ask.length === 0 && !approvals?.length) return undefined;
  const options = defined({
    deny,
    ask,
    approvals,
    cwd,
    tools: shapes ? Object.fromEntries(shapes) : tools,
    fileSystem,
    realpath: typeof realpath === "boolean" ? realpath : undefined,
    sources: sources?.filter(({ list }) => list !== "allow"),
  });
  return defined({ options, folder, own_realpath: typeof realpath === "function" || undefined });
}

/**
 * The rules as they bind beside a policy whose paths start `here`. They keep their own folder. If that was only
 * the process's working folder, or was named from it, they also hold in the folder that has taken its place.
 */
export function compileRestrictions(
  { options, folder, own_realpath }: StoredRestrictions,
  here: PathContext,
): CompiledPolicy[] {
  const realpath = own_realpath ? typeof here.realpath === "function" && here.realpath : options.realpath;
  const original = compilePolicy({ ...options, realpath, cwd: folder });
  const moved = compilePolicy({ ...options, realpath, cwd: options.cwd ?? here.cwd });
  return moved.pathContext.cwd === folder ? [original] : [original, moved];
}
