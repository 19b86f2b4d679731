import { hasCode, noop } from "../../util/errors.ts";
import { CONTENTS_ROWS } from "../contents.ts";
import { unknownSession } from "../replay.ts";
import { changesRules, WHOLE_SCOPE } from "../rows.ts";
import { DEATHS, DUE_COLUMNS, dueValues, sessionLost } from "../sql.ts";
import type {
  Claimed,
  ClaimOptions,
  Commit,
  Contents,
  DueQuery,
  Lease,
  SessionInfo,
  SessionRef,
} from "../store.ts";
import { EMPTY_SUMMARY, SUMMARY_COLUMNS, summaryValues } from "../summaries.ts";
import { deal, TURN } from "../turns.ts";
import type { Connection } from "./connection.ts";
import { putEvents } from "./events.ts";
import { type DueRow, deadOwners, dueOf, findLines, firstInLine, lineUp, nextDueAt } from "./lines.ts";
import { findRows, purge, putRows, smallRowsOf } from "./records.ts";
import { deleteSession } from "./retention.ts";
import { putSpend } from "./spend.ts";

export interface SessionRow extends SessionRef, Omit<SessionInfo, "owned">, DueRow {
  readonly id: number;
  readonly generation: number;
  readonly commits: number;
  readonly owner: string | null;
  readonly owner_is_temporary: 0 | 1;
}

const TAKE = `INSERT INTO sessions (scope, session, generation, due_at, owner, owner_is_temporary, created_at, updated_at, ${SUMMARY_COLUMNS})
  VALUES (?, ?, 1, NULL, ?, ?, ?, ?, ${SUMMARY_COLUMNS.map(() => "?")})
  ON CONFLICT DO UPDATE SET generation = generation + 1, commits = 0, turn = NULL, place = NULL,
    deaths = ${DEATHS}, owner = excluded.owner, owner_is_temporary = excluded.owner_is_temporary RETURNING *`;

const TAKE_DUE = `UPDATE sessions SET generation = generation + 1, commits = 0, turn = NULL, owner = ?, owner_is_temporary = 0,
  place = ? WHERE id = ? RETURNING *`;

const CREATE = `INSERT INTO sessions (scope, session, seq, created_at, updated_at, due_at, needs, versions, deaths, priority, turn, ${SUMMARY_COLUMNS})
  SELECT ?, ?, ?, ?, ?, *, ${TURN}, ${SUMMARY_COLUMNS.map((_, i) => `?${i + 11}`)} FROM (SELECT ?6 AS due_at, ?7, ?8, ?9, ?10 AS priority)
  WHERE TRUE ON CONFLICT DO NOTHING`;

/** An update names only the columns that change, since SQLite writes the page of every index that has one of them. */
const advance = (more: readonly string[]): string => `UPDATE sessions
  SET commits = ?, seq = coalesce(?, seq), updated_at = coalesce(?, updated_at) ${more.map((column) => `, ${column} = ?`).join("")} WHERE id = ?`;

/** By whether a commit has a summary, and whether it has a due time. */
const ADVANCE = [
  [advance([]), advance(DUE_COLUMNS)],
  [advance(SUMMARY_COLUMNS), advance([...SUMMARY_COLUMNS, ...DUE_COLUMNS])],
] as const;

const RELEASE_AGAIN_MS = 500;

/** Takes sessions for this store, and gives out the right to write them. */
export class Leases {
  readonly #connection: Connection;
  /** The releases that could not be written. Their sessions look owned for as long as this process lives. */
  readonly #unreleased = new Set<() => void>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  claim(ref: SessionRef, { create, temporary }: ClaimOptions): Promise<Lease | "owned" | "temporary"> {
    const connection = this.#connection;
    for (const release of this.#unreleased) this.#release(release).catch(noop);
    return connection.changeWithOthers([], () => {
      const known = connection
        .sql("SELECT * FROM sessions WHERE scope = ? AND session = ?")
        .get(ref.scope, ref.session) as SessionRow | undefined;
      if (!known && !create) throw unknownSession(ref);
      if (known && connection.ownerLocks.isAlive(known.owner))
        return known.owner_is_temporary ? "temporary" : "owned";
      return this.#take(ref, known?.owner, temporary);
    });
  }

  create(ref: SessionRef, commit: Commit): Promise<boolean> {
    return this.#connection.changeWithOthers(["due"], () => this.insert(ref, commit));
  }

  /** `create`, inside a transaction of the caller's. */
  insert({ scope, session }: SessionRef, commit: Commit): boolean {
    const connection = this.#connection;
    const { events, rows, due = { at: null, needs: [], deaths: 0 }, summary = EMPTY_SUMMARY } = commit;
    const now = Date.now();
    const { changes, lastInsertRowid } = connection
      .sql(CREATE)
      .run(scope, session, events.length, now, now, dueValues(due), summaryValues(session, summary));
    if (changes === 0) return false;
    const id = Number(lastInsertRowid);
    putEvents(connection, id, commit);
    putRows(connection, scope, rows, { id });
    return true;
  }

