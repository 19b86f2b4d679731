// Format 2 kept a run's version only in its agent's row, where a worker's claim does not look.
import { ROOT } from "../../mailbox/subject.ts";
import { UNFINISHED_AGENT } from "../sql.ts";
import { versionKey } from "../versions.ts";
import type { Dialect, Script } from "./script.ts";

interface StoredAgent {
  readonly name?: string;
  readonly version?: number;
  readonly inline?: boolean;
  readonly parent_id?: string;
}

/** One damaged row must not keep the store from opening. Opening its session says what is wrong. */
function agentOf(json: unknown): StoredAgent {
  try {
    return (JSON.parse(json as string) as StoredAgent | null) ?? {};
  } catch {
    return {};
  }
}

/**
 * Gives each session the versions of its unfinished runs. Those of children that only a parent knows are added by
 * the next owner: no worker can judge them before it has run such a parent.
 */
export function* listVersions({ placeholder }: Dialect): Script {
  const rows = yield {
    sql: `SELECT session_id, data FROM $schema.agent_records WHERE ${UNFINISHED_AGENT} AND data LIKE '%"version":%'`,
    values: [],
  };
  const bySession = new Map<number, Record<string, number>>();
  for (const [id, json] of rows) {
    const { name, version = 1, inline, parent_id } = agentOf(json);
    if (name === undefined || version === 1 || (inline && parent_id !== ROOT)) continue;
    const versions = bySession.get(Number(id)) ?? {};
    versions[versionKey(name)] = Math.max(versions[versionKey(name)] ?? 1, version);
    bySession.set(Number(id), versions);
  }
  for (const [id, versions] of bySession) {
    yield {
      sql: `UPDATE $schema.sessions SET versions = ${placeholder(1)} WHERE id = ${placeholder(2)}`,
      values: [JSON.stringify(versions), id],
    };
  }
}
