import { noop } from "../../util/errors.ts";
import { randomIds } from "../../util/ids.ts";
import type { Database } from "./database.ts";
import type { SideLine } from "./side-line.ts";

/** A beat that failed is repeated soon, so that after an outage the owners are back before anyone takes over. */
const RETRY_MS = 200;

const BEAT = `WITH seen AS (INSERT INTO $schema.owners VALUES ($1, now(), $2::float8 * interval '1 ms')
    ON CONFLICT (id) DO UPDATE SET seen_at = now())
  SELECT claim FROM $schema.sessions WHERE owner = $1`;

const DROP_CLAIMS =
  "UPDATE $schema.sessions SET owner = NULL, claim = NULL WHERE owner = $1 AND claim = ANY ($2)";

/** An owner without a row owns nothing. The rows of hosts that died long ago go too. */
const LEAVE = "DELETE FROM $schema.owners WHERE id = $1 OR seen_at + lease < now() - interval '1 day'";

/** A claim has `onLost` only while it is held, and not while it is being made or ended. */
export interface Claim {
  readonly token: string;
  onLost?: (() => void) | undefined;
}

/** Keeps this store's sessions owned, however many they are, by renewing one row. */
export class Presence {
  readonly id = randomIds("owner");
  /** Each claim has a token of its own, which is what fences its commits. */
  readonly claims = new Map<string, Claim>();
  readonly #database: Database;
  readonly #line: SideLine;
  readonly #leaseMs: number;
  #renewedAt = -Infinity;
  #beating: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(database: Database, line: SideLine, leaseMs: number) {
    this.#database = database;
    this.#line = line;
    this.#leaseMs = leaseMs;
  }

  /** Makes sure that the lease has time left, and then begins a claim. */
  async begin(): Promise<Claim> {
    await this.#database.patiently(async () => {
      this.#timer ??= setInterval(() => this.#beatIfDue(), Math.min(RETRY_MS, this.#leaseMs / 8)).unref();
      if (Date.now() - this.#renewedAt > this.#leaseMs / 2) await this.#beat();
    });
    const claim = { token: randomIds("claim") };
    this.claims.set(claim.token, claim);
    return claim;
  }

  /** If the server is away, the lease runs out by itself. */
  async leave(): Promise<void> {
    clearInterval(this.#timer);
    if (this.#timer) await this.#line.query(LEAVE, [this.id]).catch(noop);
  }

  #beatIfDue(): void {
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
    const recorded = new Set(
      (await this.#line.query(BEAT, [this.id, this.#leaseMs])).map(([token]) => token),
    );
    this.#renewedAt = started;
    if (this.#database.closed) return;
    for (const { token, onLost } of held)
      if (onLost && !recorded.has(token) && this.claims.delete(token)) onLost();
    // A claim whose reply never came, or a release that failed, would otherwise last as long as this store.
    const strays = [...recorded].filter((token) => !this.claims.has(token as string));
    if (strays.length > 0) await this.#line.query(DROP_CLAIMS, [this.id, strays]);
  }
}
