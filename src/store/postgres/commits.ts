import { hasCode, SealboxError } from "../../util/errors.ts";
import { BY_STATE, LISTED_SESSION } from "../agent-records.ts";
import { changesRules, WHOLE_SCOPE } from "../rows.ts";
import { type Bind, binder, eventJson, sessionLost } from "../sql.ts";
import type { Commit, SessionRef } from "../store.ts";
import type { Database } from "./database.ts";
import { gaveUpOnServer } from "./errors.ts";
import { encodeAll } from "./names.ts";
import {
  AGENT_RECORDS,
  array,
  dueJson,
  lines,
  placeholder,
  recordSteps,
  stampStep,
  tableOf,
} from "./records.ts";
import { FORCE_SYNC_COMMIT, NOW_MS } from "./schema.ts";
import { isSmall, smallStatement } from "./small-commit.ts";
import { spendSteps } from "./spend.ts";
import { ASSIGN_SUMMARY, summaryArrays } from "./summaries.ts";

/** Statements under way at once: the next is built while the server runs the last. */
const IN_FLIGHT = 2;
/** A group takes no further commit once it has this many events and rows. */
const GROUP_SIZE = 5000;

/** With nothing under way, this many commits go as two groups, so that the host and the server work at the same time. */
const SPLIT_FROM = 32;

/**
 * Selects how many commits each claim has made. It is a write so that it waits for a synchronous standby: a commit
 * whose connection ended during that wait can be read on the primary, though no standby has it.
 *
 * After a commit that released its session, another claim may have come at once. Such a commit is known by its last event.
 */
const CONFIRM = `UPDATE $schema.sessions s SET commits = commits
  FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::text[]) c(id, claim, number, seq, envelope)
  WHERE s.id = c.id AND (s.claim = c.claim
    OR c.envelope = (SELECT envelope FROM $schema.events WHERE session_id = c.id AND seq = c.seq))
  RETURNING c.claim, CASE WHEN s.claim = c.claim THEN s.commits ELSE c.number END, ${FORCE_SYNC_COMMIT}`;

/** A session as its owner holds it. */
export interface HeldSession {
  readonly ref: SessionRef;
  readonly id: string;
  readonly token: string;
}

