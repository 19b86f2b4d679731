// The arithmetic of a limiter: from every process's share, how many calls one of them may start now.
import type { Owners, Share, SharesChange, Use } from "../../../store/limiters.ts";
import type { LimiterOptions } from "./types.ts";

const MINUTE = 60_000;
/** Beyond this many, the uses of one second are kept as one, so that a share stays small at any rate. */
const EXACT_USES = 30;
/** A process that leaves its place untaken for this long, say because it is paused, is passed over until it asks again. */
const OFFER_MS = 2000;

export interface Deal extends SharesChange {
  /** How many of its waiting calls the process may start. */
  readonly granted: number;
  /** The tokens that are reserved for each. */
  readonly reserve: number;
  /** When time alone may next free a place. */
  readonly nextAt: number;
}

export function lastMinute(uses: readonly Use[], now: number): readonly Use[] {
  return (uses[0]?.[0] ?? now) > now - MINUTE ? uses : uses.filter(([at]) => at > now - MINUTE);
}

/** Uses that are kept as one count from the later time, so none leaves the minute early. */
export function withUse(uses: readonly Use[], use: Use): readonly Use[] {
  const [at, starts, tokens] = use;
  if (starts === 0 && tokens === 0) return uses;
  const last = uses.at(-1);
  const step = uses.length < EXACT_USES ? 1 : 1000;
  if (!last || Math.floor(last[0] / step) < Math.floor(at / step)) return [...uses, use];
  return [...uses.slice(0, -1), [Math.max(at, last[0]), last[1] + starts, last[2] + tokens]];
}

export const isEmpty = ({ running, waiting, uses, pausedUntil }: Share, now: number): boolean =>
  running + waiting + uses.length === 0 && pausedUntil <= now;

/** A dead process runs nothing and waits for nothing. Its last minute stands, with the tokens that it never reported. */
function asOf(share: Share, now: number, owners: Owners): Share {
  const uses = lastMinute(share.uses, now);
  if (share.running + share.waiting === 0 || owners.isAlive(share.owner)) return { ...share, uses };
  const { id, estimate, pausedUntil, reserved } = share;
  const ended = { owner: "", running: 0, waiting: 0, reserved: 0 };
  return { id, ...ended, estimate, pausedUntil, uses: withUse(uses, [now, 0, reserved]) };
}

/** How many more calls may start, if each needs `reserve` tokens. */
function roomIn(shares: readonly Share[], limits: LimiterOptions, reserve: number): number {
  let { concurrency = Infinity, perMinute = Infinity, tokensPerMinute = Infinity } = limits;
  for (const { running, reserved, uses } of shares) {
    concurrency -= running;
    tokensPerMinute -= reserved;
    for (const [, starts, tokens] of uses) {
      perMinute -= starts;
      tokensPerMinute -= tokens;
    }
  }
  return Math.max(0, Math.min(concurrency, perMinute, Math.floor(tokensPerMinute / Math.max(1, reserve))));
}

/** Until some process has seen what a call uses, a call reserves the whole minute's tokens, and so runs alone. */
function reserveOf(shares: readonly Share[], { tokensPerMinute = Infinity }: LimiterOptions): number {
  if (tokensPerMinute === Infinity) return 0;
  const known = shares.flatMap(({ estimate }) => estimate ?? []);
  return known.length === 0 ? tokensPerMinute : Math.min(tokensPerMinute, Math.max(...known));
}

/** Gives out `room` evenly among those who want some. What does not divide goes to the first. */
function divide(room: number, wanted: readonly number[]): number[] {
  const given = wanted.map(() => 0);
  for (let left = room; left > 0; ) {
    const open = wanted.flatMap((want, i) => (want > (given[i] as number) ? i : []));
    if (open.length === 0) break;
    const each = Math.max(1, Math.floor(left / open.length));
    for (const i of open) {
      const more = Math.min(each, left, (wanted[i] as number) - (given[i] as number));
      given[i] = (given[i] as number) + more;
      if (left < Infinity) left -= more;
    }
  }
  return given;
}

