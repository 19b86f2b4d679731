import { hasCode, noop } from "../../util/errors.ts";
import { unknownSession } from "../replay.ts";
import { changesRules } from "../rows.ts";
import { DEATHS, sessionLost } from "../sql.ts";
import type { ClaimOptions, Commit, DueQuery, Lease, NoneDue, SessionInfo, SessionRef } from "../store.ts";
import { EMPTY_SUMMARY, SUMMARY_COLUMNS, summaryValues } from "../summaries.ts";
import type { Versions } from "../versions.ts";
import type { Connection } from "./connection.ts";
import { putEvents } from "./events.ts";
import { putRows } from "./records.ts";
import { deleteSession } from "./retention.ts";
import { putSpend } from "./spend.ts";
import { SET_SUMMARY } from "./summaries.ts";

export interface SessionRow extends SessionRef, Omit<SessionInfo, "owned"> {
  readonly id: number;
  readonly generation: number;
  readonly commits: number;
  readonly owner: string | null;
  readonly owner_is_temporary: 0 | 1;
  readonly due_at: number | null;
  readonly needs: string;
  readonly versions: string | null;
  readonly deaths: number;
}

const TAKE = `INSERT INTO sessions (scope, session, generation, due_at, owner, owner_is_temporary, created_at, updated_at, ${SUMMARY_COLUMNS})
  VALUES (?, ?, 1, NULL, ?, ?, ?, ?, ${SUMMARY_COLUMNS.map(() => "?")})
  ON CONFLICT DO UPDATE SET generation = generation + 1, commits = 0,
    deaths = ${DEATHS}, owner = excluded.owner, owner_is_temporary = excluded.owner_is_temporary RETURNING *`;

const FIRST_DUE = `SELECT * FROM sessions INDEXED BY sessions_by_due
  WHERE due_at <= :now AND (:scope IS NULL OR scope = :scope) AND (:maxDeaths IS NULL OR ${DEATHS} <= :maxDeaths)
    AND (owner IS NULL OR owner NOT IN (SELECT value FROM json_each(:alive)))
    AND NOT EXISTS (SELECT 1 FROM json_each(needs) WHERE value NOT IN (SELECT value FROM json_each(:names)))
    AND (versions IS NULL OR NOT EXISTS (SELECT 1 FROM json_each(versions) run JOIN json_each(:versions) own
      ON own.key = run.key WHERE run.value > own.value))
  ORDER BY due_at LIMIT 1`;

const NEXT_DUE = "SELECT due_at FROM sessions WHERE due_at > ? AND owner IS NULL ORDER BY due_at LIMIT 1";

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
    return connection.change([], () => {
      const known = connection
        .sql("SELECT * FROM sessions WHERE scope = ? AND session = ?")
        .get(ref.scope, ref.session) as SessionRow | undefined;
      if (!known && !create) throw unknownSession(ref);
      if (known && connection.ownerLocks.isAlive(known.owner))
        return known.owner_is_temporary ? "temporary" : "owned";
      return this.#take(ref, known?.owner, temporary);
    });
  }

  /** It reads first, so that a worker with nothing to do never takes the database's write lock. */
  async claimDue(query: DueQuery): Promise<Lease | NoneDue> {
    const connection = this.#connection;
    const take = (): Lease | undefined => {
      const due = this.#firstDue(query);
      return due && this.#take(due, due.owner, false);
    };
    const lease = (await connection.read(() => this.#firstDue(query))) && (await connection.change([], take));
    return (
      lease ??
      connection.read(() => ({
        nextAt: connection.sql(NEXT_DUE).pluck().get(query.now) as number | undefined,
      }))
    );
  }

  /** Only the system knows whether an owner is alive, so the query is repeated without each that is. */
  #firstDue({ now, scope, maxDeaths, names, versions = {} }: DueQuery): SessionRow | undefined {
    const connection = this.#connection;
    for (const alive: (string | null)[] = []; ; ) {
      const values = {
        now,
        scope,
        maxDeaths,
        names: JSON.stringify(names),
        versions: JSON.stringify(versions),
        alive: JSON.stringify(alive),
      };
      const first = connection.sql(FIRST_DUE).get(values) as SessionRow | undefined;
      if (!first || !connection.ownerLocks.isAlive(first.owner)) return first;
      alive.push(first.owner);
    }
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
      await this.#connection.change(["log", "due"], write);
    } catch (error) {
      if (!hasCode(error, "closed")) {
        this.#unreleased.add(write);
        const again = (): unknown => this.#unreleased.has(write) && this.#release(write).catch(noop);
        setTimeout(again, RELEASE_AGAIN_MS).unref();
      }
      throw error;
    }
  }

  #lease({ id, scope, session, generation, seq, due_at, needs, versions, deaths }: SessionRow): Lease {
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
      const { number, events, purge, rows, spend, due, summary } = commit;
      if (commitsSoFar() >= number) return;
      putEvents(connection, id, commit);
      const remove = connection.sql(
        "DELETE FROM records WHERE scope = ? AND session = ? AND agent = ? AND state = 'scratch'",
      );
      for (const agent of purge) remove.run(scope, session, agent);
      putRows(connection, scope, rows);
      if (spend) putSpend(connection, id, spend);
      const last = events.at(-1);
      connection
        .sql(
          "UPDATE sessions SET commits = ?, seq = coalesce(?, seq), updated_at = coalesce(?, updated_at) WHERE id = ?",
        )
        .run(number, last?.seq, last && Date.now(), id);
      if (summary) connection.sql(`${SET_SUMMARY} WHERE id = ?`).run(summaryValues(session, summary), id);
      if (due) {
        connection
          .sql("UPDATE sessions SET due_at = ?, needs = ?, versions = ?, deaths = ? WHERE id = ?")
          .run(due.at, JSON.stringify(due.needs), JSON.stringify(due.versions) ?? null, due.deaths, id);
      }
    };
    return {
      ref,
      generation,
      seq,
      due: {
        at: due_at,
        needs: JSON.parse(needs) as string[],
        versions: versions ? (JSON.parse(versions) as Versions) : undefined,
        deaths,
      },
      lost: new AbortController().signal,
      commit: (commit) =>
        connection.change(commit.rows.some(changesRules) ? ["log", "rows"] : ["log"], () => append(commit)),
      release: (dueAt) =>
        this.#release(() => {
          connection
            .sql(
              "UPDATE sessions SET owner = NULL, due_at = coalesce(?, due_at) WHERE id = ? AND generation = ?",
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
