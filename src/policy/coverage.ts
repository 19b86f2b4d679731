import type { Coverage } from "../mailbox/request-schema.ts";
import { canonicalJson, defined, isRecord, own } from "../util/json.ts";
import { namesNoPath } from "./names-no-path.ts";
import type { PathContext } from "./paths.ts";
import type { ToolCall, ToolShape } from "./tool-call.ts";

const names = (list: string): ReadonlySet<string> => new Set(list.split(" "));

const REMARKS = "description title explanation justification reason";

/** Beside a shell line, these only describe the call or bound its time and output. */
const FREE_WITH_COMMAND = names(
  `${REMARKS} timeout timeout_ms timeoutMs max_output_length maxOutputLength max_output_tokens yield_time_ms`,
);

/** Beside a path, these only say which part of that file is read, or what is written to it. */
const FREE_WITH_PATH = names(
  `${REMARKS} offset limit pages allow_large view_range content contents text file_text diff diffs edits ` +
    "old_string new_string old_str new_str old_text new_text replace_all new_source cell_id cell_type edit_mode " +
    "output_mode head_limit context multiline -A -B -C -n -i -o",
);

/** The names that tools give to where, as whom and how confined a call runs. */
const SETTING =
  /sandbox|escalat|privileg|permission|danger|unsafe|^(cwd|workdir|working_?dir(ectory)?|env|environment|shell|sudo|run_?as|isolation|allowed_domains|run_in_background|server_label)$/i;

/** Values that mean the same as leaving the argument out. */
const DEFAULTS = new Map([
  ["dangerouslyDisableSandbox", "false"],
  ["run_in_background", "false"],
  ["allowed_domains", "[]"],
]);

interface Subject {
  readonly key: string;
  readonly literal: string;
  readonly free: ReadonlySet<string>;
}

/** The argument that the call is about: its shell line, or else the file that its path leads to. */
function subjectOf(
  call: ToolCall,
  { command, path }: ToolShape,
  pathContext: PathContext,
): Subject | undefined {
  const line = command !== undefined && isRecord(call.input) ? own(call.input, command) : undefined;
  if (typeof line === "string") return { key: command as string, literal: line, free: FREE_WITH_COMMAND };
  const file = path === undefined ? undefined : call.target(path, pathContext)?.real;
  return file === undefined ? undefined : { key: path as string, literal: file, free: FREE_WITH_PATH };
}

/** The argument that a rule such as `Deploy(env:stag*)` has a pattern for. */
const argumentNamedBy = (rule: string | undefined): string | undefined =>
  /^[^(]*\(\s*([\w-]+):/.exec(rule ?? "")?.[1];

/** The same coverage with `rule` in place of the exact line, path or input. The rule itself judges what a call touches. */
export function widenTo(
  rule: string,
  { literal: _, touches: __, arguments: fixed = {}, ...rest }: Coverage,
): Coverage {
  const kept = Object.entries(fixed).filter(([key]) => key !== argumentNamedBy(rule));
  return { ...rest, rule, ...(kept.length > 0 && { arguments: Object.fromEntries(kept) }) };
}

/** The coverage of a call that is remembered by its whole input. */
export function wholeInputOf(call: ToolCall, { tool, touches, cwd, any_folder }: Coverage): Coverage {
  return defined({ tool, literal: canonicalJson(call.input), touches, cwd, any_folder });
}

/**
 * What remembering this call covers. Beside a line or a path, each argument that is not known to be harmless
 * is fixed, so one that nobody foresaw asks again. A call with neither has no `literal`: it is remembered
 * whole, and `arguments` holds the settings that stay fixed under a rule such as `mcp__git__*`.
 */
export function coverageOf(call: ToolCall, shape: ToolShape | undefined, pathContext: PathContext): Coverage {
  const subject = shape && subjectOf(call, shape, pathContext);
  const others = Object.entries(isRecord(call.input) ? call.input : {}).filter(
    ([key]) => key !== subject?.key,
  );
  const isFree = (key: string): boolean => (subject ? subject.free.has(key) : !SETTING.test(key));
  const fixed = others.filter(
    ([key, value]) => !isFree(key) && !(DEFAULTS.has(key) && DEFAULTS.get(key) === JSON.stringify(value)),
  );
  const ignores = subject ? others.map(([key]) => key).filter(isFree) : [];
  const touched = Object.entries(call.touches ?? {}).filter(([, list]) => list?.length);
  return defined({
    tool: call.tool,
    literal: subject?.literal,
    arguments: fixed.length > 0 ? Object.fromEntries(fixed) : undefined,
    ignores: ignores.length > 0 ? ignores : undefined,
    touches: touched.length > 0 ? Object.fromEntries(touched) : undefined,
    cwd: pathContext.cwd,
    any_folder: namesNoPath(call, shape) || undefined,
  });
}
