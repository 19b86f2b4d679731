import { unknownSession } from "../replay.ts";
import { changesRules, WHOLE_SCOPE } from "../rows.ts";
import { DEATHS, sessionLost } from "../sql.ts";
import {
  type ClaimOptions,
  type DueQuery,
  EVERY_SESSION,
  type Lease,
  type NoneDue,
  type SessionRef,
} from "../store.ts";
import { EMPTY_SUMMARY, SUMMARY_COLUMNS, summaryValues } from "../summaries.ts";
import type { Versions } from "../versions.ts";
import { type ChangeNotifier, changeKey } from "./change-notifier.ts";
import { CommitBatcher } from "./commits.ts";
import type { Database } from "./database.ts";
import type { Claim, Heartbeat } from "./heartbeat.ts";
import { decode, encode, encoded } from "./names.ts";
import { type Fields, FORCE_SYNC_COMMIT, NOW_MS, OWNED, ownedAt, USE_LIST_INDEXES } from "./schema.ts";

/** The columns that a lease is made from. */
const LEASE = "id, generation, seq, scope, session, due_at, needs, deaths, versions";

const READ = `SELECT claim, owner_is_temporary, ${OWNED}, ${LEASE} FROM $schema.sessions s WHERE scope = $1 AND session = $2`;

const CREATE = `INSERT INTO $schema.sessions (owner, claim, owner_is_temporary, scope, session, created_at, updated_at, due_at, ${SUMMARY_COLUMNS})
  VALUES ($1, $2, $3, $4, $5, ${NOW_MS}, ${NOW_MS}, NULL, ${SUMMARY_COLUMNS.map((_, i) => `$${i + 6}`)})
  ON CONFLICT DO NOTHING RETURNING ${LEASE}, ${FORCE_SYNC_COMMIT}`;

/** `seq` is returned from here, so that it includes the last commit of the previous owner. */
const take = (which: string): string =>
  `UPDATE $schema.sessions s SET generation = generation + 1, commits = 0,
    deaths = ${DEATHS}, owner = $1, claim = $2, owner_is_temporary = $3 WHERE ${which} RETURNING ${LEASE}, ${FORCE_SYNC_COMMIT}`;

/** Takes a session, if its generation is still the one that was read and it has no owner. */
const TAKE = take(`id = $4 AND generation = $5 AND NOT ${OWNED}`);

/**
 * Passes over sessions that other workers are taking. The server checks a row again if it changed after the
 * statement began, but against the owners of that earlier moment, so the generation of that moment must still hold too.
 *
 * A lease must have been over when the statement was sent (`$8`). A pooler may hold it back for a whole failover,
 * together with the heartbeats that would have renewed that lease.
 */
const TAKE_DUE = take(`id = (SELECT id FROM $schema.sessions s
    WHERE due_at <= $4 AND needs <@ $5::jsonb AND ($6::text IS NULL OR scope = $6) AND ($7::integer IS NULL OR ${DEATHS} <= $7)
      AND (versions IS NULL OR NOT EXISTS (SELECT FROM jsonb_each(versions) run WHERE run.value > $9::jsonb -> run.key))
      AND (owner IS NULL OR NOT ${ownedAt("least(now(), to_timestamp($8))")} AND generation = (SELECT generation FROM $schema.sessions WHERE id = s.id))
    ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)`);

const NEXT_DUE =
  "SELECT due_at FROM $schema.sessions WHERE due_at > $1 AND owner IS NULL ORDER BY due_at LIMIT 1";

const DUE_KEY = changeKey(EVERY_SESSION, "due");

/**
 * Workers are told by the statement itself, which is sooner than the next batch of notifications. It does not wait
 * for the disk: if the server loses it, the next heartbeat drops the claim.
 */
const RELEASE = `UPDATE $schema.sessions SET owner = NULL, claim = NULL, due_at = coalesce($3, due_at) WHERE id = $1 AND claim = $2
  RETURNING CASE WHEN due_at IS NOT NULL THEN pg_notify($4, '${DUE_KEY}') END, set_config('synchronous_commit', 'off', true)`;

/**
 * Deletes a session with all its data. If another claim has replaced ours, it deletes nothing and selects the
 * id. A retry that finds the session gone writes its owner's row, so that it too waits for a synchronous standby.
 */
const DELETE = `WITH gone AS (DELETE FROM $schema.sessions WHERE id = $1 AND claim = $2 RETURNING id, scope, session),
    events AS (DELETE FROM $schema.events WHERE session_id = (SELECT id FROM gone)),
    records AS (DELETE FROM $schema.records WHERE (scope, session) = (SELECT scope, session FROM gone) AND ${USE_LIST_INDEXES}),
    stamps AS (DELETE FROM $schema.stamps WHERE (scope, session) = (SELECT scope, session FROM gone)),
    confirmed AS (UPDATE $schema.owners SET lease = lease WHERE id = $3 AND NOT EXISTS (SELECT FROM gone))
  SELECT (SELECT id FROM $schema.sessions WHERE id = $1 AND NOT EXISTS (SELECT FROM gone)), ${FORCE_SYNC_COMMIT}`;

