// Which due sessions a worker gets next.
//
// A due session that has no owner stands in a line, where its `turn` is its due time less its head start. There is a
// line for each scope in each queue, and a queue holds the sessions that need the same agents and have had as many
// deaths. So a worker passes over all that it cannot run, and over a scope that is at its limit, in one step.

import type { Due, DueQuery } from "./store.ts";

/** Each point of priority counts as having been due this much longer. */
const HEAD_START_MS = 60_000;

/** A worker that knows only some of a session's agents leaves it this long to one that knows them all. */
export const PARTLY_KNOWN_MS = 2000;

/** With this many deaths, one more parks a session. */
export const LAST_TRY = 2;

/** At most this many sessions join the lines with one claim. */
export const LINE_UP = 1000;

/** The `turn` of a row of `sessions`. */
export const TURN = `due_at - priority * ${HEAD_START_MS}.0`;

export interface Line {
  readonly queue: string;
  readonly scope: string;
  /** Only sessions that were due by this time are taken from it. */
  readonly dueBy: number;
  readonly deaths: number;
  /** The places that leases hold in its scope. It may be left empty without `maxPerScope`. */
  readonly places: readonly number[];
}

/** What a claim takes from one scope. */
export interface Share {
  readonly scope: string;
  /** One for each session to take: the place that its lease will hold, or `null` without `maxPerScope`. */
  readonly places: (number | null)[];
}

export interface Deal {
  /** The queues to take from, each with its `dueBy`. */
  readonly queues: ReadonlyMap<string, number>;
  readonly shares: readonly Share[];
  /** The scope that had the last turn. */
  readonly after: string | undefined;
}

/** The `dueBy` of a queue for this worker, or `undefined` if it may take none of its sessions. */
export function dueByOf(
  { needs, versions = {}, deaths }: Omit<Due, "at">,
  { names, versions: own = {}, maxDeaths = Infinity, now }: DueQuery,
): number | undefined {
  if (
    deaths > maxDeaths ||
    Object.entries(versions).some(([key, version]) => version > (own[key] ?? version))
  )
    return undefined;
  const known = needs.filter((name) => names.includes(name)).length;
  if (known === needs.length) return Infinity;
  return known > 0 ? now - PARTLY_KNOWN_MS : undefined;
}

function* freePlaces(held: readonly number[], most: number | undefined): Generator<number | null> {
  while (most === undefined) yield null;
  const taken = new Set(held);
  // Places past `most` are those of workers with a higher limit, and count too.
  for (let place = 0; taken.size < most; place++) {
    if (taken.has(place)) continue;
    taken.add(place);
    yield place;
  }
}

/** Scopes take turns in the order of their bytes, which is how the stores list them, beginning past `after`. */
function inTurn(lines: readonly Line[], after = ""): Line[] {
  const last = Buffer.from(after);
  return [...new Map(lines.map((line) => [line.scope, line])).values()]
    .map((line) => ({ line, name: Buffer.from(line.scope) }))
    .map((each) => ({ ...each, round: each.name.compare(last) > 0 ? 0 : 1 }))
    .sort((a, b) => a.round - b.round || a.name.compare(b.name))
    .map(({ line }) => line);
}

/** Whether a claim that took this many may have left a due session. It has not if the only line ran out. */
export function mayHaveLeft(lines: readonly Line[], { shares: [share] }: Deal, taken: number): boolean {
  return lines.length > 1 || taken >= (share?.places.length ?? 0);
}

/** Deals out the worker's room among the scopes, one session at a time. A session on its last try comes alone. */
export function deal(all: readonly Line[], query: DueQuery): Deal {
  const lastTries = all.filter(({ deaths }) => deaths >= LAST_TRY);
  const [lines, limit] = lastTries.length > 0 ? [lastTries, 1] : [all, query.limit ?? 1];
  const hands = inTurn(lines, query.after).map(({ scope, places }) => ({
    free: freePlaces(places, query.maxPerScope),
    share: { scope, places: [] } as Share,
  }));
  let { after } = query;
  let left = limit;
  // A scope that got a session goes to the back.
  const waiting = [...hands];
  for (const hand of waiting) {
    const next = left > 0 ? hand.free.next() : undefined;
    if (!next || next.done) continue;
    hand.share.places.push(next.value);
    waiting.push(hand);
    after = hand.share.scope;
    left--;
  }
  return {
    queues: new Map(lines.map(({ queue, dueBy }) => [queue, dueBy])),
    shares: hands.map(({ share }) => share).filter(({ places }) => places.length > 0),
    after,
  };
}
