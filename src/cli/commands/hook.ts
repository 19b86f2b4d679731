import { homedir } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { isProgramName, PROGRAMS } from "../../adapters/hooks/programs/index.ts";
import { createPolicy } from "../../policy/layer.ts";
import { BLOCK, HOST_MS } from "../hook/call.ts";
import { readStoreFile, writeStoreFile } from "../hook/store-file.ts";
import type { CommonFlags, PolicyFlags } from "../input/flags.ts";
import { policyOf } from "../input/policy-flags.ts";
import { hint, note, printRaw, shellQuote, usage } from "../output/print.ts";
import { storeLocationOf } from "../workspace/store-location.ts";

interface HookFlags extends CommonFlags, PolicyFlags {
  readonly print?: boolean;
  readonly record?: boolean;
  readonly storeFile?: string;
  readonly timeout?: number;
}

const WAIT_MS = 9 * 60_000;

/** Prints the settings that make a coding agent run the hook. The hook itself is run by `hook/call.ts`. */
export async function hook(name: string, flags: HookFlags): Promise<number> {
  if (!isProgramName(name)) usage(`There is no hook for "${name}". Give claude, codex or gemini.`);
  const program = PROGRAMS[name];
  if (!flags.print)
    usage(`${program.title} runs this command. Add --print for the settings that tell it to.`);
  createPolicy(policyOf(flags));
  const home = path.join(homedir(), ".sealbox");
  // One store for all projects gives one inbox.
  const { store, scope } = storeLocationOf({
    store: flags.storeFile ? readStoreFile(flags.storeFile) : flags.store || home,
  });
  const isFile = path.isAbsolute(store);
  const storeFile = isFile
    ? undefined
    : flags.storeFile
      ? path.resolve(flags.storeFile)
      : writeStoreFile(home, store);
  const waitMs = flags.timeout ?? WAIT_MS;
  const given = {
    store: isFile ? store : undefined,
    "store-file": storeFile,
    // Codex runs every terminal's hooks in one daemon, with the variables of the terminal that started the daemon.
    scope: name === "codex" ? scope : flags.scope,
    policy: flags.policy?.map((file) => path.resolve(file)),
    allow: flags.allow,
    deny: flags.deny,
    timeout: `${waitMs / 1000}s`,
  };
  const command = [
    ...[process.execPath, fileURLToPath(new URL("../cli/main.js", import.meta.url)), "hook", name].map(
      shellQuote,
    ),
    ...Object.entries(given).flatMap(([key, values]) =>
      [values ?? []].flat().map((value) => `--${key}=${shellQuote(value)}`),
    ),
    ...(flags.record ? ["--record"] : []),
  ].join(" ");
  const hooks = Object.entries(program.events).map(([event, kind]) => {
    const settings = {
      type: "command",
      // If Node itself is missing or crashes, the call must still not run.
      command: kind === "tool" ? `${command} || exit ${BLOCK}` : command,
      ...program.settings(kind, waitMs + 3 * HOST_MS),
    };
    return [event, [{ hooks: [settings] }]];
  });
  printRaw([JSON.stringify({ hooks: Object.fromEntries(hooks) }, null, 2)]);
  note(program.setup);
  note(
    `${program.title} tells no hook of these, so no rule applies to them: ${program.unhooked.join("; ")}.`,
  );
  if (storeFile) note(`The hooks read the store's URL from ${storeFile}.`);
  hint(
    `export SEALBOX_STORE=${storeFile ? `"$(cat ${shellQuote(storeFile)})"` : shellQuote(store)}, and then sealbox inbox, or sealbox serve`,
  );
  return 0;
}
