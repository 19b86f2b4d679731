import type pg from "pg";
import * as z from "zod/mini";
import type { Envelope } from "../../mailbox/schema.ts";
import { noop } from "../../util/errors.ts";
import { validate } from "../../util/validate.ts";
import { LISTED_SESSION } from "../agent-records.ts";
import type { ChangeShares, LimiterRef, SharesChange } from "../limiters.ts";
import { PAGE_BYTES } from "../pages.ts";
import type { ScheduleTable } from "../schedules.ts";
import type { SpendGroup, SpendQuery } from "../spend.ts";
import { binder, UNFINISHED_AGENT } from "../sql.ts";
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
import { addressOf } from "./address.ts";
import { bytesOf, findAttachments, putAttachment } from "./attachments.ts";
import { ChangeNotifier, changeKey } from "./change-notifier.ts";
import { ControlConnection } from "./control-connection.ts";
import { Database } from "./database.ts";
import { erase } from "./erase.ts";
import { Heartbeat } from "./heartbeat.ts";
import { Leases } from "./leases.ts";
import { Limiters } from "./limiters.ts";
import { decode, encode, encodeAll } from "./names.ts";
import {
  array,
  idOf,
  placeholder,
  RECORDS,
  recordSteps,
  sessionsToNotify,
  stampStep,
  tableOf,
} from "./records.ts";
import { deleteEnded } from "./retention.ts";
import { RowReads } from "./row-reads.ts";
import { scheduleTable } from "./schedules.ts";
import { FORCE_SYNC_COMMIT, OWNED } from "./schema.ts";
import { findSpend, spentOnDays } from "./spend.ts";
import { addWorker, removeWorker, statsOf } from "./stats.ts";
import { listSummaries, totalsOf } from "./summaries.ts";

export interface PostgresStoreOptions {
  /**
   * A schema for sealbox alone, which is created if need be: up to 63 of `a-z`, `0-9` and `_`. By default the URL's
   * `?schema=`, or `sealbox`.
   */
  readonly schema?: string | undefined;
  /**
   * How long a silent host keeps its sessions, from 100 ms to an hour. A call waits three times that for a server that
   * went away. Default 10,000.
   */
  readonly leaseMs?: number | undefined;
  /** `false` refuses a store of an earlier format, and an empty one, with `store_format`. Default `true`. */
  readonly migrate?: boolean | undefined;
}

const optionsSchema = z.lazy(() =>
  z.strictObject({
    schema: z._default(
      z
        .string()
        .check(
          z.regex(/^[a-z_][a-z0-9_]{0,62}$/, "expected up to 63 of a-z, 0-9 and _, with no digit first"),
        ),
      "sealbox",
    ),
    leaseMs: z._default(z.int().check(z.gte(100), z.lte(3_600_000)), 10_000),
    migrate: z._default(z.boolean(), true),
  }),
);

const SESSION_ID = `(SELECT s.id FROM writers w JOIN $schema.sessions s USING (session) WHERE w.id = writer AND s.scope = g.scope)`;

class PostgresStore implements Store {
  readonly schedules: ScheduleTable;
  readonly #database: Database;
  readonly #control: ControlConnection;
  readonly #heartbeat: Heartbeat;
  readonly #notifier: ChangeNotifier;
  readonly #leases: Leases;
  readonly #reads: RowReads;
  readonly #limiters: Limiters;
  /**
   * Command rows whose insert was retried, so that the first try may still arrive. Deleting such a row leaves
   * a marker, which keeps the late insert from posting the command again.
   */
  readonly #resent = new Set<string>();
  #closed: Promise<void> | undefined;

