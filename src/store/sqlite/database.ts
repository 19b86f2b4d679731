import { closeSync, mkdirSync, openSync } from "node:fs";
import path from "node:path";
import type * as Driver from "@photostructure/sqlite";
import { messageOf, SealboxError } from "../../util/errors.ts";
import { findInstalled, loadFile } from "../installed.ts";
import { FORMAT, migration } from "../migrations/migration.ts";
import type { Script } from "../migrations/script.ts";
import { SQLITE } from "../migrations/sqlite.ts";
import { newerFormat, notMigrated } from "../sql.ts";
import { codeOf } from "./errors.ts";
import { Statement } from "./statement.ts";

export type Database = Driver.DatabaseSyncInstance;

const APPLICATION_ID = 0x5ea1b0c5;
const DRIVER = "@photostructure/sqlite";

/** Throws `not_found` if the optional dependency is missing, or cannot run here. */
function loadDriver(): typeof Driver {
  const file = findInstalled(DRIVER);
  if (file === undefined) {
    throw new SealboxError(
      "not_found",
      `SQLite needs ${DRIVER}, which is in no node_modules above the running code. Run "npm install ${DRIVER}". It is native code, which no bundle holds, so install it also where a bundle is deployed. For Next.js with output: "standalone", add to its config: outputFileTracingIncludes: { "/**": ["node_modules/{${DRIVER},node-gyp-build}/**"] }`,
    );
  }
  try {
    return loadFile(file) as typeof Driver;
  } catch (error) {
    throw new SealboxError(
      "not_found",
      `SQLite's driver is installed at ${file}, but did not load on Node ${process.version} for ${process.platform}-${process.arch}: ${messageOf(error).split("\n")[0]}. Install ${DRIVER} anew, on this system and with this Node.`,
      { cause: error },
    );
  }
}

/** The driver never waits for a lock, because that would stop the event loop. It throws `SQLITE_BUSY`. */
export function connect(file: string): Database {
  return new (loadDriver().DatabaseSync)(file, { timeout: 0 });
}

/** Runs `work` as one transaction, which takes the write lock before `work` begins. */
export function transact<T>(db: Database, work: () => T): T {
  db.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    db.exec("COMMIT");
    return result;
  } finally {
    if (db.isTransaction) db.exec("ROLLBACK");
  }
}

/** Like `transact`, but it reaches the disk only with the next commit that waits for that. */
export function transactUnsynced<T>(db: Database, work: () => T): T {
  db.exec("PRAGMA synchronous = NORMAL");
  try {
    return transact(db, work);
  } finally {
    db.exec("PRAGMA synchronous = FULL");
  }
}

/** Throws `SQLITE_BUSY` while another connection reads the WAL, which the pragma itself only reports in its row. */
export function emptyWal(db: Database): void {
  const { busy } = db.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get() as { busy: number };
  if (busy) throw Object.assign(new Error("database is locked"), { code: "SQLITE_BUSY" });
}

/**
 * Creates a file that only this user can read. An existing file is never opened: closing it would drop the
 * locks that SQLite holds on it.
 */
export function createPrivately(file: string): void {
  mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
  try {
    closeSync(openSync(file, "wx", 0o600));
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
}

function formatOf(db: Database, file: string): number {
  const { id, format, tables } = db
    .prepare(
      "SELECT application_id AS id, user_version AS format, (SELECT count(*) FROM sqlite_schema) AS tables FROM pragma_application_id, pragma_user_version",
    )
    .get() as { id: number; format: number; tables: number };
  if (id !== APPLICATION_ID && (id !== 0 || format !== 0 || tables > 0)) {
    throw new SealboxError(
      "store_format",
      `${file} is another program's database. It was left as it is. Use another path.`,
    );
  }
  if (format > FORMAT) throw newerFormat(file, format, FORMAT);
  return format;
}

function runScript(db: Database, script: Script): void {
  for (let next = script.next(); !next.done; ) {
    const { values } = next.value;
    const sql = next.value.sql.replaceAll("$schema", "main");
    if (!values) db.exec(sql);
    next = script.next(values ? (new Statement(db.prepare(sql)).raw().all(values) as unknown[][]) : []);
  }
}

/** Checks the file, sets the connection up and migrates. After `SQLITE_BUSY` it can be called again. */
export function setUp(db: Database, file: string, mayMigrate: boolean): void {
  const format = formatOf(db, file);
  const current = format === FORMAT;
  if (!current && !mayMigrate) throw notMigrated(file, format);
  // On macOS a plain fsync stops at the drive's cache.
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
  if (current) return;
  transact(db, () => {
    runScript(db, migration(SQLITE, formatOf(db, file)));
    db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${FORMAT}`);
  });
}
