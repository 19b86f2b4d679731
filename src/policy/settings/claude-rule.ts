import { messageOf } from "../../util/errors.ts";
import { parseCommandPattern } from "../command-pattern.ts";
import { escapeOnly, hasWildcard, withSlashes } from "../path-pattern.ts";
import { commandOf, LINE_KEY, withPlainSpaces } from "../rule.ts";
import { toolNamed } from "../tool-table.ts";
import { matchesPieces } from "../wildcard.ts";
import { programOf } from "../words.ts";
import { EDITING_TOOLS, knownTool, namesOf, READING_TOOLS } from "./claude-tools.ts";

/** Where a rule stands. */
export interface RulePlace {
  /** Whether it is a deny or ask rule. */
  readonly restricts: boolean;
  /** The patterns for the folders at which a path with one leading `/` starts. */
  readonly anchors: readonly string[];
}

/** One of Claude Code's rules in our spelling. */
export interface Translation {
  readonly rules: readonly string[];
  /** Why `rules` do not cover all that the rule says. */
  readonly problem?: string | undefined;
}

const cannot = (problem: string, ...rules: string[]): Translation => ({ rules, problem });

const PARAMETER = /^([A-Za-z_][\w-]*)\s*:\s*(?![\\/]{2})(.+)$/s;
const BASH_PARAMETER = /^(description|run_in_background|dangerouslyDisableSandbox|allowed_domains)$/;
const AGENT_PARAMETER =
  /^(description|prompt|subagent_type|model|effort|run_in_background|name|team_name|mode|isolation)$/;
const ALLOW_BY_PARAMETER = "only deny and ask rules can name a parameter";
const EXEC_WRAPPER = /^(watch|setsid|ionice|flock)$/;
const FIND_ACTIONS = "!-exec !-execdir !-ok !-okdir !-delete !-fprint !-fprint0 !-fprintf !-fls";

/** `Tool(param:value)`, which never matches a call that leaves the parameter out. */
function byParameter(tool: string, inner: string): string[] {
  const [, key, value] = PARAMETER.exec(inner) ?? [];
  return key ? namesOf(tool).map((name) => `${name}(${key}?:${value})`) : [];
}

/** Keeps our own syntax out of a command: `!-x` would be an exception, and `word:` a key. */
function commandRule(tool: string, pattern: string): string {
  const plain = pattern.replace(/(?<=\s)!(?=-)/g, "\\!");
  const keyed = /^[\w-]+\??:/.test(plain) && !/^(?!command:)[\w-]+:\*$/.test(plain);
  return `${tool}(${keyed ? "command:" : ""}${plain})`;
}

function allowedCommand(tool: string, pattern: string): Translation {
  const [, key = ""] = PARAMETER.exec(pattern) ?? [];
  if (BASH_PARAMETER.test(key) || (key === "command" && pattern !== "command:*"))
    return cannot(ALLOW_BY_PARAMETER);
  const parsed = parseCommandPattern(pattern);
  if (!parsed && pattern.includes("*"))
    return cannot("with a *, a rule must be one command without redirects or variables");
  const open = parsed !== undefined && parsed.fixed.length < parsed.tokens.length;
  const program = programOf(parsed?.tokens[0]?.join("*") ?? "*");
  if (open && EXEC_WRAPPER.test(program))
    return cannot(`Claude Code allows ${program} only by an exact rule`);
  const finds = open && matchesPieces(program.split("*"), "find");
  const rules = (tool === "Bash" ? ["Bash", "Monitor"] : [tool]).map((name) => commandRule(name, pattern));
  return {
    rules: finds ? rules.map((rule) => `${rule.slice(0, -1).replace(/:\*$/, " *")} ${FIND_ACTIONS})`) : rules,
  };
}

