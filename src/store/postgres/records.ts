import { changesRules, WHOLE_SCOPE } from "../rows.ts";
import { type Bind, isByKey, ROW_COLUMNS, ROW_ORDER, rowClauses } from "../sql.ts";
import type { Due, Row, RowQuery } from "../store.ts";
import { decode, encode, encodeAll, encoded } from "./names.ts";
import { type Fields, USE_LIST_INDEXES } from "./schema.ts";

export const placeholder = (n: number): string => `$${n}`;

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
  const from = `(SELECT * FROM $schema.records${isByKey(query) ? "" : ` WHERE ${USE_LIST_INDEXES}`}) r`;
  const lookup = `SELECT ${ROW_COLUMNS} FROM ${from} ${clauses}`;
  if (lists.length === 0) return [lookup, values.map(encoded)];
  const bounded = query.limit === undefined ? "" : ` LIMIT ${placeholder(values.push(query.limit))}`;
  return [
    `SELECT found.* FROM ${lists}, LATERAL (${lookup}) found ${ROW_ORDER}${bounded}`,
    values.map(encoded),
  ];
}

export const REPLACE_ROW =
  "UPDATE SET (state, agent, at, seq, data) = (excluded.state, excluded.agent, excluded.at, excluded.seq, excluded.data)";

/** Rows of one scope, which are written only if `writer` is among the statement's `writers`. */
export interface Change {
  readonly writer: string;
  readonly scope: string;
  readonly rows: readonly Row[];
}

/**
 * An array whose length the planner cannot see. Every group of commits then gets the same plan, which looks each
 * row up in its index, and the server keeps that plan.
 */
export function array(bind: Bind, type: string, values: unknown): string {
  return `(SELECT ${bind(values)}::${type}[])`;
}

/** JSON has no raw line break, so a list of it travels as lines, which need no escaping. */
export function lines(bind: Bind, texts: readonly string[]): string {
  return `(SELECT string_to_array(${bind(texts.join("\n"))}, chr(10)))`;
}

/** A due time as one value of the type `jsonb`. */
export function dueJson(due: Due | undefined): string | undefined {
  if (!due) return undefined;
  const { at, needs, versions, deaths, priority = 0 } = due;
  return JSON.stringify({ at, needs: needs.map(encode), versions, deaths, priority });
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

export function idOf(scope: string, { kind, key, session }: Row): string {
  return `${scope.length} ${kind.length} ${key.length} ${scope}${kind}${key}${session}`;
}

/** A statement may touch a row only once, so the last change of each is taken. */
function lastOfEach(changes: readonly Change[]): [Change, Row][] {
  const last = new Map<string, [Change, Row]>();
  for (const change of changes) {
    for (const row of change.rows) last.set(idOf(change.scope, row), [change, row]);
  }
  return [...last.values()];
}

/**
 * The `WITH` queries that write and delete rows. An earlier query must define `writers(id)`, and later ones
 * can read the rows from `given`.
 */
export function recordSteps(bind: Bind, changes: readonly Change[], ifAbsent = false): string[] {
  const all = lastOfEach(changes);
  const numbers = (type: string, pick: (row: Row, change: Change) => number | string): string =>
    array(bind, type, `{${all.map(([change, row]) => pick(row, change))}}`);
  const texts = (pick: (row: Row, change: Change) => string): string =>
    array(bind, "text", encodeAll(all.map(([change, row]) => pick(row, change))));
  const names = (["session", "kind", "key", "state", "agent"] as const).map((name) =>
    texts((row) => row[name]),
  );
  const data = lines(
    bind,
    all.map(([, row]) => JSON.stringify(row.data) ?? "gone"),
  );
  const steps = [
    `given AS (SELECT * FROM unnest(${numbers("bigint", (_, { writer }) => writer)}, ${texts((_, { scope }) => scope)},
       ${names.join(", ")}, ${numbers("float8", ({ at }) => at)}, ${numbers("bigint", ({ seq }) => seq)}, ${data})
       g(writer, scope, session, kind, key, state, agent, at, seq, data) WHERE (writer IN (SELECT id FROM writers)) IS TRUE)`,
    `put AS (INSERT INTO $schema.records SELECT scope, session, kind, key, state, agent, at, seq, data FROM given
       WHERE data <> 'gone' ON CONFLICT (scope, kind, row_key, session) DO ${ifAbsent ? "NOTHING" : REPLACE_ROW})`,
  ];
  if (all.some(([, row]) => row.data === undefined)) {
    steps.push(`removed AS (DELETE FROM $schema.records r USING given g
      WHERE g.data = 'gone' AND (r.scope, r.kind, r.row_key, r.session) = (g.scope, g.kind, g.key, g.session))`);
  }
  return steps;
}

/** Marks the sessions of the `given` rows that `which` picks as changed, for hosts that poll. */
export function stampStep(which: string): string {
  return `stamped AS (INSERT INTO $schema.stamps SELECT DISTINCT scope, session, txid_current() FROM given WHERE ${which}
    ON CONFLICT (scope, session) DO UPDATE SET stamp = excluded.stamp)`;
}

/** The sessions whose owners should hear of these rows. The whole scope is woken only for its rules. */
export function sessionsToNotify(rows: readonly Row[]): string[] {
  return [
    ...new Set(
      rows.filter((row) => row.session !== WHOLE_SCOPE || changesRules(row)).map((row) => row.session),
    ),
  ];
}
