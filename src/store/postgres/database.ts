import { setMaxListeners } from "node:events";
import { retry } from "abort-controller-x";
import pg from "pg";
import { noop } from "../../util/errors.ts";
import { Recent } from "../../util/recent.ts";
import { storeClosed } from "../sql.ts";
import type { Address } from "./address.ts";
import { type MaybeBinary, withClient } from "./clients.ts";
import { explain, isOutage, isTransient } from "./errors.ts";
import { migrate, requireMigrated } from "./migrate.ts";
import { PreparedStatements } from "./prepared.ts";
import type { Fields, Query } from "./schema.ts";

const POOL_SIZE = 4;
/** A failing call is retried for this many lease periods. */
const RETRY_FOR_LEASES = 3;
/** A connection that has gone silent is dropped after this long. */
const STATEMENT_MS = 30_000;
/** The same for a statement of a migration, which may rewrite a table, or wait for another host's migration. */
const MIGRATION_MS = 3_600_000;
/** The host may have registered parsers of its own with pg. */
const AS_TEXT = { getTypeParser: () => (text: string) => text };

interface Sender {
  query(statement: pg.QueryArrayConfig): Promise<pg.QueryArrayResult>;
}

/**
 * A connection that breaks fails its statement, if it has one, and is replaced. It also emits the error, which would
 * end the process if nothing listened. The pool stops listening before the promise of `connect` has handed it over.
 */
function newPool({ config }: Address): pg.Pool {
  return new pg.Pool({ ...config, max: POOL_SIZE })
    .on("error", noop)
    .on("connect", (client) => client.on("error", noop));
}

/** The pool itself, unless it would give results in binary form. */
function senderOf(pool: pg.Pool): Sender {
  const isBinary = (pool.options as MaybeBinary).binary || pg.defaults.binary;
  return isBinary ? { query: (statement) => withClient(pool, (client) => client.query(statement)) } : pool;
}

/**
 * The pool, on a migrated schema. Every change after the migration is one statement, so a host that is paused holds no
 * lock, and each may be sent again, so a lost reply does no harm.
 */
export class Database {
  readonly address: Address;
  readonly schema: string;
  /** Called when a statement has failed for good, after any retries. */
  onFailure: () => void = noop;
  readonly #pool: pg.Pool;
  readonly #ownsPool: boolean;
  readonly #unprepared: Sender;
  /** The connections of a host's pool are the host's, so nothing is left prepared on them. */
  readonly #prepared: Sender;
  readonly #leaseMs: number;
  readonly #mayMigrate: boolean;
  readonly #closing = new AbortController();
  /** Rejects each call that is under way. */
  readonly #calls = new Set<(error: unknown) => void>();
  /** The latest statements, with the schema's name filled in. */
  readonly #texts = new Recent<string, string>(256);
  #migrated: Promise<void> | undefined;
  #role: string | null | undefined;
  /**
   * Until when expired leases still count as held: `Infinity` during an outage, then one lease from its end.
   */
  #graceUntil = 0;

