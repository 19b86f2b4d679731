import { FIELDS } from "../agent-records.ts";
import { changesRules } from "../rows.ts";
import { DUE_COLUMNS, dueValues } from "../sql.ts";
import type { Commit, Row, SessionRef } from "../store.ts";
import { SUMMARY_COLUMNS, summaryValues } from "../summaries.ts";
import { encode, encoded } from "./names.ts";
import { AGENT_RECORDS, putStep, RECORDS, repeatsKey, tableOf } from "./records.ts";
import { FORCE_SYNC_COMMIT, NOW_MS } from "./schema.ts";

/** Each count of events and of rows is another statement for the server to keep. */
const MOST = 4;

/** Whether the commit is that of one step: a few events, a few rows to put, and perhaps a summary and a due time. */
export function isSmall({ events, rows, purge, spend }: Commit): boolean {
  return (
    [events, rows].every(({ length }) => length > 0 && length <= MOST) &&
    purge.length === 0 &&
    !spend?.length &&
    !repeatsKey(rows) &&
    rows.every((row) => row.data !== undefined && !changesRules(row))
  );
}

const texts = new Map<string, string>();

/** Its values are the session's four, one for each of its `columns`, then two for each event, seven for each row of an agent, and eight for each other row. */
function textOf(columns: readonly string[], events: number, ofAgents: number, others: number): string {
  let bound = 4;
  const tuples = (length: number, casts: readonly string[]): string =>
    `(VALUES ${Array.from({ length }, () => `(${casts.map((cast) => `$${++bound}${cast}`)})`)})`;
  const fields = ["", "", "", "", "::float8", "::bigint", ""];
  const steps = [
    `writers AS (UPDATE $schema.sessions SET commits = commits + 1, seq = $1, updated_at = ${NOW_MS}
      ${columns.map((column) => `, ${column} = $${++bound}`).join("")}
      WHERE id = $2 AND claim = $3 AND commits = $4 RETURNING id, scope)`,
    `appended AS (INSERT INTO $schema.events SELECT id, e.* FROM writers, ${tuples(events, ["::bigint", ""])} e)`,
  ];
  if (ofAgents > 0)
    steps.push(putStep(AGENT_RECORDS, `SELECT id, scope, r.* FROM writers, ${tuples(ofAgents, fields)} r`));
  if (others > 0) {
    const from = `writers, ${tuples(others, ["", ...fields])} r(session, ${FIELDS})`;
    steps.push(putStep(RECORDS, `SELECT session, scope, ${FIELDS} FROM ${from}`));
  }
  return `WITH ${steps.join(", ")} SELECT id, ${FORCE_SYNC_COMMIT} FROM writers`;
}

/**
 * Does for one small commit what the statement for a group does. It has no arrays to unpack and nothing to join,
 * which is most of the server's work when a lone agent waits for each of its steps.
 */
export function smallStatement(
  { id, token, ref }: { readonly id: string; readonly token: string; readonly ref: SessionRef },
  { number, events, rows, summary, due }: Commit,
): [string, unknown[]] {
  const values: unknown[] = [events.at(-1)?.seq, id, token, number - 1];
  if (summary) values.push(...summaryValues(ref.session, summary).map(encoded));
  if (due) values.push(...dueValues({ ...due, needs: due.needs.map(encode) }));
  const columns = [...(summary ? SUMMARY_COLUMNS : []), ...(due ? DUE_COLUMNS : [])];
  for (const envelope of events) values.push(envelope.seq, JSON.stringify(envelope));
  const ofAgents = rows.filter((row) => tableOf(row) === AGENT_RECORDS);
  const others = rows.filter((row) => tableOf(row) === RECORDS);
  const fieldsOf = ({ kind, key, state, agent, at, seq, data }: Row): unknown[] => [
    ...[kind, key, state, agent].map(encode),
    at,
    seq,
    JSON.stringify(data),
  ];
  for (const row of ofAgents) values.push(...fieldsOf(row));
  for (const row of others) values.push(encode(row.session), ...fieldsOf(row));
  const shape = `${columns.length} ${events.length} ${ofAgents.length} ${others.length}`;
  if (!texts.has(shape)) texts.set(shape, textOf(columns, events.length, ofAgents.length, others.length));
  return [texts.get(shape) as string, values];
}
