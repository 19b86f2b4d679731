import { SealboxError } from "../../util/errors.ts";
import { FORMAT, migration } from "../migrations/migration.ts";
import { POSTGRES } from "../migrations/postgres.ts";
import { newerFormat, notMigrated } from "../sql.ts";
import { isConflict } from "./errors.ts";
import { decode, encoded } from "./names.ts";
import type { Query } from "./schema.ts";

/** A migration can deadlock with a host of an earlier release that is still writing. */
const TRIES = 5;

async function formatOf(query: Query, schema: string, where: string): Promise<number> {
  const [[encoding, relations, marked] = []] = await query(
    `SELECT current_setting('server_encoding'), count(*), count(*) FILTER (WHERE relname = 'sealbox_formats')
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = $1`,
    [schema],
  );
  if (encoding !== "UTF8" && encoding !== "SQL_ASCII") {
    throw new SealboxError(
      "store_format",
      `The database ${where} has the encoding ${encoding}, which cannot hold all text. Use one made with ENCODING 'UTF8'.`,
    );
  }
  if (relations === "0") return 0;
  if (marked === "0") {
    throw new SealboxError(
      "store_format",
      `The schema "${schema}" of ${where} holds another program's tables. It was left as it is. Name another schema.`,
    );
  }
  const [[found] = []] = await query("SELECT max(format) FROM $schema.sealbox_formats");
  const format = Number(found);
  if (format > FORMAT) throw newerFormat(`The schema "${schema}" of ${where}`, format, FORMAT);
  return format;
}

async function upgrade(query: Query, schema: string, where: string): Promise<void> {
  // Unlike a session's advisory lock, a transaction's works through a pooler.
  await query("SELECT pg_advisory_xact_lock(hashtext('sealbox $schema'))");
  const from = await formatOf(query, schema, where);
  await query(
    `DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '${schema}') THEN CREATE SCHEMA $schema; END IF; END $$`,
  );
  const script = migration(POSTGRES, from);
  for (let next = script.next(); !next.done; ) {
    const { sql, values } = next.value;
    const rows = await query(sql, values?.map(encoded));
    next = script.next(values ? rows.map((fields) => fields.map(decode)) : []);
  }
  await query(`INSERT INTO $schema.sealbox_formats SELECT generate_series(${from + 1}, ${FORMAT})`);
}

/** Brings the schema to this release's format, in one transaction. Of hosts that start at once, one does so and the others wait. */
export async function migrate(
  query: Query,
  transact: (work: (query: Query) => Promise<void>) => Promise<void>,
  schema: string,
  where: string,
): Promise<void> {
  for (let tries = 1; (await formatOf(query, schema, where)) < FORMAT; tries++) {
    try {
      return await transact((inTransaction) => upgrade(inTransaction, schema, where));
    } catch (error) {
      if (!isConflict(error) || tries === TRIES) throw error;
    }
  }
}

export async function requireMigrated(query: Query, schema: string, where: string): Promise<void> {
  const format = await formatOf(query, schema, where);
  if (format < FORMAT) throw notMigrated(`The schema "${schema}" of ${where}`, format);
}
