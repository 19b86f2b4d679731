import path from "node:path";
import type { Envelope } from "../../mailbox/schema.ts";
import { readOptions } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { BY_STATE } from "../agent-records.ts";
import type { ChangeShares, LimiterRef, SharesChange } from "../limiters.ts";
import { PAGE_BYTES } from "../pages.ts";
import type { ScheduleTable } from "../schedules.ts";
import type { SpendGroup, SpendQuery } from "../spend.ts";
import { UNFINISHED_AGENT } from "../sql.ts";
import type { EndedQuery, Stats, StatsQuery } from "../stats.ts";
import type {
  AttachmentQuery,
  AttachmentRow,
  Claimed,
  ClaimOptions,
  Commit,
  DueQuery,
  Lease,
  Row,
  RowQuery,
  ScopeTotals,
  SessionInfo,
  SessionRef,
  Store,
  StoredFile,
  SummaryQuery,
  SummaryRow,
  Topic,
  UnfinishedQuery,
  UnfinishedSession,
} from "../store.ts";
import { bytesOf, findAttachments, putAttachment } from "./attachments.ts";
import { Connection } from "./connection.ts";
import { erase } from "./erase.ts";
import { explain } from "./errors.ts";
import { Leases, type SessionRow } from "./leases.ts";
import { changeLimiter } from "./limiters.ts";
import { findRows, putRows } from "./records.ts";
import { deleteEnded } from "./retention.ts";
import { scheduleTable } from "./schedules.ts";
import { findSpend, spentOnDays } from "./spend.ts";
import { addWorker, removeWorker, statsOf } from "./stats.ts";
import { listSummaries, totalsOf } from "./summaries.ts";

export interface SqliteStoreOptions {
  /** `false` refuses a store of an earlier format, and an empty one, with `store_format`. Default `true`. */
  readonly migrate?: boolean | undefined;
}

const UNFINISHED_AGENTS = `agent_records INDEXED BY agent_records_by_state WHERE ${BY_STATE} AND ${UNFINISHED_AGENT}`;

class SqliteStore implements Store {
  readonly schedules: ScheduleTable;
  readonly #connection: Connection;
  readonly #leases: Leases;

