import { noop } from "../../util/errors.ts";
import { randomIds } from "../../util/ids.ts";
import type { ControlConnection } from "./control-connection.ts";
import type { Database } from "./database.ts";
import { HeartbeatThread } from "./heartbeat-thread.ts";

/**
 * A heartbeat that failed is repeated this soon, so that after an outage owners renew before anyone takes
 * over.
 */
const RETRY_MS = 200;

const BEAT = `WITH seen AS (INSERT INTO $schema.owners VALUES ($1, now(), $2::float8 * interval '1 ms')
    ON CONFLICT (id) DO UPDATE SET seen_at = now())
  SELECT extract(epoch FROM clock_timestamp()), (SELECT coalesce(json_agg(claim), '[]') FROM $schema.sessions WHERE owner = $1)`;

const DROP_CLAIMS =
  "UPDATE $schema.sessions SET owner = NULL, claim = NULL, place = NULL WHERE owner = $1 AND claim = ANY ($2)";

/**
 * Deleting an owner's row frees all its sessions. This also clears the rows of hosts that died over a day
 * ago.
 */
const LEAVE = "DELETE FROM $schema.owners WHERE id = $1 OR seen_at + lease < now() - interval '1 day'";

/** A claim has `onLost` only while it is held, and not while it is being made or ended. */
export interface Claim {
  readonly token: string;
  onLost?: (() => void) | undefined;
}

/** Keeps this store's sessions owned, however many they are, by renewing one row. */
export class Heartbeat {
  readonly id = randomIds("owner");
  /** By token. Every commit carries its claim's token, and is refused once the session has another. */
  readonly claims = new Map<string, Claim>();
  readonly #database: Database;
  readonly #control: ControlConnection;
  readonly #leaseMs: number;
  #renewedAt = -Infinity;
  /** The server's clock minus `performance.now()`, in seconds, as of the last heartbeat. */
  #clockOffset = 0;
  #beating: Promise<void> | undefined;
  #thread: HeartbeatThread | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(database: Database, control: ControlConnection, leaseMs: number) {
    this.#database = database;
    this.#control = control;
    this.#leaseMs = leaseMs;
  }

  /** Makes sure that the lease has time left, and keeps it from then on. */
  renewIfOld(): Promise<void> {
    return this.#database.withRetries(async () => {
      this.#timer ??= setInterval(() => this.#beatIfDue(), Math.min(RETRY_MS, this.#leaseMs / 8)).unref();
      if (Date.now() - this.#renewedAt > this.#leaseMs / 2) await this.#beat();
    });
  }

  /** From now on the lease also lasts while the event loop is blocked. Call `renewIfOld` first. */
  startThread(): void {
    if (!this.#database.closed) this.#thread ??= new HeartbeatThread(this.#database, this.id, this.#leaseMs);
  }

  /** Begins a claim, under a lease that has time left. */
  async begin(): Promise<Claim> {
    await this.renewIfOld();
    return this.add(randomIds("claim"));
  }

  /** Begins a claim. Call `renewIfOld` first. */
  add(token: string): Claim {
    const claim = { token };
    this.claims.set(claim.token, claim);
    return claim;
  }

  /** The server's time in epoch seconds, which errs on the early side. It is known once `begin` has resolved. */
  serverSeconds(): number {
    return this.#clockOffset + performance.now() / 1000;
  }

  /** Gives up every session. If the server is unreachable, the lease expires by itself. */
  async leave(): Promise<void> {
    clearInterval(this.#timer);
    this.#thread?.stop();
    if (this.#timer) await this.#control.query(LEAVE, [this.id]).catch(noop);
  }

  #beatIfDue(): void {
    this.#thread?.tick();
    if (Math.abs(Date.now() - this.#renewedAt) >= this.#leaseMs / 4) this.#beat().catch(noop);
  }

  #beat(): Promise<void> {
    this.#beating ??= this.#renew().finally(() => {
      this.#beating = undefined;
    });
    return this.#beating;
  }

  async #renew(): Promise<void> {
    const started = Date.now();
    const held = [...this.claims.values()].filter(({ onLost }) => onLost);
    const [[seconds, tokens] = []] = await this.#control.query(BEAT, [this.id, this.#leaseMs]);
    this.#renewedAt = started;
    if (this.#database.closed) return;
    this.#clockOffset = Number(seconds) - performance.now() / 1000;
    const recorded = new Set(JSON.parse(tokens as string) as string[]);
    for (const { token, onLost } of held)
      if (onLost && !recorded.has(token) && this.claims.delete(token)) onLost();
    // A claim whose reply never came, or a release that failed, would otherwise last as long as this store.
    const stale = [...recorded].filter((token) => !this.claims.has(token));
    if (stale.length > 0) await this.#control.query(DROP_CLAIMS, [this.id, stale]);
  }
}