function restrictedCommand(tool: string, pattern: string): Translation {
  const [, key = "", value = "*"] = PARAMETER.exec(pattern) ?? [];
  if (key === "command" && value !== "*") return restrictedCommand(tool, value);
  const rules =
    BASH_PARAMETER.test(key) || (key === "timeout" && value !== "*") ? byParameter(tool, pattern) : [];
  const asText = `${tool}(${LINE_KEY}:${pattern.replace(/:\*$/, "*")})`;
  try {
    if (!parseCommandPattern(pattern)) return { rules: [...rules, asText] };
  } catch (error) {
    return cannot(`it does not parse as Bash (${messageOf(error)})`, asText);
  }
  // The words of `rm -rf $HOME` are only known when it runs, but its text is known now.
  return { rules: [...rules, commandRule(tool, pattern), ...(/[$`{]/.test(pattern) ? [asText] : [])] };
}

function command(tool: string, inner: string, { restricts }: RulePlace): Translation {
  const pattern = commandOf(inner);
  const translate = restricts ? restrictedCommand : allowedCommand;
  try {
    return translate(tool, pattern);
  } catch (error) {
    return cannot(`it does not parse as Bash (${messageOf(error)})`);
  }
}

function powerShell(inner: string, { restricts }: RulePlace): Translation {
  const pattern = commandOf(inner).replace(/:\*$/, " *");
  if (!restricts && !pattern.includes("*")) return { rules: [`PowerShell(command:${pattern})`] };
  const plain = [pattern, pattern.replace(/ \*$/, "")].map((text) => `PowerShell(command:${text})`);
  return cannot("PowerShell is not parsed", ...(restricts ? plain : []));
}

/** A path that its writer probably meant from the root, though one slash starts at the settings. */
export const LOOKS_ABSOLUTE = /^\/(Users|home|root|etc|tmp|var|usr|opt|mnt|private|proc|sys|dev)(\/|$)/;

/** A gitignore pattern as our globs. */
export function pathPatterns(written: string, { restricts, anchors }: RulePlace): string[] {
  // Claude Code expands no variable, but there is no doubt what the writer of such a deny rule meant.
  const slashed = withSlashes(restricts ? written.replace(/^\$(HOME|\{HOME\})(?=\/)/, "~") : written, {});
  // Braces and round brackets are plain characters in a gitignore pattern.
  const pattern = restricts ? slashed : escapeOnly(slashed, "{}()|");
  const bare = pattern.replace(/\/$/, "");
  let starts = [pattern];
  if (pattern.startsWith("//")) starts = [pattern.slice(1)];
  else if (pattern.startsWith("/")) {
    starts = anchors.map((anchor) => anchor + pattern);
    if (restricts && LOOKS_ABSOLUTE.test(pattern)) starts.push(pattern);
  } else if (restricts) {
    const [, folder] = /^(?:\.\/)?([^/]+)\/\*\*$/.exec(pattern) ?? [];
    if (folder && !/^(~|\.\.?|\*\*|[a-z]:)$/i.test(folder)) starts.push(`**/${folder}/**`);
  } else if (!/^(~|\.\.?|\*\*)$/.test(bare) && !pattern.includes("/")) starts = [`**/${pattern}`];
  if (restricts) return starts;
  // A pattern that names a folder covers what is in it.
  if (pattern.endsWith("/")) return starts.map((start) => `${start}**`);
  return hasWildcard(bare.slice(bare.lastIndexOf("/") + 1)) ? starts : starts.map((start) => `${start}/**`);
}

function path(tool: string, inner: string, place: RulePlace): Translation {
  const key = toolNamed(tool)?.path?.key;
  const [, named, value = ""] = (!/^[a-z]:[\\/]/i.test(inner) && PARAMETER.exec(inner)) || [];
  if (named && !place.restricts) return cannot(ALLOW_BY_PARAMETER);
  if (named) return named === key ? path(tool, value, place) : { rules: byParameter(tool, inner) };
  const [family, tools] = EDITING_TOOLS.includes(tool) ? ["Edit", EDITING_TOOLS] : ["Read", READING_TOOLS];
  if (!place.restricts && tool !== family && inner !== "*") {
    return cannot(`Claude Code ignores a path on ${tool}. Write ${family}(${inner})`);
  }
  const patterns = [...new Set([inner, withPlainSpaces(inner)])].flatMap((each) => pathPatterns(each, place));
  // Our deny and ask rules for Read and Edit cover the other file tools by themselves.
  const covered = place.restricts ? [family === "Edit" ? family : tool] : tool === family ? tools : [tool];
  return { rules: covered.flatMap((name) => patterns.map((pattern) => `${name}(${pattern})`)) };
}

function webFetch(inner: string, { restricts }: RulePlace): Translation {
  const [, key, value = ""] = PARAMETER.exec(inner) ?? [];
  if (key === "domain" && value === "*") return { rules: ["WebFetch"] };
  if (key === "domain" && /^(\[[\da-f:]+\]|[^\s/:@]+)$/i.test(value))
    return { rules: [`WebFetch(domain:${value})`] };
  if (restricts && key === "prompt") return { rules: byParameter("WebFetch", inner) };
  return cannot("it must name a host alone, as in WebFetch(domain:example.com)");
}

function agent(inner: string, { restricts }: RulePlace): Translation {
  const [, key = ""] = PARAMETER.exec(inner) ?? [];
  if (AGENT_PARAMETER.test(key))
    return restricts ? { rules: byParameter("Agent", inner) } : cannot(ALLOW_BY_PARAMETER);
  return { rules: namesOf("Agent").map((name) => `${name}(subagent_type:${inner.replace(/:\*$/, "*")})`) };
}

/** A skill or a slash command: its name alone, or with ` *` or `:*` for any arguments. */
function invocation(tool: string, inner: string, { restricts }: RulePlace): Translation {
  if (restricts && /^(skill|args)\s*:/.test(inner)) return { rules: byParameter(tool, inner) };
  const written = withPlainSpaces(tool === "Skill" ? inner.replace(/^\//, "") : inner);
  const name = written.replace(/[ :]\*$/, "");
  const texts = new Set(restricts || name !== written ? [name, `${name} *`, written] : [name]);
  return {
    rules: [...texts].map((text) => `${tool}(${tool === "Skill" ? "invocation" : "command"}:${text})`),
  };
}

/** Our rules for every call that a bare tool name covers in Claude Code. */
export function wholeTool(tool: string): readonly string[] {
  if (tool === "Edit") return EDITING_TOOLS;
  if (tool === "Read") return READING_TOOLS;
  return /^mcp__[^*]+$/.test(tool) && tool.split("__").length === 2 ? [`${tool}__*`] : namesOf(tool);
}

/** The tool that a rule is about, even if the rest of it is wrong. */
export function toolOf(rule: string): string | undefined {
  const [, name, rest] = /^([\w*.-]+)(.*)$/s.exec(withPlainSpaces(rule).trim()) ?? [];
  return (
    name &&
    (knownTool(name) ?? (rest === "" || rest?.startsWith("(") || name.startsWith("mcp__") ? name : undefined))
  );
}

export function translateRule(written: string, place: RulePlace): Translation {
  const [, spelled, given] = /^([^\s(),]+)(?:\((.*)\))?$/s.exec(written.trim()) ?? [];
  const name = spelled && withPlainSpaces(spelled);
  if (!name || !/^[\w*.-]+$/.test(name)) return cannot("it is not Tool or Tool(specifier)");
  const tool = knownTool(name) ?? name;
  const inner = given?.trim();
  if (!place.restricts) {
    if (tool !== name) return cannot(`tool names are case-sensitive. Write ${tool}`);
    if (tool.includes("*") && !/^mcp__(?:(?!__)[^*])+__/.test(tool))
      return cannot("an allow rule can have a * in a tool's name only after mcp__SERVER__");
    if (tool.startsWith("mcp__") && inner !== undefined)
      return cannot("a rule for an MCP tool has no brackets");
  }
  if (inner === "") return cannot("its brackets are empty");
  if (
    inner === undefined ||
    (inner === "*" && (place.restricts ? !/^(Read|Edit)$/.test(tool) : !toolNamed(tool)?.path))
  ) {
    return { rules: tool === "Bash" && !place.restricts ? ["Bash", "Monitor(command:*)"] : wholeTool(tool) };
  }
  if (/^[^(]*\)\s*,\s*\w+\(/.test(inner)) return cannot("it holds several rules");
  if (tool === "Bash" || tool === "Monitor") return command(tool, inner, place);
  if (tool === "PowerShell") return powerShell(inner, place);
  if (toolNamed(tool)?.path) return path(tool, inner, place);
  if (tool === "WebFetch") return webFetch(inner, place);
  if (tool === "Agent" || tool === "Task") return agent(inner, place);
  if (tool === "Skill" || tool === "SlashCommand") return invocation(tool, inner, place);
  if (!PARAMETER.test(inner)) return cannot(`${tool} takes no such specifier`);
  return place.restricts
    ? { rules: wholeTool(tool).flatMap((each) => byParameter(each, inner)) }
    : cannot(ALLOW_BY_PARAMETER);
}
