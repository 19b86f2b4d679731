import { randomUUID } from "node:crypto";
import { Recent } from "../../util/recent.ts";
import type { ChangeShares, LimiterRef, Share, SharesChange } from "../limiters.ts";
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

/** Changes a limiter's row by compare-and-swap, which takes one statement unless another host has changed it since. */
export class Limiters {
  readonly #database: Database;
  readonly #heartbeat: Heartbeat;
  readonly #notifier: ChangeNotifier;
  readonly #lastSeen = new Recent<string, Seen>(1024);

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
    const decided = await this.#database.withRetries(async () => {
      let seen = this.#lastSeen.get(key) ?? seenOf();
      for (let fresh = false; ; fresh = true) {
        const { dead, version } = seen;
        const decided = change(seen.shares, { self, isAlive: (owner) => !dead.includes(owner) });
        const { shares } = decided;
        if (!shares && fresh) return decided;
        const next = randomUUID();
        const owners = [...new Set(shares?.map(({ owner }) => owner))].filter((owner) => owner !== "");
        const [row] = await (shares
          ? oncePrepared(SWAP, [...names, next, JSON.stringify(shares), owners, version])
          : oncePrepared(READ, names));
        seen = seenOf(row);
        this.#lastSeen.set(key, seen);
        if (seen.version === next) return decided;
      }
    });
    if (decided.wakes) this.#notifier.notify(key);
    return decided;
  }
}
