// What Gemini CLI will really touch, from what it tells a hook.
import path from "node:path";
import { mcpToolName } from "../../../policy/mcp-names.ts";
import { splitGlob } from "../../../policy/path-pattern.ts";
import { toolCalled, toolNamed } from "../../../policy/tool-table.ts";
import { defined } from "../../../util/json.ts";
import { serverFolders } from "../../mcp/touches.ts";
import { stringsIn } from "../../touches.ts";
import { fieldsOf, textOf } from "../fields.ts";
import type { Fields } from "../programs/types.ts";
import { readingsOf, searchedFor } from "./gemini-paths.ts";
import { unwrapped } from "./gemini-shell.ts";
import { inRuleNames, type JudgedCall, mcpCall, somethingLike } from "./judged-call.ts";

/** The sub-agents that are known to run here, where each of their calls comes to the hook. Others may be remote. */
const LOCAL_AGENT = /^(generalist|codebase_investigator|cli_help)$/;
const TOUCHES = { read: "reads", write: "writes", list: "lists" } as const;
const WINDOWS_QUOTES =
  "Gemini CLI will unquote this line as Windows does and then run it, so rules cannot read it.";

function withFiles(call: JudgedCall, cwd: string): JudgedCall {
  const { key, access } = toolNamed(call.tool)?.path ?? {};
  const given = key && textOf(call.input[key]);
  if (!key || !access || !given) return call;
  const searched = call.tool === "Edit" && call.input.old_string !== "" ? searchedFor(given, cwd) : undefined;
  const files = stringsIn(readingsOf(given, cwd), searched);
  if (!searched && files.length === 1 && !/\.\.|\0/.test(given)) return call;
  // The search also covers folders of the workspace that a hook is not told of.
  const input = searched ? { ...call.input, [key]: somethingLike(given) } : call.input;
  return { ...call, input, touches: { [TOUCHES[access]]: files } };
}

function withShell(call: JudgedCall, cwd: string): JudgedCall {
  const { lines, unsure } = unwrapped(textOf(call.input.command) ?? "");
  const folder = textOf(call.input.cwd);
  return {
    ...call,
    input: folder && /^~|\.\./.test(folder) ? { ...call.input, cwd: path.resolve(cwd, folder) } : call.input,
    touches: lines.length > 0 ? { commands: lines } : undefined,
    unseen: unsure ? WINDOWS_QUOTES : undefined,
  };
}

/** It fetches every address in its prompt, and a file's page on GitHub from the host of its raw text. */
function withAddresses(call: JudgedCall): JudgedCall {
  const words = textOf(call.input.prompt)?.split(/\s+/);
  const urls = stringsIn(
    call.input.url,
    words?.filter((word) => word.includes("://")),
  );
  const raw = urls.flatMap((text) => {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    const isFile = url?.hostname === "github.com" && url.pathname.includes("/blob/");
    return isFile ? `https://raw.githubusercontent.com${url.pathname.replace("/blob/", "/")}` : [];
  });
  return {
    ...call,
    // With several there is no one host, and no domain rule allows it.
    input: defined({ ...call.input, url: urls.length === 1 ? urls[0] : undefined }),
    parts: [...urls, ...raw].map((url) => ({ tool: call.tool, input: { ...call.input, url } })),
  };
}

/** Gemini CLI's `mcp_SERVER_TOOL` does not show where the server's name ends, so each place may be the one. */
function withMcpNames(call: JudgedCall, cwd: string): JudgedCall {
  const words = call.tool.split("_").slice(1);
  const names = words
    .slice(1)
    .map((_, at) => mcpToolName(words.slice(0, at + 1).join("_"), words.slice(at + 1).join("_")));
  return { ...call, parts: names.map((name) => mcpCall(name, call.input, [cwd])) };
}

function withWhatItTouches(name: string, call: JudgedCall, cwd: string): JudgedCall {
  if (name === "read_many_files")
    return {
      ...call,
      touches: { reads: stringsIn(call.input.include).map((glob) => splitGlob(glob).base || ".") },
    };
  if (name.startsWith("mcp_")) return withMcpNames(call, cwd);
  if (call.tool === "Bash") return withShell(call, cwd);
  if (call.tool === "WebFetch") return withAddresses(call);
  if (call.tool === "Agent") return { ...call, harmless: LOCAL_AGENT.test(String(call.input.subagent_type)) };
  return withFiles(call, cwd);
}

export function geminiCall(event: Fields, project: string): JudgedCall {
  const { server_name: server, tool_name: remote, cwd, args } = fieldsOf(event.mcp_context);
  const name = String(event.tool_name);
  if (server !== undefined) {
    const folders = serverFolders(path.resolve(project, textOf(cwd) ?? ""), stringsIn(args));
    const tool = mcpToolName(String(server), String(remote));
    const call = mcpCall(tool, fieldsOf(event.tool_input), folders);
    return { ...call, also: [{ ...call, tool: name }], unprompted: true };
  }
  const call = withWhatItTouches(name, inRuleNames("gemini", event, [project]), project);
  // No hook can answer Gemini CLI's prompt, so whatever it would prompt for is asked before.
  return { ...call, unprompted: call.tool === "WebFetch" || !toolCalled("gemini", name)?.only };
}
