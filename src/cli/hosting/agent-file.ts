import { statSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";
import type { AgentBody, RuntimeOptions } from "../../runtime/api/types.ts";
import { isDefinition, parseWith } from "../../runtime/kernel/parts/definition.ts";
import { Registry } from "../../runtime/kernel/parts/registry.ts";
import type { AgentDefinition } from "../../runtime/kernel/types.ts";
import { messageOf, SealboxError } from "../../util/errors.ts";
import { isRecord } from "../../util/json.ts";
import { shellQuote, usage } from "../output/print.ts";

export type FileAgent = AgentBody | AgentDefinition;

export interface AgentFile {
  readonly file: string;
  readonly options: RuntimeOptions;
  /** Its `agents`, and its default export under `defaultName`. */
  readonly agents: Readonly<Record<string, FileAgent>>;
  readonly defaultName: string;
}

/** A file may import sealbox from anywhere, and gets the copy that runs it. */
function ownEntries(): Record<string, string> {
  const { exports } = createRequire(import.meta.url)("../../package.json") as {
    exports: Record<string, { default?: string }>;
  };
  return Object.fromEntries(
    Object.entries(exports).flatMap(([entry, { default: target }]) =>
      target
        ? [[`sealbox${entry.slice(1)}`, fileURLToPath(new URL(`../../${target}`, import.meta.url))]]
        : [],
    ),
  );
}

/** Node would otherwise exit without a word once nothing is left that could finish the import. */
function unlessStuck<T>(loading: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const stuck = (): void => reject(new Error("a top-level await never finishes"));
    process.once("beforeExit", stuck);
    void loading.then(resolve, reject).finally(() => process.off("beforeExit", stuck));
  });
}

/** `agents` is a list of definitions, or an object by name. */
function byName(file: string, agents: unknown = {}): Record<string, FileAgent> {
  if (isRecord(agents)) return agents as Record<string, FileAgent>;
  if (!Array.isArray(agents) || !agents.every(isDefinition))
    usage(`In ${file}, \`agents\` must be an object, or a list of what defineAgent gives.`);
  return Object.fromEntries(agents.map((agent) => [agent.name, agent]));
}

export async function loadAgentFile(given: string): Promise<AgentFile> {
  const file = path.resolve(given);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new SealboxError(
      "not_found",
      `There is no file ${given}. Give the path of a .ts or .js file that exports an agent.`,
    );
  }
  if (!/\.[cm]?[jt]s$/i.test(file))
    usage(`${given} is not a .ts or .js file. Give one that exports an agent.`);
  let exported: Record<string, unknown>;
  try {
    // Without the cache, no compiled copy of the file is left in a shared temporary folder.
    const jiti = createJiti(import.meta.url, { alias: ownEntries(), interopDefault: false, fsCache: false });
    exported = await unlessStuck(jiti.import<Record<string, unknown>>(file));
  } catch (error) {
    usage(
      `${given} failed to load: ${messageOf(error)
        .split("\nRequire stack")[0]
        ?.replace(/\s*\n\s*/g, " ")}. Fix the file and run it again.`,
    );
  }
  const { options = {} } = exported;
  if (!isRecord(options)) usage(`In ${given}, the export \`options\` must be an object.`);
  const agents = { ...byName(given, options.agents), ...byName(given, exported.agents) };
  const body = [exported, exported.default, (exported.default as typeof exported | undefined)?.default].find(
    (each) => typeof each === "function" || (each !== exported && isDefinition(each)),
  );
  const stem = isDefinition(body) ? body.name : path.parse(file).name;
  const defaultName = Object.hasOwn(agents, stem) && agents[stem] !== body ? "default" : stem;
  return {
    file,
    options,
    defaultName,
    agents: body ? { ...agents, [defaultName]: body as FileAgent } : agents,
  };
}

/** The registered name of the agent to start. */
export function chooseAgent({ file, agents, defaultName }: AgentFile, name: string | undefined): string {
  if (Object.hasOwn(agents, name ?? defaultName)) return name ?? defaultName;
  const names = Object.keys(agents).join(", ");
  const choose = names && ` Or choose with --agent from: ${names}.`;
  return usage(
    name === undefined
      ? `${path.basename(file)} has no default export that is a function. Add: export default async (ctx) => { … }${choose}`
      : `${path.basename(file)} has no agent "${name}". Add it to the file's \`agents\`.${choose}`,
  );
}

/**
 * Refuses a file whose `options` name a place that the command would not use. They cannot be obeyed,
 * since `wait`, `inbox` and the other verbs load no file and would look elsewhere.
 * A scope that a flag chose wins over the file's. `scopeInUse` is `undefined` for all scopes.
 */
export function checkPlace({ file, options }: AgentFile, scopeInUse: string | undefined): void {
  const { scope = scopeInUse, store } = options as { readonly scope?: unknown; readonly store?: unknown };
  const refuse = (field: string, remedy: string): never =>
    usage(
      `The command line does not take \`${field}\` from the \`options\` of ${path.basename(file)}. ${remedy}`,
    );
  if (store !== undefined) refuse("store", "Remove it there, and give --store or set SEALBOX_STORE.");
  if (scopeInUse === "default" && scope !== scopeInUse)
    refuse("scope", `Give --scope ${shellQuote(String(scope))} or set SEALBOX_SCOPE, or remove it there.`);
}

/** For `--file`: throws if a worker with this file could not start the agent with this input. */
export async function checkStart(file: string, name: string, input: unknown, scope: string): Promise<void> {
  const loaded = await loadAgentFile(file);
  checkPlace(loaded, scope);
  await parseWith(new Registry(loaded.agents).get(name), "input", input);
}