interface Entry extends HeldSession {
  readonly commit: Commit;
  /** The session loses its owner with this commit, which must have an event. It keeps the claim until the next. */
  readonly releases: boolean;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

function commitsLost({ session }: SessionRef): SealboxError {
  return new SealboxError(
    "session_lost",
    `The database has lost the last commits of session "${session}", as a standby that lags does when it is promoted. Open the session again to go on from what is left, and replicate synchronously.`,
  );
}

const touchesScope = ({ commit }: Entry): boolean =>
  commit.rows.some(({ session }) => session === WHOLE_SCOPE);

type PickNumber = (entry: Entry) => number | string | undefined;

/** Gives a function that binds one number of each entry as an array. */
function numbersOf(bind: Bind, entries: readonly Entry[]): (pick: PickNumber) => string {
  return (pick) => array(bind, "bigint", `{${entries.map((entry) => pick(entry) ?? "NULL")}}`);
}

/**
 * Appends the events. JSON has no raw control character, so they travel as lines, with U+001E between commits.
 * `IS TRUE` makes the planner hash `writers`, whose size it underestimates, and not loop over them for each commit.
 */
function eventStep(bind: Bind, group: readonly Entry[]): string {
  const entries = group.filter(({ commit }) => commit.events.length > 0);
  const numbers = numbersOf(bind, entries);
  const texts = entries.map(({ commit }) => commit.events.map((_, i) => eventJson(commit, i)).join("\n"));
  return `appended AS (INSERT INTO $schema.events
    SELECT id, generate_series(first_seq, last_seq), unnest(string_to_array(envelopes, chr(10)))
    FROM (SELECT unnest(${numbers(({ id }) => id)}) AS id,
      unnest(${numbers(({ commit }) => commit.events[0]?.seq)}) AS first_seq,
      unnest(${numbers(({ commit }) => commit.events.at(-1)?.seq)}) AS last_seq,
      unnest((SELECT string_to_array(${bind(texts.join("\x1e"))}, chr(30)))) AS envelopes) c
    WHERE (id IN (SELECT id FROM writers)) IS TRUE)`;
}

/**
 * Deletes the scratch rows of purged agents, except rows that the same commit writes: a statement may touch
 * a row only once. `OFFSET 0` forces an index lookup for each agent. Without it the planner may join, and
 * read every row of a session whose size it underestimates.
 */
function purgeStep(bind: Bind, group: readonly Entry[]): string {
  const purged = group.flatMap(({ id, commit }) => commit.purge.map((agent) => [id, agent] as const));
  const ids = array(bind, "bigint", `{${purged.map(([id]) => id)}}`);
  const agents = array(bind, "text", encodeAll(purged.map(([, agent]) => agent)));
  const rewrites = group.some(({ commit }) => commit.rows.some((row) => tableOf(row) === AGENT_RECORDS));
  return `purged AS (DELETE FROM $schema.agent_records WHERE ctid = ANY (ARRAY(SELECT r.ctid
    FROM unnest(${ids}, ${agents}) p(id, agent), LATERAL (SELECT ctid, kind, row_key FROM $schema.agent_records
      WHERE (state, ${LISTED_SESSION}, agent) = ('scratch', p.id, p.agent) AND ${BY_STATE} OFFSET 0) r
    WHERE (id IN (SELECT id FROM writers)) IS TRUE
      ${rewrites ? "AND (id, kind, row_key) NOT IN (SELECT session_id, kind, row_key FROM given_agent_records)" : ""})))`;
}

/**
 * One statement that writes a group of commits, and selects the ids of the sessions that it wrote
 * (`writers`). It skips a commit whose number is not the session's next, or whose claim has been replaced.
 */
function statementOf(group: readonly Entry[]): [string, unknown[]] {
  const [only] = group;
  if (only && group.length === 1 && !only.releases && isSmall(only.commit))
    return smallStatement(only, only.commit);
  const [bind, values] = binder(placeholder);
  const numbers = numbersOf(bind, group);
  const any = (part: "events" | "purge"): boolean => group.some(({ commit }) => commit[part].length > 0);
  const steps = [
    `writers AS (UPDATE $schema.sessions s SET commits = c.number, owner = CASE WHEN c.releases = 0 THEN s.owner END, seq = coalesce(c.seq, s.seq),
       updated_at = CASE WHEN c.seq IS NULL THEN s.updated_at ELSE ${NOW_MS} END,
       due_at = CASE WHEN c.due IS NULL THEN s.due_at ELSE (c.due->>'at')::float8 END,
       versions = CASE WHEN c.due IS NULL THEN s.versions ELSE c.due->'versions' END,
       needs = coalesce(c.due->'needs', s.needs), deaths = coalesce((c.due->>'deaths')::integer, s.deaths),
       priority = coalesce((c.due->>'priority')::integer, s.priority), ${ASSIGN_SUMMARY}
     FROM unnest(${numbers(({ id }) => id)}, ${array(bind, "text", encodeAll(group.map(({ token }) => token)))},
       ${numbers(({ commit }) => commit.number)}, ${numbers(({ commit }) => commit.events.at(-1)?.seq)},
       ${numbers(({ releases }) => Number(releases))},
       (SELECT array_replace(${lines(
         bind,
         group.map(({ commit }) => dueJson(commit.due) ?? "-"),
       )}, '-', NULL)::jsonb[]),
       ${summaryArrays(
         bind,
         group.map(({ ref, commit }) => [ref.session, commit.summary]),
       )}) c(id, claim, number, seq, releases, due, summary, search)
     WHERE s.id = c.id AND s.claim = c.claim AND s.commits = c.number - 1 RETURNING s.id, s.scope, s.session)`,
  ];
  if (any("events")) steps.push(eventStep(bind, group));
  steps.push(
    ...recordSteps(
      bind,
      group.map(({ id, ref, commit }) => ({ writer: id, scope: ref.scope, rows: commit.rows })),
    ),
  );
  const spend = group.flatMap(({ id, commit }) => commit.spend?.map((row) => [id, row] as const) ?? []);
  if (spend.length > 0) steps.push(...spendSteps(bind, spend));
  if (any("purge")) steps.push(purgeStep(bind, group));
  if (group.some(({ commit }) => commit.rows.some(changesRules))) steps.push(stampStep("session = ''"));
  return [`WITH ${steps.join(", ")} SELECT id, ${FORCE_SYNC_COMMIT} FROM writers`, values];
}

function valuesToConfirm(entries: readonly Entry[]): unknown[] {
  return [
    entries.map(({ id }) => id),
    entries.map(({ token }) => token),
    entries.map(({ commit }) => commit.number),
    entries.map(({ commit }) => commit.events.at(-1)?.seq),
    entries.map(({ commit, releases }) => (releases ? eventJson(commit, commit.events.length - 1) : null)),
  ];
}

/** Sends the commits of many sessions as one statement, so that neither connections nor syncs grow with sessions. */
export class CommitBatcher {
  readonly #database: Database;
  #waiting: Entry[] = [];
  #inFlight = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Calls `onWritten` just before it resolves. */
  add(
    { ref, id, token }: HeldSession,
    commit: Commit,
    releases: boolean,
    onWritten: () => void,
  ): Promise<void> {
    return new Promise((done, reject) => {
      const resolve = (): void => done(onWritten());
      const isFirst = this.#waiting.push({ ref, id, token, commit, releases, resolve, reject }) === 1;
      if (commit.endsTurn) this.#flush();
      // Waiting for the end of this turn of the event loop lets other sessions' commits join the group.
      else if (isFirst) setImmediate(() => this.#flush());
    });
  }

  #flush(): void {
    while (this.#inFlight < IN_FLIGHT && this.#waiting.length > 0) {
      const { length } = this.#waiting;
      const most = this.#inFlight++ === 0 && length >= SPLIT_FROM ? length / 2 : length;
      void this.#send(this.#nextGroup(most)).then(() => {
        this.#inFlight--;
        this.#flush();
      });
    }
  }

  /**
   * Takes waiting commits in order: at most one for each session, and at most one that writes scope-wide
   * rows, since a statement may touch a row only once.
   */
  #nextGroup(most: number): Entry[] {
    const taken = new Set<string>();
    let size = 0;
    const full = this.#waiting.findIndex((entry, i) => {
      const wide = touchesScope(entry);
      if (i >= most || size >= GROUP_SIZE || taken.has(entry.id) || (wide && taken.has("scope"))) return true;
      taken.add(entry.id);
      if (wide) taken.add("scope");
      size += entry.commit.events.length + entry.commit.rows.length;
      return false;
    });
    return this.#waiting.splice(0, full === -1 ? this.#waiting.length : full);
  }

  async #send(group: readonly Entry[]): Promise<void> {
    const { query, prepared } = this.#database;
    try {
      const written = new Set((await prepared(...statementOf(group))).map(([id]) => id));
      const others = group.filter(({ id }) => !written.has(id));
      const current = others.length ? await query(CONFIRM, valuesToConfirm(others)) : [];
      const commitsOf = new Map(current.map(([token, commits]) => [token, Number(commits)]));
      for (const { id, token, ref, commit, resolve, reject } of group) {
        const commits = commitsOf.get(token);
        // A commit that was skipped has still succeeded if an earlier try wrote it and the reply was lost.
        if (written.has(id) || (commits !== undefined && commits >= commit.number)) resolve();
        else reject(commits === undefined ? sessionLost(ref) : commitsLost(ref));
      }
    } catch (error) {
      const outage = hasCode(error, "closed") || gaveUpOnServer(error);
      if (outage || group.length === 1) for (const { reject } of group) reject(error);
      // One session's bad commit must not fail the others'.
      else for (const entry of group) await this.#send([entry]);
    }
  }
}
