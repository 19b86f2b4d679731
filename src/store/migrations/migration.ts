import { foldLogs } from "./fold-logs.ts";
import { listVersions } from "./list-versions.ts";
import type { Dialect, Script } from "./script.ts";

/** The stored format that this release reads and writes. */
export const FORMAT = 3;

/** Takes a store from the format `from`, which is 0 for a new one, to `FORMAT`. Run it as one transaction. */
export function* migration(dialect: Dialect, from: number): Script {
  for (const sql of dialect.steps.slice(from)) yield { sql };
  // After every step, so that it writes the tables as they are today.
  if (from < 3) yield* foldLogs(dialect);
  if (from === 2) yield* listVersions(dialect);
}
