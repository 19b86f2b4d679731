/** Runs one statement, or several as one transaction if there are no values. Each field comes as text. */
export type Query = (sql: string, values?: readonly unknown[]) => Promise<Fields[]>;
export type Fields = (string | null)[];

/** By the server's clock, so that the hosts' clocks need not agree. */
export const NOW_MS = "(extract(epoch FROM now()) * 1000)::bigint";

/**
 * A condition that every record meets. The indexes for listing are partial on it, so only a query that
 * includes it can use them. A lookup by key must leave it out: for a session that grew since the last
 * ANALYZE, the planner would pick such an index and read the whole session.
 */
export const USE_LIST_INDEXES = "seq >= 0";

/**
 * Whether the session `s` has a live owner at `time`. Nobody can renew a lease while the server is down, so a lease
 * counts from the server's start at the earliest, and none expires in the grace period after an outage
 * (`$in_grace`, which `Database` fills in).
 */
export const ownedAt = (time: string): string => `EXISTS (SELECT FROM $schema.owners o
  WHERE o.id = s.owner AND ($in_grace OR greatest(o.seen_at, pg_postmaster_start_time()) + o.lease > ${time}))`;

export const OWNED = ownedAt("now()");

/** Selected by a statement that writes, it makes that commit wait for the disk even if the server's default does not. */
export const FORCE_SYNC_COMMIT =
  "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

/** The columns that a lease is made from. */
export const LEASE = "id, generation, seq, scope, session, due_at, needs, deaths, versions, priority";
