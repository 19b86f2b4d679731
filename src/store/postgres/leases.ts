import { noop } from "../../util/errors.ts";
import { randomIds } from "../../util/ids.ts";
import { weigh } from "../../util/weigh.ts";
import { Batcher } from "../batcher.ts";
import { unknownSession } from "../replay.ts";
import { changesRules } from "../rows.ts";
import { DEATHS, sessionLost } from "../sql.ts";
import type { Claimed, ClaimOptions, Commit, Contents, DueQuery, Lease, SessionRef } from "../store.ts";
import { EMPTY_SUMMARY, SUMMARY_COLUMNS, summaryValues } from "../summaries.ts";
import { type Deal, deal, mayHaveLeft } from "../turns.ts";
import type { Versions } from "../versions.ts";
import { type ChangeNotifier, changeKey, DUE_KEY, scopeKey, withTopic } from "./change-notifier.ts";
import { CommitBatcher } from "./commits.ts";
import type { Database } from "./database.ts";
import { gaveUpOnServer, isUniqueViolation } from "./errors.ts";
import type { Claim, Heartbeat } from "./heartbeat.ts";
import { survey, take } from "./lines.ts";
import { decode, encode, encoded } from "./names.ts";
import { createSessions, type NewSession } from "./new-sessions.ts";
import { OnlyLine } from "./only-line.ts";
import { type Fields, FORCE_SYNC_COMMIT, LEASE, NOW_MS, OWNED, USE_LIST_INDEXES } from "./schema.ts";

const READ = `SELECT claim, owner_is_temporary, ${OWNED}, ${LEASE} FROM $schema.sessions s WHERE scope = $1 AND session = $2`;

const CREATE = `INSERT INTO $schema.sessions (owner, claim, owner_is_temporary, scope, session, created_at, updated_at, due_at, ${SUMMARY_COLUMNS})
  VALUES ($1, $2, $3, $4, $5, ${NOW_MS}, ${NOW_MS}, NULL, ${SUMMARY_COLUMNS.map((_, i) => `$${i + 6}`)})
  ON CONFLICT DO NOTHING RETURNING ${LEASE}, ${FORCE_SYNC_COMMIT}`;

/**
 * Takes a session, if its generation is still the one that was read and it has no owner. `seq` is returned from
 * here, so that it includes the last commit of the previous owner.
 */
const TAKE = `UPDATE $schema.sessions s SET generation = generation + 1, commits = 0, turn = NULL, place = NULL,
    deaths = ${DEATHS}, owner = $1, claim = $2, owner_is_temporary = $3
  WHERE id = $4 AND generation = $5 AND NOT ${OWNED} RETURNING ${LEASE}, ${FORCE_SYNC_COMMIT}`;

/**
 * Workers are told by the statement itself, which is sooner than the next batch of notifications. It does not wait
 * for the disk: if the server loses it, the next heartbeat drops the claims.
 */
const RELEASE = `WITH released AS (UPDATE $schema.sessions s SET owner = NULL, claim = NULL, place = NULL,
      due_at = coalesce(($3::float8[])[array_position($2::text[], claim)], due_at)
    WHERE id = ANY ((SELECT $1::bigint[])::bigint[]) AND array_position($2::text[], claim) > 0 RETURNING due_at)
  SELECT CASE WHEN count(due_at) > 0 OR $5 THEN pg_notify($4, '${DUE_KEY}') END, set_config('synchronous_commit', 'off', true) FROM released`;

interface Release {
  readonly id: string;
  readonly token: string;
  readonly dueAt: number | undefined;
  /** Whether it frees a place, which other sessions may wait for. */
  readonly hasPlace: boolean;
}

/**
 * Deletes a session with all its data. If another claim has replaced ours, it deletes nothing and selects the
 * id. A retry that finds the session gone writes its owner's row, so that it too waits for a synchronous standby.
 */
