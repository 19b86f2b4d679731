import { checkReplay, type ReplayCheck } from "../../testing/replay/check-replay.ts";
import { divert } from "../../ui/terminal/output.ts";
import { SealboxError } from "../../util/errors.ts";
import { plainLine } from "../../util/text.ts";
import { loadAgentFile } from "../hosting/agent-file.ts";
import type { CommonFlags } from "../input/flags.ts";
import { printJson, printText, usage } from "../output/print.ts";
import { openStore, storeExists, storeLocationOf } from "../workspace/store-location.ts";

interface CheckFlags extends CommonFlags {
  readonly timeout?: number;
}

const counted = (count: number, what: string): string => `${count} ${what}${count === 1 ? "" : "s"}`;

async function checkFile(file: string, flags: CheckFlags): Promise<ReplayCheck> {
  const location = storeLocationOf(flags);
  // With a mistyped path, an empty store would be checked and no problem reported.
  if (!storeExists(location))
    throw new SealboxError(
      "not_found",
      `There is no store at ${location.store}. Name the one to check with --store.`,
    );
  const { agents, options } = await loadAgentFile(file);
  if (Object.keys(agents).length === 0)
    usage(`${file} exports no agent. Add a default export, or \`agents\`.`);
  const { limiters, limits, maxAgents, maxDepth, prices, record } = options;
  const settings = { limiters, limits, maxAgents, maxDepth, prices, record, timeoutMs: flags.timeout };
  const store = await openStore(location, { migrate: false });
  // All scopes are checked by default, since the scope "default" may be empty while others have runs.
  const scope = flags.scope || undefined;
  return checkReplay({ ...settings, store, agents, scope }).finally(() => store.close());
}

export async function check(file: string, flags: CheckFlags): Promise<number> {
  // What the bodies print is no part of the result.
  const undivert = divert([process.stdout], (text) => process.stderr.write(text));
  const result = await checkFile(file, flags).finally(undivert);
  const { ok, problems, sessions } = result;
  if (flags.json) printJson(result);
  else {
    for (const { scope, session, agent_id = session, message } of problems) {
      const place = [...(flags.scope || scope === "default" ? [] : [scope]), ...new Set([session, agent_id])];
      printText(plainLine(`${place.join(" ")}: ${message}`));
    }
    printText(`${counted(problems.length, "problem")} in ${counted(sessions, "unfinished session")}.`);
  }
  return ok ? 0 : 1;
}
