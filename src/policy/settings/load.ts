import * as z from "zod/mini";
import { messageOf, SealboxError } from "../../util/errors.ts";
import { validate } from "../../util/validate.ts";
import { compilePolicy, type PolicyOptions } from "../compile.ts";
import { policySchema } from "../layer.ts";
import { parseRule } from "../rule.ts";
import { combineFiles, formatWarning, type LoadedPolicy } from "./merge.ts";
import { readPolicyFile } from "./policy-file.ts";

export interface LoadPolicyOptions {
  /** Told of each rule or key of Claude Code's settings that does not hold as written. Default: `process.emitWarning`. */
  readonly onWarning?: ((message: string) => void) | undefined;
}

const filesSchema = z.lazy(() => z.array(z.string().check(z.minLength(1))));
const optionsSchema = z.lazy(() =>
  z.strictObject({
    onWarning: z.optional(
      z.custom<(message: string) => void>((given) => typeof given === "function", "expected a function"),
    ),
  }),
);

function inFile<T>(file: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new SealboxError("invalid", `${file}: ${messageOf(error)}`);
  }
}

/** Reads the files as one policy. Rules in our own format are not parsed yet, since more `tools` may be declared for them. */
export function readPolicies(paths: readonly string[]): LoadedPolicy {
  const files = paths.map(readPolicyFile);
  for (const { file, json, scope } of files)
    if (!scope) inFile(file, () => validate(policySchema, json, "policy"));
  return combineFiles(files);
}

/** Throws `invalid`, naming the file, for a rule in our own format that does not parse. */
export function checkOwnRules(policy: PolicyOptions): void {
  const { shapes, pathContext } = compilePolicy({ ...policy, allow: [], ask: [], deny: [] });
  for (const { file, rule, claude } of policy.sources ?? []) {
    if (!claude) inFile(file, () => parseRule(rule, shapes, pathContext));
  }
}

/**
 * Reads Claude Code's settings files, and JSON files with a policy's options, as one policy.
 * Throws `invalid` for a file that cannot be read, and for a rule in our own format that does not parse.
 * Of Claude Code's rules that cannot be applied, an allow is skipped, and a deny or ask makes its whole tool ask.
 */
export function loadPolicy(
  files: string | readonly string[],
  options: LoadPolicyOptions = {},
): PolicyOptions {
  const { onWarning } = validate(optionsSchema, options, "options of loadPolicy");
  const { policy, warnings } = readPolicies(validate(filesSchema, [files].flat(), "list of policy files"));
  checkOwnRules(policy);
  for (const message of warnings.map(formatWarning)) {
    if (onWarning) onWarning(message);
    else process.emitWarning(message, "SealboxWarning");
  }
  return policy;
}
