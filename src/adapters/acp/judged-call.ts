// What the policy and the person are shown of an ACP tool call.
import type { ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import type { Touches } from "../../index.ts";
import { toolCalled } from "../../policy/tool-table.ts";
import { isRecord } from "../../util/json.ts";
import { parseJsonOrText } from "../json.ts";
import { lineOf, stringsIn } from "../touches.ts";
import { isEmpty } from "./call-fields.ts";

const KEPT_NAME = /^(Write|mcp__.*)$/;
const LONGEST_NAME = 200;

const FILE_KINDS = new Set<unknown>(["read", "edit", "delete", "move", "search"]);
const READING_KINDS = new Set<unknown>(["read", "search", "fetch", "think"]);
/** The protocol leaves the raw input to the program: `file_path`, `filePath`, `paths`, … */
const PATH_KEY = /(path|file)s?$|^(dir|directory)$/i;
const MOVE_KEY = /^(source|src|from|destination|dest|target|to)$/i;

export function nameOf({ name, kind }: ToolCallUpdate): string {
  const common = KEPT_NAME.test(name ?? "") ? undefined : kind && toolCalled("acp", kind)?.name;
  return (common || name || kind || "other").slice(0, LONGEST_NAME);
}

function diffsOf({ content }: ToolCallUpdate): { path: string; old_text: string | null; new_text: string }[] {
  return (content ?? []).flatMap((part) =>
    part.type === "diff" ? [{ path: part.path, old_text: part.oldText ?? null, new_text: part.newText }] : [],
  );
}

function locationsOf(call: ToolCallUpdate): string[] {
  return stringsIn([...(call.locations ?? []), ...diffsOf(call)].map(({ path }) => path));
}

/** The raw input, or failing that all that describes the call. */
export function inputOf(call: ToolCallUpdate): unknown {
  const { rawInput, title, kind } = call;
  const [paths, diffs] = [locationsOf(call), diffsOf(call)];
  const aboutOneFile = (kind === "read" || kind === "edit") && paths.length === 1;
  const input = isEmpty(rawInput)
    ? {
        title: title ?? "",
        ...(paths.length > 0 && !aboutOneFile && { paths }),
        ...(diffs.length > 0 && { diffs }),
      }
    : rawInput;
  if (!isRecord(input)) return input;
  if (aboutOneFile) return { file_path: paths[0], ...input };
  const line = kind === "execute" ? lineOf(input.command) : undefined;
  return line === undefined ? input : { ...input, command: line };
}

/** Every shell line and file that the call names anywhere. A call of an unknown kind may write. */
export function touchesOf(call: ToolCallUpdate): Touches {
  const { kind } = call;
  const parsed = parseJsonOrText(call.rawInput);
  const input = isRecord(parsed) ? parsed : {};
  const named = Object.entries(input).flatMap(([key, value]) => {
    if (key === "changes" && isRecord(value)) return Object.keys(value);
    return PATH_KEY.test(key) || (kind === "move" && MOVE_KEY.test(key)) ? stringsIn(value) : [];
  });
  // A command's location may be the folder that it runs in, which it does not thereby read or change.
  const folders = kind === "execute" ? [input.cwd, input.workdir] : [];
  const located = locationsOf(call).filter((path) => !folders.includes(path));
  const paths = stringsIn(located, FILE_KINDS.has(kind) ? named : []);
  const lines = stringsIn(lineOf(input.command), lineOf(input.cmd), input.commands, lineOf(parsed));
  return {
    // A title is no stand-in for a missing line: it may be cut short, or only describe the command.
    commands: kind === "execute" ? lines : [],
    reads: READING_KINDS.has(kind) || kind === "move" ? paths : [],
    writes: READING_KINDS.has(kind) ? diffsOf(call).map(({ path }) => path) : paths,
  };
}
