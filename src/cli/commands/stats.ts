import { formatDuration, plural } from "../../views/format.ts";
import type { CommonFlags } from "../input/flags.ts";
import { hint, note, printJson, printTable, printText } from "../output/print.ts";
import { inWorkspace } from "../workspace/workspace.ts";

export function stats(flags: CommonFlags): Promise<number> {
  return inWorkspace(flags, async ({ store, scope, actor }) => {
    const found = await store.stats(flags.scope === undefined && !actor ? {} : { scope });
    if (flags.json) {
      printJson(found);
      return 0;
    }
    printText(plural(found.workers, "worker"));
    printTable(
      ["SCOPE", "DUE", "WORKING", "WAITING", "PARKED", "OLDEST DUE"],
      found.scopes.map(({ scope: name, due, working, waiting, parked, oldest_due_ms }) => [
        name,
        ...[due, working, waiting, parked].map(String),
        due > 0 ? formatDuration(oldest_due_ms) : "-",
      ]),
    );
    if (found.scopes.length === 0) note("No session is unfinished.");
    if (found.workers === 0 && found.scopes.some(({ due }) => due > 0)) hint("sealbox worker FILE");
    return 0;
  });
}
