import type { Coverage, RememberedRule } from "../mailbox/request-schema.ts";
import { canonicalJson } from "../util/json.ts";
import { clip } from "../util/text.ts";
import { coverageOf, wholeInputOf, widenTo } from "./coverage.ts";
import { fold, type PathContext, pathsOf } from "./file-system.ts";
import type { PolicyLayer } from "./layer.ts";
import { findAllowingRules } from "./match.ts";
import { resolveIn } from "./paths.ts";
import { parseRule, type Rule } from "./rule.ts";
import type { ToolCall } from "./tool-call.ts";

/** How many leading words of a command a pattern is filed under. */
const ANCHOR_WORDS = 4;

/** In place of a folder, for the calls that name no path. */
const ANYWHERE = "";

const keyOf = (...parts: string[]): string => JSON.stringify(parts);

const argumentsOf = (coverage: Coverage | undefined): string => canonicalJson(coverage?.arguments ?? {});

/** The key of a rule that names one exact call. */
const exactKey = (coverage: Coverage, folder: string): string =>
  keyOf(
    folder,
    coverage.tool,
    "=",
    coverage.literal ?? "",
    argumentsOf(coverage),
    canonicalJson(coverage.touches),
  );

/** The key that a rule is filed under: its tool, and the leading words or the folder of every call that it covers. */
function anchorOf({ tool, test, pathContext }: Rule, folder: string): string {
  if (tool.length > 1) return keyOf(folder);
  const anchor =
    test.type === "command"
      ? test.pattern.fixed.slice(0, ANCHOR_WORDS).join(" ")
      : test.type === "path" && fold(resolveIn(pathContext, test.pattern.base) ?? "", pathContext);
  return keyOf(folder, tool[0] as string, anchor || "");
}

function anchorsOf(call: ToolCall, { shapes, pathContext }: PolicyLayer, place: string): Set<string> {
  const { command, path: file } = shapes.get(call.tool) ?? {};
  const anchors = [""];
  for (const { words } of (command && call.line(command)?.all) || []) {
    const leading = words.slice(0, ANCHOR_WORDS).map((word) => word.value);
    anchors.push(...leading.map((_, i) => leading.slice(0, i + 1).join(" ")));
  }
  const { dirname } = pathsOf(pathContext);
  let folder = file && fold(call.target(file, pathContext)?.real ?? "", pathContext);
  for (; folder && anchors.at(-1) !== folder; folder = dirname(folder)) anchors.push(folder);
  return new Set([keyOf(place), ...anchors.map((anchor) => keyOf(place, call.tool, anchor))]);
}

/** The remembered rules, filed so that a decision looks only at those that could cover the call. */
export class RememberedRules {
  readonly #rules = new Map<string, { readonly saved: RememberedRule; readonly keys: string[] }>();
  readonly #filed = new Map<string, Map<string, Rule | undefined>>();

  list(): RememberedRule[] {
    return Array.from(this.#rules.values(), ({ saved }) => saved);
  }

  get(id: string): RememberedRule | undefined {
    return this.#rules.get(id)?.saved;
  }

  add(saved: RememberedRule, context: PathContext): void {
    const shapes = new Map([[saved.tool, saved.shape ?? {}]]);
    const pathContext = { ...context, cwd: saved.cwd };
    const rule = saved.rule === undefined ? undefined : parseRule(saved.rule, shapes, pathContext);
    // A call that names a path is looked up under its folder, and any other under ANYWHERE.
    const keys = [saved.cwd, ANYWHERE].map((folder) =>
      rule ? anchorOf(rule, folder) : exactKey(saved, folder),
    );
    this.#rules.set(saved.id, { saved, keys });
    for (const key of keys) this.#filed.set(key, (this.#filed.get(key) ?? new Map()).set(saved.id, rule));
  }

  remove(id: string): void {
    for (const key of this.#rules.get(id)?.keys ?? []) {
      const filed = this.#filed.get(key);
      if (filed?.delete(id) && filed.size === 0) this.#filed.delete(key);
    }
    this.#rules.delete(id);
  }

  /** Names the rule that covers a call made under `layer`, if one does. */
  recall(call: ToolCall, layer: PolicyLayer): string | undefined {
    if (this.#rules.size === 0) return undefined;
    const { pathContext } = layer;
    const shape = layer.shapes.get(call.tool);
    const coverage = coverageOf(call, shape, pathContext);
    const folder = coverage.any_folder ? ANYWHERE : coverage.cwd;
    // A call may have been remembered by its whole input before `tools` declared its path, so that is looked up too.
    // Not for a shell tool: a remembered line that is JSON would be taken for a whole input.
    const whole =
      coverage.literal === undefined || shape?.command === undefined
        ? wholeInputOf(call, coverage)
        : undefined;
    const exact = [coverage, whole].find(
      (one) => one?.literal !== undefined && this.#filed.has(exactKey(one, folder)),
    );
    if (exact) return `for ${call.tool} ${JSON.stringify(clip(exact.literal ?? "", 80))}`;
    const candidates = [...anchorsOf(call, layer, folder)]
      .flatMap((key) => [...(this.#filed.get(key) ?? [])])
      .flatMap(([id, rule]) =>
        rule && argumentsOf(this.get(id)) === argumentsOf(widenTo(rule.text, coverage)) ? [rule] : [],
      );
    const { rules } = findAllowingRules(candidates, call, pathContext.cwd);
    return rules.map((rule) => rule.text).join(" and ") || undefined;
  }
}
