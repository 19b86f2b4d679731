// Model providers take few characters in a tool's name, and each client respells an MCP tool's in its own way.

/** As Claude Code spells it, which is what people copy into their rules. A rule's `*` stays. */
export const claudeSpelling = (name: string): string => name.replace(/[^\w*-]/g, "_");

/** Codex has no `-` either. */
export const codexSpelling = (name: string): string => name.replace(/[^\w*]/g, "_");

export const isMcpTool = (name: string): boolean => name.startsWith("mcp__");

/** The name that rules know a server's tool by. */
export const mcpToolName = (server: string, tool: string): string =>
  claudeSpelling(`mcp__${server}__${tool}`).replaceAll("*", "_");

/** Codex adds this to a server's or tool's name that its spelling has made the same as another, or that it cut. */
const HASH = /_[\da-f]{12}(?=__|$)/g;
const CODEX_LONGEST = 128;
const HASH_LENGTH = 13;

/**
 * A tool's name, or a rule's pattern for one, and what any client's spelling of it comes down to. A deny or
 * ask rule applies to a call if the two have one of these in common.
 */
export function spellingsOf(name: string): string[] {
  if (!isMcpTool(name) && !name.startsWith("*")) return [name];
  const plain = codexSpelling(name);
  const cut = plain.length > CODEX_LONGEST ? plain.slice(0, CODEX_LONGEST - HASH_LENGTH) : plain;
  return [...new Set([name, plain, cut])];
}

/** The spellings of a call's tool, also without the hashes that Codex may have added. */
export const spellingsOfCall = (name: string): string[] =>
  isMcpTool(name) ? [...new Set([...spellingsOf(name), codexSpelling(name).replace(HASH, "")])] : [name];
