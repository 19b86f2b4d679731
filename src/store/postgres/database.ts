import { setMaxListeners } from "node:events";
import pg from "pg";
import { sleep, systemClock } from "../../util/clock.ts";
import { noop } from "../../util/errors.ts";
import { onAbort } from "../../util/wait.ts";
import { storeClosed } from "../sql.ts";
import type { Address } from "./address.ts";
import { explain, isOutage, mayPass } from "./errors.ts";
import { type Fields, migrate, type Query } from "./schema.ts";

const POOL_SIZE = 4;
const PATIENCE_LEASES = 3;
/** A connection that has gone silent is dropped after this long. */
const STATEMENT_MS = 30_000;
/** The host may have registered parsers of its own with pg. */
const AS_TEXT = { getTypeParser: () => (text: string) => text };

/**
 * The pool, on a migrated schema. Every change is one statement, so a host that is paused holds no
 * lock, and each may be sent again, so a lost reply does no harm.
 */
export class Database {
  readonly address: Address;
  readonly schema: string;
  /** Told when a statement is given up. */
  onFailure: () => void = noop;
  readonly #pool: pg.Pool;
  readonly #ownsPool: boolean;
  readonly #leaseMs: number;
  readonly #closing = new AbortController();
  #migrated: Promise<void> | undefined;
  /** `Infinity` during an outage. */
  #waryUntil = 0;

  constructor(address: Address, pool: pg.Pool | undefined, schema: string, leaseMs: number) {
    this.address = address;
    this.schema = schema;
    this.#leaseMs = leaseMs;
    this.#ownsPool = !pool;
    setMaxListeners(0, this.#closing.signal);
    // An idle connection that breaks is replaced when it is next needed.
    this.#pool = pool ?? new pg.Pool({ ...address.config, max: POOL_SIZE }).on("error", noop);
  }

  get closed(): boolean {
    return this.#closing.signal.aborted;
  }

  /** A server that has never answered is not waited for, so that a wrong URL fails at once. */
  ready(): Promise<void> {
    this.#migrated ??= migrate(this.once, this.schema, this.address.where).catch((error: unknown) => {
      this.#migrated = undefined;
      throw explain(this.address.where, error);
    });
    return this.#migrated;
  }

  async send(
    via: pg.Pool | pg.Client,
    sql: string,
    values: readonly unknown[] | undefined,
    timeoutMs: number,
  ): Promise<Fields[]> {
    const text = sql
      .replaceAll("$schema", `"${this.schema}"`)
      .replaceAll("$wary", `${performance.now() < this.#waryUntil}`);
    const statement = { text, values, rowMode: "array", types: AS_TEXT, query_timeout: timeoutMs };
    try {
      const { rows } = await via.query(statement as pg.QueryArrayConfig);
      if (this.#waryUntil === Infinity) this.#waryUntil = performance.now() + this.#leaseMs;
      return rows;
    } catch (error) {
      this.failed(error);
      throw error;
    }
  }

  /** After an outage the other hosts get one lease to come back in, before this store takes them for dead. */
  failed(error: unknown): void {
    if (isOutage(error)) this.#waryUntil = Infinity;
  }

  /** One try, with the driver's own errors. */
  readonly once: Query = (sql, values) => this.send(this.#pool, sql, values, STATEMENT_MS);

  readonly query: Query = (sql, values) => this.patiently(() => this.once(sql, values));

  /** Tries again while the server is away, restarting or in conflict. */
  patiently<T>(work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      // A pool that ends never answers the calls that wait for a connection.
      const unlisten = onAbort(this.#closing.signal, () => reject(storeClosed()));
      this.#retry(work).then(resolve, reject).finally(unlisten);
    });
  }

  async #retry<T>(work: () => Promise<T>): Promise<T> {
    if (!this.closed) await this.ready();
    for (let [pause, until] = [5, Infinity]; !this.closed; pause = Math.min(2 * pause, 500)) {
      try {
        return await work();
      } catch (error) {
        if (this.closed) break;
        until = Math.min(until, performance.now() + PATIENCE_LEASES * this.#leaseMs);
        if (!mayPass(error) || performance.now() > until) {
          this.onFailure();
          throw explain(this.address.where, error);
        }
        await sleep(systemClock, pause * (1 + Math.random()), this.#closing.signal);
      }
    }
    throw storeClosed();
  }

  /** Refuses all further work, and ends the pool once `last` is done. */
  async close(last: () => Promise<unknown>): Promise<void> {
    this.#closing.abort();
    await last();
    if (this.#ownsPool) await this.#pool.end();
  }
}