  constructor(database: Database, leaseMs: number) {
    this.#database = database;
    this.#control = new ControlConnection(database, Math.max(leaseMs / 4, 2000));
    this.#heartbeat = new Heartbeat(database, this.#control, leaseMs);
    this.#notifier = new ChangeNotifier(database, this.#control);
    this.#limiters = new Limiters(database, this.#heartbeat, this.#notifier);
    this.#reads = new RowReads(database);
    this.schedules = scheduleTable(database, this.#notifier);
    this.#leases = new Leases(database, this.#heartbeat, this.#notifier);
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

  async sessions(scope: string, session?: string): Promise<SessionInfo[]> {
    const { query, prepared } = this.#database;
    const select = `SELECT session, seq, created_at, updated_at, ${OWNED} FROM $schema.sessions s WHERE scope = $1`;
    const found = await (session === undefined
      ? query(`${select} ORDER BY id`, [encode(scope)])
      : prepared(`${select} AND session = $2`, [encode(scope), encode(session)]));
    return found.map(([name, seq, created, updated, owned]) => ({
      session: decode(name),
      seq: Number(seq),
      created_at: Number(created),
      updated_at: Number(updated),
      owned: owned === "t",
    }));
  }

  summaries(scope: string, query: SummaryQuery): Promise<SummaryRow[]> {
    return listSummaries(this.#database, scope, query);
  }

  totals(scope: string, now: number): Promise<ScopeTotals> {
    return totalsOf(this.#database, scope, now);
  }

  async orphans(): Promise<SessionRef[]> {
    const found = await this.#database.query(
      `SELECT scope, session FROM $schema.sessions s WHERE NOT ${OWNED}
       AND id IN (SELECT session_id FROM $schema.agent_records WHERE ${UNFINISHED_AGENT}) ORDER BY id`,
    );
    return found.map(([scope, session]) => ({ scope: decode(scope), session: decode(session) }));
  }

  async unfinished({ scope, after, limit }: UnfinishedQuery): Promise<UnfinishedSession[]> {
    const found = await this.#database.query(
      `SELECT id, scope, session FROM $schema.sessions s WHERE id > $1 ${scope === undefined ? "" : "AND scope = $3"}
       AND EXISTS (SELECT FROM $schema.agent_records WHERE ${LISTED_SESSION} = s.id AND ${UNFINISHED_AGENT}) ORDER BY id LIMIT $2`,
      [after, limit, ...(scope === undefined ? [] : [encode(scope)])],
    );
    return found.map(([id, its, session]) => ({
      position: Number(id),
      scope: decode(its),
      session: decode(session),
    }));
  }

  async events(
    { scope, session }: SessionRef,
    after: number,
    limit: number,
    containing?: string,
  ): Promise<Envelope[]> {
    // Events have no gaps, and the range spares the planner a guess at how many there are.
    const which = containing ? "strpos(envelope, $5) > 0 ORDER BY seq LIMIT $4" : "seq <= $4 ORDER BY seq";
    const found = await this.#database.prepared(
      `SELECT envelope FROM (SELECT seq, envelope, sum(octet_length(envelope)) OVER (ORDER BY seq) - octet_length(envelope) AS before
         FROM $schema.events WHERE session_id = (SELECT id FROM $schema.sessions WHERE scope = $1 AND session = $2)
         AND seq > $3 AND ${which}) page WHERE before < ${PAGE_BYTES} ORDER BY seq`,
      [encode(scope), encode(session), after, ...(containing ? [limit, containing] : [after + limit])],
    );
    return found.map(([envelope]) => JSON.parse(envelope as string) as Envelope);
  }

  find(scope: string, query: RowQuery): Promise<Row[]> {
    return this.#reads.find(scope, query);
  }

  async write(
    scope: string,
    given: readonly Row[],
    options?: { readonly ifAbsent?: boolean },
  ): Promise<void> {
    const rows = given.map((row) =>
      row.data === undefined && this.#resent.delete(idOf(scope, row))
        ? { ...row, state: "gone", data: null }
        : row,
    );
    const [bind, values] = binder(placeholder);
    const sessions = sessionsToNotify(rows);
    const names = [...new Set(rows.map(({ session }) => session))];
    const changes = names.map((name, i) => ({
      writer: `${i + 1}`,
      scope,
      rows: rows.filter(({ session }) => session === name),
    }));
    const steps = [
      `writers AS (SELECT * FROM unnest(${array(bind, "text", encodeAll(names))}) WITH ORDINALITY w(session, id))`,
      ...recordSteps(bind, changes, {
        sessionId: SESSION_ID,
        existing: options?.ifAbsent ? "keep" : "replace",
      }),
    ];
    if (rows.some((row) => tableOf(row) === RECORDS))
      steps.push(stampStep(`session = ANY (${bind(sessions.map(encode))})`));
    const keys = sessions.map((session) => changeKey({ scope, session }, "rows"));
    const sends = this.#notifier.takeTurn(keys);
    const notify = sends ? `, pg_notify(${bind(this.#database.schema)}, ${bind(keys.join(" "))})` : "";
    let tries = 0;
    await this.#database.withRetries(() => {
      if (++tries === 2 && options?.ifAbsent) for (const row of rows) this.#resent.add(idOf(scope, row));
      return this.#database.oncePrepared(
        `WITH ${steps.join(", ")} SELECT ${FORCE_SYNC_COMMIT}${notify}`,
        values,
      );
    });
    for (const key of keys) this.#notifier.notify(key, sends);
  }

  spend(scope: string, query: SpendQuery): Promise<SpendGroup[]> {
    return findSpend(this.#database, scope, query);
  }

  spentOnDays(scope: string, from: number, to: number): Promise<number> {
    return spentOnDays(this.#database, scope, from, to);
  }

  changeLimiter<T extends SharesChange>(ref: LimiterRef, change: ChangeShares<T>): Promise<T> {
    return this.#limiters.change(ref, change);
  }

  stats(query?: StatsQuery): Promise<Stats> {
    return statsOf(this.#database, query);
  }

  async addWorker(id: string, scope: string | undefined): Promise<void> {
    await this.#heartbeat.renewIfOld();
    await addWorker(this.#database, id, this.#heartbeat.id, scope);
  }

  removeWorker(id: string): Promise<void> {
    return removeWorker(this.#database, id);
  }

  deleteEnded(query: EndedQuery): Promise<number> {
    return deleteEnded(this.#database, query);
  }

  erase(scope: string, session?: string): Promise<boolean> {
    return erase(this.#database, scope, session);
  }

  attach(ref: SessionRef, file: StoredFile): Promise<void> {
    return putAttachment(this.#database, ref, file);
  }

  attachments(scope: string, query: AttachmentQuery): Promise<AttachmentRow[]> {
    return findAttachments(this.#database, scope, query);
  }

  attachmentBytes(ref: SessionRef, id: string): Promise<Uint8Array | undefined> {
    return bytesOf(this.#database, ref, id);
  }

  watch(ref: SessionRef, topic: Topic, wake: () => void): () => void {
    return this.#database.closed ? noop : this.#notifier.listen(ref, topic, wake);
  }

  close(): Promise<void> {
    this.#closed ??= this.#database.close(async () => {
      const { changeKeys } = this.#leases;
      await this.#heartbeat.leave();
      for (const key of changeKeys) this.#notifier.notify(key);
      this.#notifier.close();
      await this.#control.end();
    });
    return this.#closed;
  }
}

/**
 * A store in a PostgreSQL schema, which any number of hosts may share. It connects and migrates on first
 * use, which rejects with `store_format` for a foreign or newer schema. Closing it leaves a given pool open.
 */
export function postgresStore(urlOrPool: string | pg.Pool, options: PostgresStoreOptions = {}): Store {
  const address = addressOf(urlOrPool);
  const { schema, leaseMs, migrate } = validate(
    optionsSchema,
    { ...options, schema: options.schema ?? address.schema },
    "postgresStore options",
  );
  const pool = typeof urlOrPool === "string" ? undefined : urlOrPool;
  return new PostgresStore(new Database(address, pool, schema, leaseMs, migrate), leaseMs);
}