const DELETE = `WITH gone AS (DELETE FROM $schema.sessions WHERE id = $1 AND claim = $2 RETURNING id, scope, session),
    events AS (DELETE FROM $schema.events WHERE session_id = (SELECT id FROM gone)),
    agents AS (DELETE FROM $schema.agent_records WHERE session_id = (SELECT id FROM gone)),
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
  readonly #onlyLine = new OnlyLine();
  readonly #newSessions: Batcher<NewSession, boolean>;
  readonly #releases = new Batcher((all: readonly Release[]) => this.#release(all), gaveUpOnServer);
  /** The change key of each held session, by the token of its claim. */
  readonly #held = new Map<string, string>();

  constructor(database: Database, heartbeat: Heartbeat, notifier: ChangeNotifier) {
    this.#database = database;
    this.#heartbeat = heartbeat;
    this.#notifier = notifier;
    this.#commits = new CommitBatcher(database);
    this.#newSessions = new Batcher((all) => this.#create(all), gaveUpOnServer);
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

  create(ref: SessionRef, commit: Commit): Promise<boolean> {
    return this.#newSessions.add(
      { ref, commit },
      weigh(commit.rows.find(({ kind }) => kind === "input")?.data),
    );
  }

  async #create(all: readonly NewSession[]): Promise<boolean[]> {
    const made = await createSessions(this.#database, all, this.#notifier.payloadOf([DUE_KEY]));
    this.#notifier.notify(DUE_KEY, true);
    return made;
  }

  claimDue(query: DueQuery): Promise<Claimed> {
    return this.#database.withRetries(async () => {
      for (let again = false; ; again = true) {
        await this.#heartbeat.renewIfOld();
        this.#heartbeat.startThread();
        const guessed = again ? undefined : await this.#takeOnlyLine(query);
        if (guessed) return guessed;
        const found = await survey(this.#database, query, this.#heartbeat.serverSeconds());
        const { lines, changed, nextAt } = found;
        this.#onlyLine.note(query, found);
        if (changed && (!again || lines.length === 0)) continue;
        const dealt = deal(lines, query);
        const leases = dealt.shares.length > 0 ? (await this.#takeDue(dealt, query))?.leases : [];
        // If other workers were quicker, sessions of other scopes may still be due.
        if (leases && (leases.length > 0 || lines.length === 0 || again))
          return {
            leases,
            more: changed || mayHaveLeft(lines, dealt, leases.length),
            after: dealt.after,
            nextAt,
          };
      }
    });
  }

  async #takeOnlyLine(query: DueQuery): Promise<Claimed | undefined> {
    const line = this.#onlyLine.guess(query);
    if (!line) return undefined;
    const dealt = deal([line], query);
    const taken = await this.#takeDue(dealt, query, query.now);
    if (!taken?.leases.length) return undefined;
    return { ...taken, more: mayHaveLeft([line], dealt, taken.leases.length), after: dealt.after };
  }

  /**
   * `undefined` if another worker took one of the places. Each try has claims of its own: if a reply is lost, the
   * heartbeat gives up the sessions that the try took.
   */
  #takeDue(dealt: Deal, { maxPerScope }: DueQuery, guessedAt?: number): Promise<Claimed | undefined> {
    const heartbeat = this.#heartbeat;
    const prefix = randomIds("claim");
    const tokens = dealt.shares.flatMap(({ places }) => places).map((_, i) => `${prefix}.${i + 1}`);
    const claims = new Map(tokens.map((token) => [token, heartbeat.add(token)]));
    return this.#notifier.recording(async (heard) => {
      try {
        const taken = await take(this.#database, heartbeat.id, prefix, dealt, guessedAt);
        const leases = taken.map(({ token, contents, lease }) =>
          this.#lease(claims.get(token) as Claim, lease, maxPerScope !== undefined, contents, heard),
        );
        return { leases, nextAt: taken[0]?.nextAt };
      } catch (error) {
        if (!isUniqueViolation(error)) throw error;
        return undefined;
      } finally {
        for (const { token, onLost } of claims.values()) if (!onLost) heartbeat.claims.delete(token);
      }
    });
  }

  async #release(all: readonly Release[]): Promise<undefined[]> {
    const columns = (["id", "token", "dueAt"] as const).map((name) => all.map((each) => each[name]));
    await this.#database.prepared(RELEASE, [
      ...columns,
      this.#database.schema,
      all.some(({ hasPlace }) => hasPlace),
    ]);
    return [];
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

  #lease(
    claim: Claim,
    [id, generation, seq, scope, session, dueAt, needs, deaths, versions, priority]: Fields,
    hasPlace = false,
    brought?: Contents,
    heard?: ReadonlySet<string>,
  ): Lease {
    const ref = { scope: decode(scope), session: decode(session) };
    const { token } = claim;
    const held = { ref, id: id as string, token };
    const key = changeKey(ref, "log");
    const written = heard?.has(withTopic(key, "rows")) || heard?.has(scopeKey(ref.scope, "rows"));
    const contents = written ? undefined : brought;
    let onLost: (error: unknown) => void = noop;
    let isLost = false;
    let released = false;
    const forget = (): void => {
      onLost = noop;
      this.#heartbeat.claims.delete(token);
      if (this.#held.delete(token)) this.#notifier.notifyNow(key);
    };
    const end = <T>(write: () => Promise<T>): Promise<T> => {
      claim.onLost = undefined;
      return write().finally(forget);
    };
    this.#held.set(token, key);
    const lose = (): void => {
      this.#held.delete(token);
      isLost = true;
      onLost(sessionLost(ref));
    };
    claim.onLost = lose;
    return {
      ref,
      generation: Number(generation),
      seq: Number(seq),
      due: {
        at: dueAt === null ? null : Number(dueAt),
        needs: (JSON.parse(needs as string) as string[]).map(decode),
        versions: versions ? (JSON.parse(versions) as Versions) : undefined,
        deaths: Number(deaths),
        priority: Number(priority) || undefined,
      },
      contents,
      onLost: (listener) => {
        onLost = listener;
        if (isLost) listener(sessionLost(ref));
      },
      commit: (commit) => {
        // Other workers must be told of a place that is free, which only a release does.
        // Without an event, a commit whose reply is lost could not be confirmed once the session has its next owner.
        const releases = commit.last === true && !hasPlace && commit.events.length > 0;
        if (releases) claim.onLost = undefined;
        return this.#commits.add(held, commit, releases, () => {
          released = releases;
          this.#notifier.notify(key);
          if (commit.rows.some(changesRules)) this.#notifier.notify(scopeKey(ref.scope, "rows"));
        });
      },
      release: async (dueAt) => {
        if (released) forget();
        else await end(() => this.#releases.add({ id: held.id, token, dueAt, hasPlace }));
      },
      delete: async () => {
        const [[stays] = []] = await end(() =>
          this.#database.prepared(DELETE, [id, token, this.#heartbeat.id]),
        );
        if (stays) throw sessionLost(ref);
      },
    };
  }
}
