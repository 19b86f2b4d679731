// A program's tool call as rules know it, so that one policy serves all three programs.
import path from "node:path";
import { isMcpTool } from "../../../policy/mcp-names.ts";
import type { Touches } from "../../../policy/tool-call.ts";
import { type Namer, toolCalled } from "../../../policy/tool-table.ts";
import { own } from "../../../util/json.ts";
import { guessTouches } from "../../mcp/touches.ts";
import { fieldsOf } from "../fields.ts";
import type { Fields } from "../programs/types.ts";

export interface NamedCall {
  readonly tool: string;
  readonly input: Fields;
  readonly touches?: Touches | undefined;
}

export interface JudgedCall extends NamedCall {
  /** The same call under other names. A rule for any of them decides it. */
  readonly also?: readonly NamedCall[];
  /** Things that the call does among others. Only deny and ask rules apply to them. */
  readonly parts?: readonly NamedCall[];
  /** It changes nothing outside the conversation, so only a deny or ask rule stops it. */
  readonly harmless?: boolean;
  /** The program may run it without a prompt though it is risky, so the policy's mode has to ask. */
  readonly unprompted?: boolean;
  /** What rules cannot see of the call. If set, only a person allows it, and is told this. */
  readonly unseen?: string | undefined;
}

/** Where the event says that the call runs, if that is not in the project's folder. */
export function movedTo(event: Fields, project: string): string | undefined {
  const cwd = path.resolve(String(event.cwd));
  return cwd === project ? undefined : cwd;
}

/** The event's call with the names that rules have for its tool and arguments. `folders` is where an MCP server's paths may start. */
export function inRuleNames(namer: Namer, event: Fields, folders: readonly string[]): JudgedCall {
  const given = { tool: String(event.tool_name), input: fieldsOf(event.tool_input) };
  if (isMcpTool(given.tool)) return mcpCall(given.tool, given.input, folders);
  const { name, renamed, only } = toolCalled(namer, given.tool) ?? {};
  const harmless = only === "bookkeeping";
  if (!name) return { ...given, harmless };
  const keys = renamed?.[namer] ?? {};
  // An argument that already has a rule's name means nothing to the program, and must not speak for the call.
  const kept = Object.entries(given.input).filter(([key]) => !Object.values(keys).includes(key));
  const input = Object.fromEntries(kept.map(([key, value]) => [own(keys, key) ?? key, value]));
  return { tool: name, input, also: [given], harmless };
}

/** A call of an MCP tool, with the files and shell lines that the MCP gate would find in it. */
export function mcpCall(tool: string, input: Fields, folders: readonly string[]): NamedCall {
  return { tool, input, touches: guessTouches(tool.replace(/^mcp__.*?__/, ""), input, folders) };
}

/** In place of a path that the program will change in a way that cannot be foreseen. No rule can check it, or allow it. */
export const somethingLike = (given: string): Fields => ({ like: given });
