import { BY_ID, BY_STATE, isAgentKind, isByState, LISTED_SESSION } from "../agent-records.ts";
import { listOf } from "../rows.ts";
import { type Bind, isByKey, ROW_COLUMNS, ROW_ORDER, rowClauses } from "../sql.ts";
import type { Row, RowQuery } from "../store.ts";
import { decode, encode, encoded } from "./names.ts";
import { placeholder } from "./records.ts";
import { type Fields, USE_LIST_INDEXES } from "./schema.ts";

/** The rows of `agent_records` in the shape of `records`, reached by the index that suits the query. */
function agentRows(query: RowQuery): string {
  const { kind, session } = query;
  if (session === undefined) {
    return `SELECT scope, ${ROW_COLUMNS} FROM $schema.agent_records,
      LATERAL (SELECT session FROM $schema.sessions WHERE id = session_id OFFSET 0) s
      ${kind === "agent" ? `WHERE ${BY_ID}` : ""}`;
  }
  return `SELECT s.scope, ${ROW_COLUMNS} FROM $schema.agent_records JOIN (SELECT id, scope, session FROM $schema.sessions) s
    ON ${isByState(query) ? `${LISTED_SESSION} = id AND ${BY_STATE}` : "session_id = id"}`;
}

/** The tables that hold the query's kinds, as one. */
export function sourceFor(query: RowQuery): string {
  const { kind, session, agent } = query;
  const kinds = listOf(kind);
  const byAgent = (kind === "mail" || kind === "request") && session !== undefined && agent !== undefined;
  const others = `SELECT scope, ${ROW_COLUMNS} FROM $schema.records${isByKey(query) || byAgent ? "" : ` WHERE ${USE_LIST_INDEXES}`}`;
  if (!kinds.some(isAgentKind)) return `(${others}) r`;
  return `(${agentRows(query)}${kinds.every(isAgentKind) ? "" : ` UNION ALL ${others}`}) r`;
}

/**
 * The statement for a row query, and its values. Each value of a list gets a lookup of its own: given `= ANY`, the
 * planner reads the whole of a scope that is new since the last ANALYZE.
 */
export function findStatement(scope: string, query: RowQuery): [string, unknown[]] {
  const lists: string[] = [];
  const inList = (bind: Bind, list: readonly string[]): string => {
    const name = `wanted_${lists.length}`;
    lists.push(`unnest(${bind([...new Set(list)].map(encode))}::text[]) ${name}`);
    return `= ${name}`;
  };
  const [clauses, values] = rowClauses(scope, query, placeholder, inList);
  const lookup = `SELECT ${ROW_COLUMNS} FROM ${sourceFor(query)} ${clauses}`;
  if (lists.length === 0) return [lookup, values.map(encoded)];
  const bounded = query.limit === undefined ? "" : ` LIMIT ${placeholder(values.push(query.limit))}`;
  return [
    `SELECT found.* FROM ${lists}, LATERAL (${lookup}) found ${ROW_ORDER}${bounded}`,
    values.map(encoded),
  ];
}

export function rowOf([session, kind, key, state, agent, at, seq, data]: Fields): Row {
  return {
    session: decode(session),
    kind: decode(kind),
    key: decode(key),
    state: decode(state),
    agent: decode(agent),
    at: Number(at),
    seq: Number(seq),
    data: data === null ? undefined : JSON.parse(data as string),
  };
}
