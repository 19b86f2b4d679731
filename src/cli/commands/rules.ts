import { clip, visibleLine } from "../../util/text.ts";
import type { CommonFlags, PolicyFlags } from "../input/flags.ts";
import { hint, note, printJson, printTable, printText, usage } from "../output/print.ts";
import { findRow } from "../workspace/ids.ts";
import { inWorkspace } from "../workspace/workspace.ts";

const USAGE =
  'Write "sealbox rules" to list them, "sealbox rules revoke RULE", or "sealbox rules check [TOOL INPUT] --policy FILE".';

export async function rules(
  action: string | undefined,
  given: string | undefined,
  input: string | undefined,
  flags: CommonFlags & PolicyFlags,
): Promise<number> {
  if (action === "check") return (await import("./rules-check.ts")).checkRules(given, input, flags);
  if (input !== undefined || flags.policy || flags.allow || flags.deny) usage(USAGE);
  return inWorkspace(flags, async (workspace) => {
    const { rules: saved } = workspace.client.inbox;
    if (action === undefined || (action === "list" && given === undefined)) {
      const all = await saved.list();
      if (flags.json) printJson(all);
      else if (all.length === 0) note("No rule is remembered.");
      else
        printTable(
          ["RULE", "HOLDS", "TOOL", "FOLDER", "ALLOWS"],
          all.map(
            ({ id, remember, schedule, session, tool, cwd, any_folder, rule, literal, arguments: fixed }) => [
              id,
              schedule ? `schedule ${schedule.name}` : remember === "always" ? remember : session,
              tool,
              any_folder ? "any" : cwd,
              visibleLine(
                clip(rule ?? literal ?? "", 200) +
                  (fixed ? ` only with ${clip(JSON.stringify(fixed), 200)}` : ""),
              ),
            ],
          ),
        );
      hint(all[0] ? `sealbox rules revoke ${all[0].id}` : "sealbox allow REQUEST --always");
      return 0;
    }
    if (action !== "revoke" || given === undefined) usage(USAGE);
    const { key } = await findRow(workspace, "rule", given);
    const revoked = await saved.revoke(key);
    if (flags.json) printJson({ rule_id: key, revoked });
    else printText(`${key} revoked`);
    hint("sealbox rules");
    return 0;
  });
}