  constructor(
    address: Address,
    pool: pg.Pool | undefined,
    schema: string,
    leaseMs: number,
    mayMigrate: boolean,
  ) {
    this.#mayMigrate = mayMigrate;
    this.address = address;
    this.schema = schema;
    this.#leaseMs = leaseMs;
    this.#ownsPool = !pool;
    setMaxListeners(0, this.#closing.signal);
    this.#pool = pool ?? newPool(address);
    this.#unprepared = senderOf(this.#pool);
    this.#prepared = pool ? this.#unprepared : new PreparedStatements(this.#pool);
  }

  get closed(): boolean {
    return this.#closing.signal.aborted;
  }

  /** The role that a host's pool acts as, which it may set on each connection. It is known once `ready` has resolved. */
  get role(): string | null | undefined {
    return this.#role;
  }

  /** A server that has never answered is not waited for, so that a wrong URL fails at once. */
  ready(): Promise<void> {
    this.#migrated ??= this.#setUp().catch((error: unknown) => {
      this.#migrated = undefined;
      throw explain(this.address.where, error);
    });
    return this.#migrated;
  }

  async #setUp(): Promise<void> {
    if (this.#mayMigrate) await migrate(this.once, this.#transact, this.schema, this.address.where);
    else await requireMigrated(this.once, this.schema, this.address.where);
    if (!this.#ownsPool) this.#role = (await this.once("SELECT current_user"))[0]?.[0];
  }

  async send(
    via: Sender,
    sql: string,
    values: readonly unknown[] | undefined,
    timeoutMs: number,
  ): Promise<Fields[]> {
    let text = this.#texts.get(sql);
    if (text === undefined) {
      text = sql.replaceAll("$schema", `"${this.schema}"`);
      this.#texts.set(sql, text);
    }
    if (text.includes("$in_grace"))
      text = text.replaceAll("$in_grace", `${performance.now() < this.#graceUntil}`);
    const statement = { text, values, rowMode: "array", types: AS_TEXT, query_timeout: timeoutMs };
    try {
      const { rows } = await via.query(statement as pg.QueryArrayConfig);
      if (this.#graceUntil === Infinity) this.#graceUntil = performance.now() + this.#leaseMs;
      return rows;
    } catch (error) {
      this.recordFailure(error);
      throw error;
    }
  }

  /**
   * Records a failure. Nobody can renew a lease during an outage, so other hosts then get one lease to
   * reconnect before this store treats them as dead.
   */
  recordFailure(error: unknown): void {
    if (isOutage(error)) this.#graceUntil = Infinity;
  }

  /** One try, with the driver's own errors. */
  readonly once: Query = (sql, values) => this.send(this.#unprepared, sql, values, STATEMENT_MS);

  readonly #transact = (work: (query: Query) => Promise<void>): Promise<void> =>
    withClient(this.#pool, async (client) => {
      const query: Query = (sql, values) => this.send(client, sql, values, MIGRATION_MS);
      await query("BEGIN ISOLATION LEVEL READ COMMITTED");
      await work(query);
      await query("COMMIT");
    });

  /** Like `once`, for a frequent statement whose best plan does not depend on its values. */
  readonly oncePrepared: Query = (sql, values) => this.send(this.#prepared, sql, values, STATEMENT_MS);

  readonly prepared: Query = (sql, values) => this.withRetries(() => this.oncePrepared(sql, values));

  readonly query: Query = (sql, values) => this.withRetries(() => this.once(sql, values));

  /**
   * Runs `work`, and retries with backoff while the server is unreachable, restarting or reports a conflict.
   * Rejects with `closed` as soon as the store closes.
   */
  withRetries<T>(work: () => Promise<T>): Promise<T> {
    // A pool that ends never answers the calls that wait for a connection.
    return new Promise((resolve, reject) => {
      this.#calls.add(reject);
      void this.#retry(work)
        .then(resolve, reject)
        .then(() => this.#calls.delete(reject));
    });
  }

  async #retry<T>(work: () => Promise<T>): Promise<T> {
    const { signal } = this.#closing;
    signal.throwIfAborted();
    await this.ready();
    let deadline: number | undefined;
    const attempt = (): Promise<T> => {
      signal.throwIfAborted();
      return work();
    };
    const giveUpIfFinal = (error: unknown): void => {
      signal.throwIfAborted();
      deadline ??= performance.now() + RETRY_FOR_LEASES * this.#leaseMs;
      if (isTransient(error) && performance.now() <= deadline) return;
      this.onFailure();
      throw explain(this.address.where, error);
    };
    return retry(signal, attempt, { baseMs: 10, maxDelayMs: 1000, onError: giveUpIfFinal });
  }

  /** Refuses all further work, and ends the pool once `last` is done. */
  async close(last: () => Promise<unknown>): Promise<void> {
    this.#closing.abort(storeClosed());
    for (const reject of this.#calls) reject(this.#closing.signal.reason);
    await last();
    if (this.#ownsPool) await this.#pool.end();
  }
}