/** Takes sessions for this store, and gives out the right to write them. */
export class Leases {
  readonly #database: Database;
  readonly #heartbeat: Heartbeat;
  readonly #notifier: ChangeNotifier;
  readonly #commits: CommitBatcher;
  /** The change key of each held session, by the token of its claim. */
  readonly #held = new Map<string, string>();

  constructor(database: Database, heartbeat: Heartbeat, notifier: ChangeNotifier) {
    this.#database = database;
    this.#heartbeat = heartbeat;
    this.#notifier = notifier;
    this.#commits = new CommitBatcher(database);
  }

  /** The change keys of the sessions that this store holds. */
  get changeKeys(): string[] {
    return [...this.#held.values()];
  }

  async claim(ref: SessionRef, options: ClaimOptions): Promise<Lease | "owned" | "temporary"> {
    const claim = await this.#heartbeat.begin();
    try {
      const taken = await this.#database.withRetries(() => this.#take(ref, claim, options));
      return typeof taken === "string" ? taken : this.#lease(claim, taken);
    } finally {
      if (!claim.onLost) this.#heartbeat.claims.delete(claim.token);
    }
  }

  async claimDue(query: DueQuery): Promise<Lease | NoneDue> {
    const lease = await this.#database.withRetries(() => this.#takeDue(query));
    if (lease) return lease;
    const [[nextAt] = []] = await this.#database.prepared(NEXT_DUE, [query.now]);
    return { nextAt: nextAt ? Number(nextAt) : undefined };
  }

  /** Each try has a claim of its own. If a reply is lost, the heartbeat gives up the session that the try took. */
  async #takeDue({ now, names, versions = {}, scope, maxDeaths }: DueQuery): Promise<Lease | undefined> {
    const claim = await this.#heartbeat.begin();
    try {
      const wanted = [now, JSON.stringify(names.map(encode)), scope && encode(scope), maxDeaths];
      const [taken] = await this.#database.oncePrepared(TAKE_DUE, [
        this.#heartbeat.id,
        claim.token,
        false,
        ...wanted,
        this.#heartbeat.serverSeconds(),
        JSON.stringify(versions),
      ]);
      return taken && this.#lease(claim, taken);
    } finally {
      if (!claim.onLost) this.#heartbeat.claims.delete(claim.token);
    }
  }

  async #take(
    ref: SessionRef,
    { token }: Claim,
    { create, temporary }: ClaimOptions,
  ): Promise<Fields | "owned" | "temporary"> {
    const { oncePrepared: once } = this.#database;
    const names = [encode(ref.scope), encode(ref.session)];
    const mine = [this.#heartbeat.id, token, temporary];
    for (;;) {
      const [known] = await once(READ, names);
      if (!known && !create) throw unknownSession(ref);
      const [claim, wasTemporary, owned, ...lease] = known ?? [];
      const [id, generation] = lease;
      // An earlier try succeeded, and its reply was lost.
      if (claim === token) return lease;
      if (owned === "t") return wasTemporary === "t" ? "temporary" : "owned";
      const [taken] = await (known
        ? once(TAKE, [...mine, id, generation])
        : once(CREATE, [...mine, ...names, ...summaryValues(ref.session, EMPTY_SUMMARY).map(encoded)]));
      if (taken) return taken;
    }
  }

  #lease(claim: Claim, [id, generation, seq, scope, session, dueAt, needs, deaths, versions]: Fields): Lease {
    const ref = { scope: decode(scope), session: decode(session) };
    const { token } = claim;
    const held = { ref, id: id as string, token };
    const key = changeKey(ref, "log");
    const lost = new AbortController();
    const end = async (sql: string, ...more: unknown[]): Promise<Fields[]> => {
      claim.onLost = undefined;
      try {
        return await this.#database.prepared(sql, [id, token, ...more]);
      } finally {
        this.#heartbeat.claims.delete(token);
        if (this.#held.delete(token)) this.#notifier.notify(key);
      }
    };
    this.#held.set(token, key);
    claim.onLost = () => {
      this.#held.delete(token);
      lost.abort(sessionLost(ref));
    };
    return {
      ref,
      generation: Number(generation),
      seq: Number(seq),
      due: {
        at: dueAt === null ? null : Number(dueAt),
        needs: (JSON.parse(needs as string) as string[]).map(decode),
        versions: versions ? (JSON.parse(versions) as Versions) : undefined,
        deaths: Number(deaths),
      },
      lost: lost.signal,
      commit: async (commit) => {
        await this.#commits.add(held, commit);
        this.#notifier.notify(key);
        if (commit.rows.some(changesRules))
          this.#notifier.notify(changeKey({ ...ref, session: WHOLE_SCOPE }, "rows"));
      },
      release: async (at) => void (await end(RELEASE, at, this.#database.schema)),
      delete: async () => {
        const [[stays] = []] = await end(DELETE, this.#heartbeat.id);
        if (stays) throw sessionLost(ref);
      },
    };
  }
}
