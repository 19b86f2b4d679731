import path from "node:path";
import { messageOf, SealboxError } from "../../util/errors.ts";
import { defined, isRecord } from "../../util/json.ts";
import { clip, visibleLine } from "../../util/text.ts";
import { BUILT_IN_SHAPES, type PolicyOptions, type RuleList } from "../compile.ts";
import { escapeGlob } from "../path-pattern.ts";
import { parseRule, type RuleSource } from "../rule.ts";
import { type RulePlace, type Translation, toolOf, translateRule, wholeTool } from "./claude-rule.ts";
import { CLAUDE_SHAPES, EDITING_TOOLS, READING_TOOLS } from "./claude-tools.ts";
import { type PolicyFile, SCOPES } from "./policy-file.ts";

/** Something in a file that does not hold as it is written. */
export interface SettingsWarning {
  readonly file: string;
  readonly list?: RuleList;
  readonly rule?: string;
  readonly message: string;
}

const LISTS = ["deny", "ask", "allow"] as const;
const MODES = ["default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"];
const APPLIED = [
  ...LISTS,
  "defaultMode",
  "additionalDirectories",
  "disableBypassPermissionsMode",
  "disableAutoMode",
  "denyInsteadOfPrompting",
];
/** Settings that refuse files outside the working folders, which rules cannot say, and the tools that they are about. */
const BLOCKS: Readonly<Record<string, readonly string[]>> = {
  blockReadsOutsideWorkingDirectories: [...READING_TOOLS, "Bash"],
  blockFileToolReadsOutsideWorkingDirectories: READING_TOOLS,
  blockWritesOutsideWorkingDirectories: EDITING_TOOLS,
};

/** No allow rule of Claude Code's covers a write to these. */
const PROTECTED_PATHS = [
  "{.git,.vscode,.idea,.husky,.cargo,.devcontainer,.yarn,.mvn,.claude}",
  `{${`.gitconfig .gitmodules .bashrc .bash_profile .bash_login .bash_aliases .bash_logout .zshrc .zprofile .zshenv .zlogin
    .zlogout .profile .envrc .npmrc .yarnrc .yarnrc.yml .pnp.cjs .pnp.loader.mjs .pnpmfile.cjs bunfig.toml .bunfig.toml
    .bazelrc .bazelversion .bazeliskrc .pre-commit-config.yaml lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml
    gradle-wrapper.properties maven-wrapper.properties .devcontainer.json .ripgreprc pyrightconfig.json .mcp.json
    .claude.json`.replace(/\s+/g, ",")}}`,
  "/**/.config/git",
].map((pattern) => `Edit(${pattern})`);
/** Nor does one cover the removal of the root, the home folder or the working folder. */
const CRITICAL_REMOVALS = ["/", "~", "~/", ".", "./", "..", "../"].map((folder) => `Bash(rm * ${folder} *)`);

const SHAPES = new Map([...BUILT_IN_SHAPES, ...Object.entries(CLAUDE_SHAPES)]);
const show = (value: unknown): string =>
  visibleLine(clip(typeof value === "string" ? value : JSON.stringify(value), 200));
const asPattern = (folder: string): string => escapeGlob(folder.replaceAll(path.sep, "/").replace(/\/$/, ""));

function anchorsOf({ scope, folder }: PolicyFile, restricts: boolean): string[] {
  const project = asPattern(path.basename(folder) === ".claude" ? path.dirname(folder) : folder);
  if (scope === "local") return restricts ? [".", project] : ["."];
  if (scope === "managed" && restricts) return [".", project];
  return [scope === "project" ? project : asPattern(folder)];
}

function permissionsOf({ file, json }: PolicyFile): Record<string, unknown> {
  const permissions = json.permissions ?? {};
  if (!isRecord(permissions))
    throw new SealboxError("invalid", `In ${file}, permissions must be an object with allow, ask and deny.`);
  for (const key of [...LISTS, "additionalDirectories"]) {
    if (!Array.isArray(permissions[key] ?? [])) {
      throw new SealboxError(
        "invalid",
        `In ${file}, permissions.${key} must be a list. Put its entries in [ ].`,
      );
    }
  }
  return permissions;
}