  /** It reads first, so that a worker with nothing to do never takes the database's write lock. */
  async claimDue(query: DueQuery): Promise<Claimed> {
    const connection = this.#connection;
    for (;;) {
      const { dead, nextAt, anyInLine } = await connection.read(() => ({
        dead: deadOwners(connection),
        nextAt: nextDueAt(connection),
        anyInLine: findLines(connection, { ...query, limit: 1 }).length > 0,
      }));
      if (dead.length === 0 && !anyInLine && (nextAt ?? Infinity) > query.now)
        return { leases: [], after: query.after, nextAt };
      const claimed = await connection.changeWithOthers([], () => this.#takeDue(dead, query));
      if (claimed.leases.length > 0) return claimed;
    }
  }

  #takeDue(dead: readonly string[], query: DueQuery): Claimed {
    const connection = this.#connection;
    lineUp(connection, dead, query.now);
    const { queues, shares, after } = deal(findLines(connection, query), query);
    const leases = shares.flatMap(({ scope, places }) => {
      const rules = findRows(connection, scope, {
        session: WHOLE_SCOPE,
        kind: ["rule", "note"],
        state: "",
        limit: CONTENTS_ROWS + 1,
      });
      const scopeRules = rules.length > CONTENTS_ROWS ? undefined : rules;
      return firstInLine(connection, queues, scope, places.length).map((id, i) => {
        const taken = connection.sql(TAKE_DUE).get(connection.ownerLocks.token, places[i], id) as SessionRow;
        return {
          ...this.#lease(taken),
          contents: taken.generation === 1 ? this.#contents(taken, scopeRules) : undefined,
        };
      });
    });
    return { leases, after, nextAt: nextDueAt(connection) };
  }

  #contents({ id, scope, session }: SessionRow, scopeRules: Contents["scopeRules"]): Contents {
    const connection = this.#connection;
    const events = connection
      .sql("SELECT envelope FROM events WHERE session_id = ? ORDER BY seq")
      .pluck()
      .all(id);
    return {
      events: JSON.parse(`[${events}]`) as Contents["events"],
      rows: smallRowsOf(connection, id, { scope, session }),
      scopeRules,
    };
  }

  #take({ scope, session }: SessionRef, deadOwner: string | null | undefined, temporary: boolean): Lease {
    const { ownerLocks } = this.#connection;
    const now = Date.now();
    if (deadOwner) ownerLocks.remove(deadOwner);
    const taken = this.#connection
      .sql(TAKE)
      .get(
        scope,
        session,
        ownerLocks.token,
        Number(temporary),
        now,
        now,
        summaryValues(session, EMPTY_SUMMARY),
      );
    return this.#lease(taken as SessionRow);
  }

  /** If the write fails, say because another program holds the file's lock, it is tried again until it succeeds. */
  async #release(write: () => void): Promise<void> {
    this.#unreleased.delete(write);
    try {
      await this.#connection.changeWithOthers(["log", "due"], write);
    } catch (error) {
      if (!hasCode(error, "closed")) {
        this.#unreleased.add(write);
        const again = (): unknown => this.#unreleased.has(write) && this.#release(write).catch(noop);
        setTimeout(again, RELEASE_AGAIN_MS).unref();
      }
      throw error;
    }
  }

  #lease(taken: SessionRow): Lease {
    const { id, scope, session, generation, seq } = taken;
    const connection = this.#connection;
    const ref = { scope, session };
    const commitsSoFar = (): number => {
      const commits = connection
        .sql("SELECT commits FROM sessions WHERE id = ? AND generation = ? AND owner NOT NULL")
        .pluck()
        .get(id, generation);
      if (commits === undefined) throw sessionLost(ref);
      return commits as number;
    };
    const append = (commit: Commit): void => {
      const { number, events, rows, spend, due, summary } = commit;
      if (commitsSoFar() >= number) return;
      putEvents(connection, id, commit);
      for (const agent of commit.purge) purge(connection, id, agent);
      putRows(connection, scope, rows, { id });
      if (spend) putSpend(connection, id, spend);
      const last = events.at(-1);
      connection
        .sql(ADVANCE[summary ? 1 : 0][due ? 1 : 0])
        .run(
          number,
          last?.seq,
          last && Date.now(),
          summary ? summaryValues(session, summary) : [],
          due ? dueValues(due) : [],
          id,
        );
    };
    return {
      ref,
      generation,
      seq,
      due: dueOf(taken),
      commit: (commit) =>
        connection.changeWithOthers(commit.rows.some(changesRules) ? ["log", "rows"] : ["log"], () =>
          append(commit),
        ),
      release: (dueAt) =>
        this.#release(() => {
          connection
            .sql(
              "UPDATE sessions SET owner = NULL, place = NULL, due_at = coalesce(?, due_at) WHERE id = ? AND generation = ?",
            )
            .run(dueAt, id, generation);
        }),
      delete: () =>
        connection.change(["log"], () => {
          commitsSoFar();
          deleteSession(connection, { id, scope, session });
        }),
    };
  }
}