const withoutOffers = (shares: readonly Share[]): string =>
  JSON.stringify(shares.map((share) => ({ ...share, offeredAt: undefined })));

/**
 * Puts a process's `own` share among the `stored` ones, and starts as many of its waiting calls as are its due.
 * Processes that wait take turns: one that starts a call, or begins to wait, goes to the back.
 */
function dealOnce(
  stored: readonly Share[],
  own: Share,
  limits: LimiterOptions,
  now: number,
  owners: Owners,
): Deal & { readonly othersWait: boolean } {
  const before = stored.find(({ id }) => id === own.id);
  const keepsPlace = before !== undefined && (before.waiting > 0 || own.waiting === 0);
  const line = stored.flatMap((share) =>
    share !== before ? asOf(share, now, owners) : keepsPlace ? own : [],
  );
  if (!keepsPlace) line.push(own);

  const pausedUntil = Math.max(...line.map((share) => share.pausedUntil));
  const reserve = reserveOf(line, limits);
  const lapsed = ({ offeredAt = Infinity }: Share): boolean => offeredAt + OFFER_MS <= now;
  const given = divide(
    pausedUntil > now ? 0 : roomIn(line, limits, reserve),
    line.map((share) => (lapsed(share) ? 0 : share.waiting)),
  );
  const granted = given[line.indexOf(own)] as number;
  const stillOffered = before && own.waiting > 0 && !lapsed(before) ? before.offeredAt : undefined;
  const next = line.flatMap((share, i) => {
    if (share === own) return granted > 0 ? [] : { ...own, offeredAt: stillOffered };
    return lapsed(share) ? share : { ...share, offeredAt: given[i] ? (share.offeredAt ?? now) : undefined };
  });
  if (granted > 0) {
    next.push({
      ...own,
      running: own.running + granted,
      waiting: own.waiting - granted,
      reserved: own.reserved + granted * reserve,
      uses: limits.perMinute === undefined ? own.uses : withUse(own.uses, [now, granted, 0]),
    });
  }

  const shares = next.filter((share) => !isEmpty(share, now));
  const changed = JSON.stringify(shares) !== JSON.stringify(stored);
  const othersWait = shares.some(({ id, waiting }) => waiting > 0 && id !== own.id);
  const times = shares.flatMap(({ uses, offeredAt = Infinity }) => [
    (uses[0]?.[0] ?? Infinity) + MINUTE,
    offeredAt + OFFER_MS,
  ]);
  return {
    othersWait,
    shares: changed ? shares : undefined,
    // Processes whose limits differ disagree about offers, and would wake each other for ever.
    wakes: othersWait && withoutOffers(shares) !== withoutOffers(stored),
    granted,
    reserve,
    nextAt: pausedUntil > now ? pausedUntil : Math.min(...times.filter((at) => at > now)),
  };
}

/** Like `dealOnce`. While no process is in line, and no share is to be cleared away, the order does not matter, so only `own` needs writing. */
export function deal(
  stored: readonly Share[],
  own: Share,
  limits: LimiterOptions,
  now: number,
  owners: Owners,
): Deal {
  const dealt = dealOnce(stored, own, limits, now, owners);
  const { shares, granted, reserve, nextAt } = dealt;
  const isKept = ({ id, owner }: Share): boolean =>
    id === own.id || shares?.some((each) => each.id === id && each.owner === owner) === true;
  if (!shares || stored.some(({ waiting }) => waiting > 0) || !stored.every(isKept)) return dealt;
  const stands = (latest: readonly Share[], alive: Owners): boolean => {
    const again = dealOnce(latest, own, limits, now, alive);
    const sameWait = granted === own.waiting || again.nextAt === nextAt;
    return !again.othersWait && again.granted === granted && again.reserve <= reserve && sameWait;
  };
  return { ...dealt, own: { id: own.id, share: shares.find(({ id }) => id === own.id), stands } };
}