/** The translation, without what our own parser refuses. */
function checked(written: string, place: RulePlace): Translation {
  let { rules, problem } = translateRule(written, place);
  rules = rules.filter((rule) => {
    try {
      return parseRule(rule, SHAPES, { cwd: "/", realpath: false });
    } catch (error) {
      problem ??= messageOf(error).replace(/^.* is wrong: |\.$/gs, "");
      return false;
    }
  });
  return { rules, problem };
}

/** The rules and warnings of some settings files, as they are gathered. */
class Settings {
  readonly sources: RuleSource[] = [];
  readonly warnings: SettingsWarning[] = [];

  add(list: RuleList, rules: readonly string[], written: string, { file }: Pick<PolicyFile, "file">): void {
    for (const rule of rules) this.sources.push({ list, rule, written, file, claude: true });
  }

  warn({ file }: PolicyFile, message: string, about?: { list: RuleList; rule: string }): void {
    this.warnings.push({ file, ...about, message });
  }

  addRule(list: RuleList, entry: unknown, from: PolicyFile, planning: boolean): void {
    const written = typeof entry === "string" ? entry.trim() : "";
    const warn = (outcome: string): void =>
      this.warn(from, `The ${list} rule "${show(entry)}" ${outcome}.`, { list, rule: show(entry) });
    const tool = toolOf(written);
    const restricts = list !== "allow";
    const [, excepted] = /^(?:Read|Edit)\(!(.+)\)$/s.exec(written) ?? [];
    if (tool === undefined) warn("is skipped: it names no tool");
    else if (tool === "Cd") warn("is skipped: /cd is no tool call");
    else if (excepted && restricts) warn("is skipped: a rule cannot make an exception to another");
    else if (excepted) {
      this.add(
        "ask",
        checked(`${tool}(${excepted})`, { restricts: true, anchors: anchorsOf(from, true) }).rules,
        written,
        from,
      );
    } else if (planning && !restricts && EDITING_TOOLS.includes(tool))
      warn('is skipped: the defaultMode is "plan"');
    else {
      const { rules, problem } = checked(written, { restricts, anchors: anchorsOf(from, restricts) });
      this.add(list, rules, written, from);
      if (problem && restricts) this.add("ask", wholeTool(tool), written, from);
      if (problem)
        warn(
          restricts
            ? `cannot be applied, so every call of ${show(tool)} asks: ${problem}`
            : `is skipped: ${problem}`,
        );
    }
  }

  /** The `defaultMode` that holds, and the file that sets it. */
  modeOf(files: readonly PolicyFile[]): { mode: string; from: PolicyFile } | undefined {
    const noBypass = files.some((file) => permissionsOf(file).disableBypassPermissionsMode === "disable");
    let found: { mode: string; from: PolicyFile } | undefined;
    for (const from of files) {
      const mode = permissionsOf(from).defaultMode;
      if (mode == null) continue;
      const bypass = mode === "bypassPermissions";
      const problem =
        (!MODES.includes(mode as string) && `it is none of ${MODES.join(", ")}`) ||
        (mode === "auto" && "it needs Claude Code's classifier") ||
        (bypass && noBypass && "disableBypassPermissionsMode is set") ||
        (bypass &&
          (from.scope === "project" || from.scope === "local") &&
          "a project's own files cannot set it");
      if (problem)
        this.warn(
          from,
          `The defaultMode "${show(mode)}" is not applied, so what no rule decides asks: ${problem}.`,
        );
      found = { mode: problem ? "default" : (mode as string), from };
    }
    return found;
  }

  /** A working folder may be read, and with `acceptEdits` edited. */
  addFolder(folder: string, written: string, from: PolicyFile, edits: boolean): void {
    const pattern = `${/^([/~.]|[a-z]:)/i.test(folder) ? "" : "./"}${asPattern(folder.replace(/^\/\//, "/"))}/**`;
    const tools = [...READING_TOOLS, ...(edits ? EDITING_TOOLS : [])];
    this.add(
      "allow",
      tools.map((tool) => `${tool}(${pattern})`),
      written,
      from,
    );
  }