  constructor(file: string, mayMigrate: boolean) {
    this.#connection = new Connection(file, mayMigrate);
    this.#leases = new Leases(this.#connection);
    this.schedules = scheduleTable(this.#connection, this.#leases);
  }

  claim(ref: SessionRef, options: ClaimOptions): Promise<Lease | "owned" | "temporary"> {
    return this.#leases.claim(ref, options);
  }

  claimDue(query: DueQuery): Promise<Claimed> {
    return this.#leases.claimDue(query);
  }

  create(ref: SessionRef, commit: Commit): Promise<boolean> {
    return this.#leases.create(ref, commit);
  }

  sessions(scope: string, session?: string): Promise<SessionInfo[]> {
    return this.#connection.read(() => {
      const rows = (
        session === undefined
          ? this.#connection.sql("SELECT * FROM sessions WHERE scope = ? ORDER BY id").all(scope)
          : this.#connection.sql("SELECT * FROM sessions WHERE scope = ? AND session = ?").all(scope, session)
      ) as SessionRow[];
      return rows.map(({ session: name, seq, created_at, updated_at, owner }) => ({
        session: name,
        seq,
        created_at,
        updated_at,
        owned: this.#connection.ownerLocks.isAlive(owner),
      }));
    });
  }

  summaries(scope: string, query: SummaryQuery): Promise<SummaryRow[]> {
    return this.#connection.read(() => listSummaries(this.#connection, scope, query));
  }

  totals(scope: string, now: number): Promise<ScopeTotals> {
    return this.#connection.read(() => totalsOf(this.#connection, scope, now));
  }

  orphans(): Promise<SessionRef[]> {
    return this.#connection.read(() => {
      const rows = this.#connection
        .sql(
          `SELECT scope, session, owner FROM sessions WHERE id IN (SELECT session_id FROM ${UNFINISHED_AGENTS}) ORDER BY id`,
        )
        .all() as (SessionRef & Pick<SessionRow, "owner">)[];
      return rows
        .filter(({ owner }) => !this.#connection.ownerLocks.isAlive(owner))
        .map(({ scope, session }) => ({ scope, session }));
    });
  }

  unfinished({ scope, after, limit }: UnfinishedQuery): Promise<UnfinishedSession[]> {
    return this.#connection.read(() => {
      const select = this.#connection.sql(
        `SELECT id AS position, scope, session FROM sessions s NOT INDEXED WHERE id > ? ${scope === undefined ? "" : "AND scope = ?"}
         AND EXISTS (SELECT 1 FROM ${UNFINISHED_AGENTS} AND session_id = s.id) ORDER BY id LIMIT ?`,
      );
      return select.all(after, ...(scope === undefined ? [] : [scope]), limit) as UnfinishedSession[];
    });
  }

  events(
    { scope, session }: SessionRef,
    after: number,
    limit: number,
    containing?: string,
  ): Promise<Envelope[]> {
    return this.#connection.read(() => {
      const select = this.#connection.sql(
        `SELECT envelope FROM events WHERE session_id = (SELECT id FROM sessions WHERE scope = ? AND session = ?)
         AND seq > ? ${containing ? "AND instr(envelope, ?)" : ""} ORDER BY seq LIMIT ?`,
      );
      const values = [scope, session, after, ...(containing ? [containing] : []), limit];
      return select.textsUpTo(PAGE_BYTES, values).map((text) => JSON.parse(text) as Envelope);
    });
  }

  find(scope: string, query: RowQuery): Promise<Row[]> {
    return this.#connection.read(() => findRows(this.#connection, scope, query));
  }

  write(scope: string, rows: readonly Row[], options?: { readonly ifAbsent?: boolean }): Promise<void> {
    return this.#connection.changeWithOthers(["rows"], () =>
      putRows(this.#connection, scope, rows, options ?? {}),
    );
  }

  spend(scope: string, query: SpendQuery): Promise<SpendGroup[]> {
    return this.#connection.read(() => findSpend(this.#connection, scope, query));
  }

  spentOnDays(scope: string, from: number, to: number): Promise<number> {
    return this.#connection.read(() => spentOnDays(this.#connection, scope, from, to));
  }

  changeLimiter<T extends SharesChange>(ref: LimiterRef, change: ChangeShares<T>): Promise<T> {
    return changeLimiter(this.#connection, ref, change);
  }

  stats(query?: StatsQuery): Promise<Stats> {
    return this.#connection.read(() => statsOf(this.#connection, query));
  }

  addWorker(id: string, scope: string | undefined): Promise<void> {
    return this.#connection.change([], () => addWorker(this.#connection, id, scope), { durable: false });
  }

  removeWorker(id: string): Promise<void> {
    return this.#connection.change([], () => removeWorker(this.#connection, id), { durable: false });
  }

  deleteEnded(query: EndedQuery): Promise<number> {
    return deleteEnded(this.#connection, query);
  }

  erase(scope: string, session?: string): Promise<boolean> {
    return erase(this.#connection, scope, session);
  }

  attach(ref: SessionRef, file: StoredFile): Promise<void> {
    return this.#connection.change([], () => putAttachment(this.#connection, ref, file));
  }

  attachments(scope: string, query: AttachmentQuery): Promise<AttachmentRow[]> {
    return this.#connection.read(() => findAttachments(this.#connection, scope, query));
  }

  attachmentBytes(ref: SessionRef, id: string): Promise<Uint8Array | undefined> {
    return this.#connection.read(() => bytesOf(this.#connection, ref, id));
  }

  watch(_: SessionRef, topic: Topic, wake: () => void): () => void {
    return this.#connection.watch(topic, wake);
  }

  async close(): Promise<void> {
    this.#connection.close();
  }
}

/**
 * A store in one SQLite file on a local disk, which any number of processes may share. It creates the
 * file and its folder, for the user alone. Throws `store_format` for a foreign, damaged or newer file.
 */
export function sqliteStore(file: string, options?: SqliteStoreOptions): Store {
  const { migrate = true } = readOptions(options, { migrate: "boolean" });
  if (typeof file !== "string" || file === "" || file === ":memory:") {
    throw new SealboxError(
      "invalid",
      'sqliteStore takes the path of a file, such as ".sealbox/sealbox.db". To keep nothing, use createRuntime.',
    );
  }
  try {
    return new SqliteStore(path.resolve(file), migrate);
  } catch (error) {
    throw explain(file, error);
  }
}
