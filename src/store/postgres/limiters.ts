import { randomUUID } from "node:crypto";
import { Recent } from "../../util/recent.ts";
import type { ChangeShares, LimiterRef, Owners, Share, SharesChange } from "../limiters.ts";
import { type ChangeNotifier, changeKey } from "./change-notifier.ts";
import type { Database } from "./database.ts";
import type { Heartbeat } from "./heartbeat.ts";
import { encode } from "./names.ts";
import { type Fields, OWNED } from "./schema.ts";

const SEEN = `version, shares, (SELECT json_agg(owner) FROM unnest(l.owners) s(owner) WHERE NOT ${OWNED})`;

const READ = `SELECT ${SEEN} FROM $schema.limiters l WHERE scope = $1 AND name = $2`;

const ifUnchanged = (column: string): string =>
  `${column} = CASE WHEN l.version = $6 THEN excluded.${column} ELSE l.${column} END`;

/**
 * Replaces the row if it still has the version `$6`, and either way returns it as it is now. It does not wait for the
 * disk: if the server loses the write, the process's next one says it all again.
 */
const SWAP = `INSERT INTO $schema.limiters AS l VALUES ($1, $2, $3, $4, $5)
  ON CONFLICT (scope, name) DO UPDATE SET ${["version", "shares", "owners"].map(ifUnchanged)}
  RETURNING ${SEEN}, set_config('synchronous_commit', 'off', true)`;

/** Replaces the share `$4` with `$5`, whatever the row's version, and returns the row as it is then. */
const PUT_OWN = `UPDATE $schema.limiters l SET version = $3, owners = array_remove(owners, $6::text) || $6::text,
    shares = (SELECT '[' || concat_ws(',', string_agg(share::text, ',' ORDER BY n), $5::text) || ']'
      FROM json_array_elements(l.shares::json) WITH ORDINALITY t(share, n) WHERE share->>'id' <> $4)
  WHERE scope = $1 AND name = $2 RETURNING ${SEEN}, set_config('synchronous_commit', 'off', true)`;

/** The soonest that a host which hears no notifications looks again while it waits. */
const LOOK_AGAIN_MS = 50;

interface Seen {
  readonly version: string;
  readonly shares: readonly Share[];
  readonly dead: readonly string[];
}

const seenOf = ([version, shares, dead]: Fields = []): Seen => ({
  version: version ?? "",
  shares: JSON.parse(shares ?? "[]") as Share[],
  dead: JSON.parse(dead ?? "[]") as string[],
});

/** Changes a limiter's row by what it last saw of it, which mostly takes one statement. While hosts wait, that is a compare-and-swap. */
export class Limiters {
  readonly #database: Database;
  readonly #heartbeat: Heartbeat;
  readonly #notifier: ChangeNotifier;
  readonly #lastSeen = new Recent<string, Seen & { readonly since: number }>(1024);

  constructor(database: Database, heartbeat: Heartbeat, notifier: ChangeNotifier) {
    this.#database = database;
    this.#heartbeat = heartbeat;
    this.#notifier = notifier;
  }

  async change<T extends SharesChange>({ scope, name }: LimiterRef, change: ChangeShares<T>): Promise<T> {
    const key = changeKey({ scope, session: name }, "limiter");
    const names = [scope, name].map(encode);
    const self = this.#heartbeat.id;
    const { oncePrepared } = this.#database;
    await this.#heartbeat.renewIfOld();
    const ownersOf = ({ dead }: Seen): Owners => ({ self, isAlive: (owner) => !dead.includes(owner) });
    const look = async (sql: string, ...values: unknown[]): Promise<Seen> => {
      const seen = seenOf((await oncePrepared(sql, [...names, ...values]))[0]);
      const last = this.#lastSeen.get(key);
      this.#lastSeen.set(key, {
        ...seen,
        since: last?.version === seen.version ? last.since : performance.now(),
      });
      return seen;
    };
    let mistaken = false;
    const decided = await this.#database.withRetries(async () => {
      let seen: Seen = this.#lastSeen.get(key) ?? seenOf();
      for (let fresh = false; ; fresh = true) {
        const decided = change(seen.shares, ownersOf(seen));
        const { shares, own } = decided;
        const next = randomUUID();
        if (!shares) {
          if (fresh) return decided;
          seen = await look(READ);
        } else if (own && seen.version !== "") {
          seen = await look(PUT_OWN, next, own.id, JSON.stringify(own.share), self);
          if (seen.version === next && own.stands(seen.shares, ownersOf(seen))) return decided;
          mistaken = true;
        } else {
          const owners = [...new Set(shares.map(({ owner }) => owner))].filter((owner) => owner !== "");
          seen = await look(SWAP, next, JSON.stringify(shares), owners, seen.version);
          if (seen.version === next) return decided;
        }
      }
    });
    // A share that did not stand may have freed a place, or hidden one for a moment.
    if (decided.wakes || mistaken) this.#notifier.notify(key);
    // The longer the row has stayed as it is, the longer the next look can wait.
    const quietMs = performance.now() - (this.#lastSeen.get(key)?.since ?? 0);
    this.#notifier.expect(key, LOOK_AGAIN_MS + quietMs / 2);
    return decided;
  }
}
