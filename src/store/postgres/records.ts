import { FIELDS, isAgentKind } from "../agent-records.ts";
import { changesRules, WHOLE_SCOPE } from "../rows.ts";
import type { Bind } from "../sql.ts";
import type { Due, Row } from "../store.ts";
import { encode, encodeAll } from "./names.ts";

export const placeholder = (n: number): string => `$${n}`;

const REPLACE_ROW =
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

export function idOf(scope: string, { kind, key, session }: Row): string {
  return `${scope.length} ${kind.length} ${key.length} ${scope}${kind}${key}${session}`;
}

/** A statement may touch a row only once, so the last change of each is taken. */
function lastOfEach({ scope, rows }: Change): Iterable<Row> {
  const mayRepeat = rows.length > 8 || repeatsKey(rows);
  return mayRepeat ? new Map(rows.map((row) => [idOf(scope, row), row])).values() : rows;
}

/** Whether two of a few rows have the same kind and key. */
export const repeatsKey = (rows: readonly Row[]): boolean =>
  rows.some((row, i) => rows.findIndex(({ kind, key }) => kind === row.kind && key === row.key) < i);

/** One of the two tables of rows. `holder` is the column that says whose a row is. */
interface Table {
  readonly name: string;
  readonly holder: "session" | "session_id";
  readonly key: string;
}

export const RECORDS: Table = { name: "records", holder: "session", key: "scope, kind, row_key, session" };
export const AGENT_RECORDS: Table = {
  name: "agent_records",
  holder: "session_id",
  key: "session_id, kind, row_key",
};

export const tableOf = ({ kind }: Row): Table => (isAgentKind(kind) ? AGENT_RECORDS : RECORDS);

/** Inserts what `select` gives: a row's holder and scope, and then the fields from `kind` to `data`. */
export function putStep(
  { name, holder, key }: Table,
  select: string,
  existing: Existing = "replace",
): string {
  const conflict = { replace: REPLACE_ROW, keep: "NOTHING" };
  return `put_${name} AS (INSERT INTO $schema.${name} (${holder}, scope, ${FIELDS}) ${select}
    ${existing === "none" ? "" : `ON CONFLICT (${key}) DO ${conflict[existing]}`})`;
}

/** What becomes of a row that exists. With `none` there can be no such row, which spares the search for one. */
type Existing = "replace" | "keep" | "none";

interface StepOptions {
  /** The number of a row's session, from its `writer`. By default they are the same. */
  readonly sessionId?: string;
  readonly existing?: Existing;
}

function tableSteps(
  bind: Bind,
  table: Table,
  all: readonly (readonly [Change, Row])[],
  { sessionId = "writer", existing }: StepOptions,
): string[] {
  const { name, holder, key } = table;
  const numbers = (type: string, pick: (row: Row, change: Change) => number | string): string =>
    array(bind, type, `{${all.map(([change, row]) => pick(row, change))}}`);
  const texts = (pick: (row: Row, change: Change) => string): string =>
    array(bind, "text", encodeAll(all.map(([change, row]) => pick(row, change))));
  const columns = [
    numbers("bigint", (_, { writer }) => writer),
    texts((_, { scope }) => scope),
    ...(["kind", "key", "state", "agent"] as const).map((field) => texts((row) => row[field])),
    numbers("float8", ({ at }) => at),
    numbers("bigint", ({ seq }) => seq),
    lines(
      bind,
      all.map(([, row]) => JSON.stringify(row.data) ?? "gone"),
    ),
  ];
  const [own, more] =
    table === RECORDS ? ["", `, ${texts(({ session }) => session)}`] : [`, ${sessionId} AS session_id`, ""];
  const steps = [
    `given_${name} AS (SELECT * ${own} FROM unnest(${columns}${more}) g(writer, scope, ${FIELDS}${more && ", session"})
       WHERE (writer IN (SELECT id FROM writers)) IS TRUE)`,
    // Rows that are named by their session may have been written before it was made.
    putStep(
      table,
      `SELECT ${holder}, scope, ${FIELDS} FROM given_${name} WHERE data <> 'gone' AND ${holder} IS NOT NULL`,
      table === RECORDS && existing === "none" ? "replace" : existing,
    ),
  ];
  if (all.some(([, row]) => row.data === undefined)) {
    steps.push(`removed_${name} AS (DELETE FROM $schema.${name} r USING given_${name} g
      WHERE g.data = 'gone' AND (${key.replace(/\w+/g, "r.$&")}) = (${key.replace(/\w+/g, "g.$&")}))`);
  }
  return steps;
}

/**
 * The `WITH` queries that write and delete rows. An earlier query must define `writers(id)`. Later ones can read the
 * rows from `given_records` and `given_agent_records`, if there are any for that table.
 */
export function recordSteps(bind: Bind, changes: readonly Change[], options: StepOptions = {}): string[] {
  const byTable = new Map<Table, [Change, Row][]>([
    [AGENT_RECORDS, []],
    [RECORDS, []],
  ]);
  for (const change of changes)
    for (const row of lastOfEach(change)) byTable.get(tableOf(row))?.push([change, row]);
  return [...byTable].flatMap(([table, all]) =>
    all.length > 0 ? tableSteps(bind, table, all, options) : [],
  );
}

/** Marks the sessions of `given_records` that `which` picks as changed, for hosts that poll. */
export function stampStep(which: string): string {
  return `stamped AS (INSERT INTO $schema.stamps SELECT DISTINCT scope, session, txid_current() FROM given_records WHERE ${which}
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
