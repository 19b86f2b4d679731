import path from "node:path";
import type { PolicyOptions } from "../../policy/layer.ts";
import { usage } from "../output/print.ts";
import type { CommonFlags, PolicyFlags } from "./flags.ts";

export interface McpFlags extends CommonFlags, PolicyFlags {
  readonly name?: string;
  readonly url?: string;
  readonly header?: string[];
  readonly cwd?: string;
  readonly trustReadOnly?: boolean;
  readonly timeout?: number;
  readonly record?: boolean;
}

const LAUNCHER =
  /^(npx|npm|pnpm|yarn|bunx?|node|deno|tsx|uvx?|pipx|python[\d.]*|java|docker|podman|env|cmd|run|exec|dlx|tool)(\.exe|\.cmd)?$/;
/** The launchers' common options whose value is the next word. */
const TAKES_VALUE =
  /^(-[epv]|--(env|env-file|volume|mount|name|network|package|from|with|python|import|require))$/;
/** Parts of a path or host name that do not say which server it is. */
const GENERIC = /^(dist|build|src|lib|bin|index|main|cli|www|api|)$/;

const nameIn = (word: string): string =>
  word
    .toLowerCase()
    .replace(/(?<=.)(@|:|==).*$|\.([cm]?[jt]s|py|exe|cmd|jar|sh)$/g, "")
    .split(/[^a-z\d]+/)
    .filter((part) => !["", "mcp", "server"].includes(part))
    .join("-")
    .slice(0, 64);

const firstName = (words: readonly string[]): string | undefined =>
  words.map(nameIn).find((name) => !GENERIC.test(name));

/**
 * The name for a server that was given none, such as `filesystem` for `npx -y @modelcontextprotocol/server-filesystem`.
 * It comes from what the user wrote: a server that named itself could take on another's rules.
 */
export function defaultName(server: URL | readonly string[]): string {
  if (server instanceof URL) {
    const labels = server.hostname.split(".");
    const isAddress = labels.length === 1 || /^[\d.]+$/.test(server.hostname);
    return firstName(isAddress ? [server.host.replace(/[.:]/g, "-")] : labels.slice(0, -1)) ?? "server";
  }
  // The first word that is neither a launcher nor its option is the program. What follows may be a secret.
  const program = server.find((word, at) => {
    const isOption = /^(-|\/c$|\w+=[^=])/.test(word) || TAKES_VALUE.test(server[at - 1] ?? "");
    return !isOption && !LAUNCHER.test(path.win32.basename(word));
  });
  return firstName(program?.split(/[\\/]/).reverse() ?? []) ?? "server";
}

/** The address is not repeated in errors, since it may hold a key. */
export function urlOf(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    usage("--url takes an address that begins with https:// or http://.");
  if (url.username || url.password) usage("--url takes no user or password. Give them with --header.");
  return url;
}

/** A client starts the gate without a shell, so the gate itself fills in variables. */
export function headersOf(given: readonly string[]): Record<string, string> {
  const entries = given.map((header) => {
    const filled = header.replace(
      /\$\{(\w+)\}/g,
      (_, name: string) =>
        process.env[name] ??
        usage(`--header uses ${name}, which is not set. Add it to "env" in the client's settings.`),
    );
    const parts = /^([\w!#$%&'*+.^`|~-]+):([\t -~]*)$/.exec(filled.trim());
    return (
      parts?.slice(1).map((part) => part.trim()) ??
      usage("--header takes 'Name: value', as one line of ASCII.")
    );
  });
  return Object.fromEntries(entries);
}

/** Warnings for rules that were probably meant for this server and cannot match its tools. */
export function misnamedRules(
  { allow = [], ask = [], deny = [], approvals = [] }: PolicyOptions,
  name: string,
): string[] {
  const tools = [...allow, ...ask, ...deny, ...approvals.map(({ when }) => when)].flatMap(
    (rule) => /^mcp__[^(]+/.exec(rule.trim()) ?? [],
  );
  const own = tools.filter((tool) => tool.startsWith(`mcp__${name}__`));
  if (own.length === 0 && tools.some((tool) => !tool.split("__")[1]?.includes("*")))
    return [
      `No rule is about mcp__${name}__. If the rules know this server by another name, give that with --name.`,
    ];
  return own
    .filter((tool) => /[^\w*-]/.test(tool))
    .map((tool) => `${tool} matches no tool. Write ${tool.replace(/[^\w*-]/g, "_")}.`);
}
