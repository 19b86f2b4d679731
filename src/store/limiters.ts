// What the stores keep of a limiter. The shapes are part of the stored format.

export interface LimiterRef {
  /** `""` for a limiter that all scopes share. */
  readonly scope: string;
  readonly name: string;
}

/** The calls that started, and the tokens that were reported, at a time or just before it. */
export type Use = readonly [at: number, starts: number, tokens: number];

/** One process's part in a limiter. The process always writes all of it, so a repeat or a lost write does no harm. */
export interface Share {
  readonly id: string;
  /** The store that wrote it, under whose lease its calls run and wait. `""` once that is known to have ended. */
  readonly owner: string;
  readonly running: number;
  readonly waiting: number;
  /** The tokens that its running calls are still expected to report. */
  readonly reserved: number;
  /** How many tokens it expects of a call, once it has seen one. */
  readonly estimate?: number | undefined;
  /** Its last minute, oldest first. */
  readonly uses: readonly Use[];
  /** From a `Retry-After`. No process starts a call before this time. */
  readonly pausedUntil: number;
  /** Since when the others have left a place free for it. */
  readonly offeredAt?: number | undefined;
}

export interface Owners {
  /** The name of this store's own lease. */
  readonly self: string;
  isAlive(owner: string): boolean;
}

/**
 * A change of the caller's share alone. A store may write it without knowing the latest of the others, so that busy
 * processes do not make each other try again, and ask afterwards whether it stands. If not, `change` is called again.
 */
export interface OwnChange {
  readonly id: string;
  /** `undefined` removes it. */
  readonly share: Share | undefined;
  stands(shares: readonly Share[], owners: Owners): boolean;
}

export interface SharesChange {
  /** In the order in which they are served. `undefined` leaves them as they are. */
  readonly shares: readonly Share[] | undefined;
  /** Whether the limiter's watchers should hear of it. */
  readonly wakes: boolean;
  readonly own?: OwnChange | undefined;
}

/** It may be called several times, so it must change nothing itself. */
export type ChangeShares<T extends SharesChange> = (shares: readonly Share[], owners: Owners) => T;
