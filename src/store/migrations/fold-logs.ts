// Format 1 kept neither summaries nor spend rows, and format 2 made up for that only when someone read them.
import type { Envelope } from "../../mailbox/schema.ts";
import { type StoredSummary, SummaryFold } from "../../views/summary.ts";
import { Folds } from "../../views/views.ts";
import { SPEND_COLUMNS, type SpendRow, spendRowOf } from "../spend.ts";
import { type Bind, binder } from "../sql.ts";
import { EMPTY_SUMMARY, SUMMARY_COLUMNS, summaryValues } from "../summaries.ts";
import type { Dialect, Script, Statement } from "./script.ts";

/** Events that are read at a time. Their spend rows are one statement, which may have 32,766 values. */
const PAGE = 512;

/** One damaged log must not keep the store from opening. Opening its session says what is wrong. */
const DAMAGED: StoredSummary = { ...EMPTY_SUMMARY, state: "failed", label: "(damaged)" };

/** Part of step 3: notes the sessions that `foldLogs` has to read, while the columns that tell still exist. */
export const NOTE_UNFOLDED =
  "CREATE TABLE $schema.unfolded AS SELECT id FROM $schema.sessions WHERE state IS NULL OR spend_seq < seq;";

interface StoredSession {
  readonly id: number;
  readonly scope: string;
  readonly session: string;
  readonly seq: number;
}

function statementOf({ placeholder }: Dialect, write: (bind: Bind) => string): Statement {
  const [bind, values] = binder(placeholder);
  return { sql: write(bind), values };
}

/** Leaves alone the rows that format 2 has written. */
function spendInsert(bind: Bind, { id, scope, session }: StoredSession, rows: readonly SpendRow[]): string {
  const tuples = rows.map((row) => [scope, session, id, ...SPEND_COLUMNS.map(({ read }) => read(row))]);
  return `INSERT INTO $schema.spend (scope, session, session_id, ${SPEND_COLUMNS.map(({ name }) => name)})
    VALUES ${tuples.map((values) => `(${values.map(bind)})`)} ON CONFLICT DO NOTHING`;
}

function summaryUpdate(bind: Bind, { id, session }: StoredSession, summary: StoredSummary): string {
  return `UPDATE $schema.sessions SET (${SUMMARY_COLUMNS}) = (${summaryValues(session, summary).map(bind)})
    WHERE id = ${bind(id)} AND state IS NULL`;
}

/** Returns whether the page was whole: not empty, and each event readable and in its place. */
function acceptPage(folds: Folds, page: readonly (readonly unknown[])[]): boolean {
  try {
    for (const [json] of page) {
      const envelope = JSON.parse(json as string) as Envelope;
      if (envelope.seq !== folds.seq + 1) return false;
      folds.accept(envelope);
    }
    return page.length > 0;
  } catch {
    return false;
  }
}

/** Writes a session's spend rows as far as its log can be read, and returns its summary. */
function* foldLog(dialect: Dialect, stored: StoredSession): Script<StoredSummary> {
  const folds = new Folds();
  const spend: SpendRow[] = [];
  folds.onCharge = (charged) => spend.push(spendRowOf(charged));
  while (folds.seq < stored.seq) {
    const page = yield statementOf(
      dialect,
      (bind) => `SELECT envelope FROM $schema.events
        WHERE session_id = ${bind(stored.id)} AND seq > ${bind(folds.seq)} ORDER BY seq LIMIT ${PAGE}`,
    );
    const isWhole = acceptPage(folds, page);
    if (spend.length > 0) yield statementOf(dialect, (bind) => spendInsert(bind, stored, spend.splice(0)));
    if (!isWhole) return DAMAGED;
  }
  return new SummaryFold(folds).read({ held: true });
}

/** Gives each session that step 3 noted its spend rows, and a summary if it has none. */
export function* foldLogs(dialect: Dialect): Script {
  const unfolded = yield {
    sql: "SELECT id, scope, session, seq FROM $schema.sessions JOIN $schema.unfolded USING (id)",
    values: [],
  };
  for (const [id, scope, session, seq] of unfolded) {
    const stored = { id: Number(id), scope: String(scope), session: String(session), seq: Number(seq) };
    const summary = yield* foldLog(dialect, stored);
    yield statementOf(dialect, (bind) => summaryUpdate(bind, stored, summary));
  }
  if (unfolded.length > 0 && dialect.recountDays) yield { sql: dialect.recountDays };
  yield { sql: "DROP TABLE $schema.unfolded" };
}