  addOtherKeys(from: PolicyFile, edits: boolean): void {
    const permissions = permissionsOf(from);
    for (const folder of (permissions.additionalDirectories ?? []) as unknown[]) {
      if (typeof folder === "string" && folder.trim() !== "" && folder.length < 2000) {
        this.addFolder(folder, `additionalDirectories: ${folder}`, from, edits);
      } else
        this.warn(
          from,
          `The entry ${show(JSON.stringify(folder))} of additionalDirectories is skipped: it is no path.`,
        );
    }
    for (const [key, tools] of Object.entries(BLOCKS)) {
      if (!permissions[key]) continue;
      this.add("ask", tools, key, from);
      this.warn(from, `${key} cannot be applied, so every call of ${tools.join(", ")} asks.`);
    }
    const others = [
      ...Object.keys(from.json).filter((key) => key !== "permissions" && key !== "$schema"),
      ...Object.keys(permissions).flatMap((key) =>
        APPLIED.includes(key) || Object.hasOwn(BLOCKS, key) ? [] : `permissions.${key}`,
      ),
    ];
    if (others.length > 0) this.warn(from, `These keys are not applied: ${others.map(show).join(", ")}.`);
  }

  /** Adds what Claude Code asks about in spite of an allow rule, if anything is allowed that could do it. */
  addSafeguards(bypassing: PolicyFile | undefined): void {
    const allowing = (tools: readonly string[]): RuleSource | undefined =>
      this.sources.find(({ list, rule }) => list === "allow" && tools.includes(toolOf(rule) ?? ""));
    const [writer, shell] = [allowing([...EDITING_TOOLS, "Bash"]), bypassing ?? allowing(["Bash"])];
    if (writer && !bypassing) this.add("ask", PROTECTED_PATHS, SAFEGUARDS.paths, writer);
    if (shell) this.add("ask", CRITICAL_REMOVALS, SAFEGUARDS.removals, shell);
  }
}

/** What decisions call the rules that Claude Code has built in. */
export const SAFEGUARDS = {
  paths: "Edit(<Claude Code's protected paths>)",
  removals: "Bash(rm <Claude Code's critical paths>)",
};

/** Claude Code's settings files as one policy. Throws `invalid` only if `permissions` or one of its lists has the wrong type. */
export function fromClaudeSettings(given: readonly PolicyFile[]): {
  policy: PolicyOptions;
  warnings: SettingsWarning[];
} {
  const rank = ({ scope }: PolicyFile): number => SCOPES.indexOf(scope ?? "given");
  const files = given.toSorted((a, b) => rank(a) - rank(b));
  const settings = new Settings();
  const { mode, from: modeFile } = settings.modeOf(files) ?? {};
  const managedOnly = files.some(
    ({ scope, json }) => scope === "managed" && json.allowManagedPermissionRulesOnly === true,
  );
  for (const file of files) {
    for (const list of LISTS) {
      const entries = (permissionsOf(file)[list] ?? []) as unknown[];
      if (list === "allow" && managedOnly && file.scope !== "managed") {
        settings.warn(
          file,
          "Its allow rules are skipped: the managed settings set allowManagedPermissionRulesOnly.",
        );
      } else for (const entry of entries) settings.addRule(list, entry, file, mode === "plan");
    }
    settings.addOtherKeys(file, mode === "acceptEdits");
  }
  if (modeFile) settings.addFolder(".", `defaultMode: ${mode}`, modeFile, mode === "acceptEdits");
  settings.addSafeguards(mode === "bypassPermissions" ? modeFile : undefined);

  const neverAsks =
    mode === "dontAsk" || files.some((file) => permissionsOf(file).denyInsteadOfPrompting === true);
  const sources = settings.sources.map(
    (source): RuleSource => (neverAsks && source.list === "ask" ? { ...source, list: "deny" } : source),
  );
  const rulesOf = (list: RuleList): string[] => [
    ...new Set(sources.flatMap((source) => (source.list === list ? source.rule : []))),
  ];
  const policy = defined<PolicyOptions>({
    mode:
      mode === "bypassPermissions" ? "allow" : neverAsks ? "deny" : mode === undefined ? undefined : "ask",
    allow: rulesOf("allow"),
    ask: rulesOf("ask"),
    deny: rulesOf("deny"),
    tools: CLAUDE_SHAPES,
    sources,
  });
  return { policy, warnings: settings.warnings };
}
