import type { LimiterRef, Owners, Share, Use } from "../../../store/limiters.ts";
import type { Store } from "../../../store/store.ts";
import { type Clock, setAlarm } from "../../../util/clock.ts";
import { hasCode, noop } from "../../../util/errors.ts";
import { randomIds } from "../../../util/ids.ts";
import { type Deal, deal, isEmpty, lastMinute, withUse } from "./limiter-shares.ts";
import type { LimiterOptions } from "./types.ts";

/** A call whose turn the store has not decided after this long counts as waiting. */
const SLOW_STORE_MS = 100;
/** After a failure of the store. */
const RETRY_MS = 1000;
/** How far a smaller call pulls the estimate down. A larger one raises it at once. */
const ESTIMATE_DECAY = 0.2;
const ALONE: Owners = { self: "", isAlive: () => true };

/** One call at a limiter, from its wait to its end. Only the limiter changes it. */
export class Place {
  /** `asking`: the store has yet to say whether it must wait. */
  state: "asking" | "waiting" | "running" | "over" = "asking";
  /** The tokens that it is still expected to report, and those that it has. */
  reserved = 0;
  used = 0;
  readonly scope: string;
  /** Called when it has to wait, and when it may run. With an error, the store has failed, and the place still waits. */
  readonly onChange: (error?: unknown) => void;

  constructor(scope: string, onChange: (error?: unknown) => void) {
    this.scope = scope;
    this.onChange = onChange;
  }
}

/**
 * Lets calls start in turn: so many at once, so many calls and tokens in any minute, and none while the other side has
 * asked for a pause. It is this process's share of the limiter. With a store, the other shares are there, and one
 * round trip tells them of all that has happened here since the last.
 */
export class Limiter {
  readonly limits: LimiterOptions;
  readonly clock: Clock;
  readonly #shared: { readonly store: Store; readonly ref: LimiterRef } | undefined;
  readonly #id = randomIds("share");
  /** The places that wait, by scope. The first scope is served next, and then goes to the back. */
  readonly #queues = new Map<string, Set<Place>>();
  readonly #asking = new Set<Place>();
  #waiting = 0;
  #running = 0;
  #reserved = 0;
  #estimate: number | undefined;
  #uses: readonly Use[] = [];
  #pausedUntil = 0;
  #dealing = false;
  #changed = false;
  #stopTimer: () => void = noop;
  #unwatch: (() => void) | undefined;

  constructor(limits: LimiterOptions, clock: Clock, shared?: { store: Store; ref: LimiterRef }) {
    this.limits = limits;
    this.clock = clock;
    this.#shared = shared;
  }

  /** Whether a new limiter would do as well as this one. */
  get unused(): boolean {
    return !this.#dealing && !this.#changed && isEmpty(this.#share(""), this.clock.now());
  }

  /** Queues the place. Without a store, it is running or waiting when this returns. */
  take(place: Place): void {
    this.#queues.set(place.scope, (this.#queues.get(place.scope) ?? new Set<Place>()).add(place));
    this.#asking.add(place);
    this.#waiting++;
    this.#update();
  }

  /** Ends the call, or leaves the queue. A call that `succeeded` shows how many tokens to expect of the next. */
  release(place: Place, succeeded: boolean): void {
    if (place.state === "over") return;
    if (place.state === "running") {
      this.#running--;
      this.#reserved -= place.reserved;
      if (succeeded && this.limits.tokensPerMinute !== undefined) {
        const known = Math.max(this.#estimate ?? 0, place.used);
        this.#estimate = Math.ceil(known - (known - place.used) * ESTIMATE_DECAY);
      }
    } else this.#dequeue(place);
    place.state = "over";
    place.reserved = 0;
    this.#update();
  }

  /** Counts tokens that the call has reported, in place of those that were reserved for it. */
  settle(place: Place, tokens: number): void {
    const covered = Math.min(place.reserved, tokens);
    place.reserved -= covered;
    place.used += tokens;
    this.#reserved -= covered;
    this.#estimate = Math.max(this.#estimate ?? 0, place.used);
    this.#uses = withUse(this.#uses, [this.clock.now(), 0, tokens]);
    this.#update();
  }

  pauseFor(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, this.clock.now() + ms);
    this.#update();
  }

  #share(owner: string): Share {
    this.#uses = lastMinute(this.#uses, this.clock.now());
    return {
      id: this.#id,
      owner,
      running: this.#running,
      waiting: this.#waiting,
      reserved: this.#reserved,
      estimate: this.#estimate,
      uses: this.#uses,
      pausedUntil: this.#pausedUntil,
    };
  }

  readonly #deal = (shares: readonly Share[], owners: Owners): Deal =>
    deal(shares, this.#share(owners.self), this.limits, this.clock.now(), owners);

  /** Deals never overlap, and a change during one is followed by another. */
  readonly #update = (): void => {
    this.#changed = true;
    if (this.#dealing) return;
    this.#dealing = true;
    if (this.#shared) {
      // Not at once, so that the end of one call and the start of the next share a round trip.
      setImmediate(() => void this.#dealInStore());
      return;
    }
    while (this.#changed) {
      this.#changed = false;
      if (this.#waiting > 0) this.#apply(this.#deal([], ALONE), [...this.#asking]);
      else this.#wakeAt(Infinity);
    }
    this.#dealing = false;
  };

  async #dealInStore(): Promise<void> {
    const { store, ref } = this.#shared as { store: Store; ref: LimiterRef };
    let asked: Place[] = [];
    this.#changed = false;
    const stopTimer = this.clock.setTimer(SLOW_STORE_MS, () => this.#mustWait([...this.#asking]));
    try {
      const dealt = await store.changeLimiter(ref, (shares, owners) => {
        asked = [...this.#asking];
        return this.#deal(shares, owners);
      });
      this.#apply(dealt, asked);
      this.#watch(store, ref);
    } catch (error) {
      this.#fail(error);
      return;
    } finally {
      stopTimer();
      this.#dealing = false;
    }
    if (this.#changed) this.#update();
  }

  #apply({ granted, reserve, nextAt }: Deal, asked: readonly Place[]): void {
    const started: Place[] = [];
    for (const [scope, queue] of this.#queues) {
      if (started.length === granted) break;
      const [place] = queue as unknown as [Place];
      this.#dequeue(place);
      if (this.#queues.delete(scope)) this.#queues.set(scope, queue);
      Object.assign(place, { state: "running", reserved: reserve });
      started.push(place);
    }
    this.#running += started.length;
    this.#reserved += started.length * reserve;
    if (this.limits.perMinute !== undefined)
      this.#uses = withUse(this.#uses, [this.clock.now(), started.length, 0]);
    this.#wakeAt(this.#waiting > 0 ? nextAt : Infinity);
    for (const place of started) place.onChange();
    this.#mustWait(asked);
  }

  #mustWait(places: readonly Place[]): void {
    for (const place of places) {
      if (!this.#asking.delete(place)) continue;
      place.state = "waiting";
      place.onChange();
    }
  }

  #dequeue(place: Place): void {
    const queue = this.#queues.get(place.scope) as Set<Place>;
    queue.delete(place);
    if (queue.size === 0) this.#queues.delete(place.scope);
    this.#asking.delete(place);
    this.#waiting--;
  }

  /** It listens, like its timer, only while a call waits, so that it keeps no process alive. */
  #watch(store: Store, { scope, name }: LimiterRef): void {
    if (this.#waiting === 0) this.#stopWatching();
    else if (!this.#unwatch && this.#waiting > this.#asking.size) {
      this.#unwatch = store.watch({ scope, session: name }, "limiter", this.#update);
      // Another process may have made room just before.
      this.#changed = true;
    }
  }

  #stopWatching(): void {
    this.#unwatch?.();
    this.#unwatch = undefined;
  }

  /** No call starts until the store answers again. A share that could not be saved is saved then, or expires with its lease. */
  #fail(error: unknown): void {
    const closed = hasCode(error, "closed");
    this.#stopWatching();
    this.#wakeAt(closed ? Infinity : this.clock.now() + RETRY_MS);
    this.#mustWait([...this.#asking]);
    const waiting = [...this.#queues.values()].flatMap((queue) => [...queue]);
    for (const place of closed ? waiting : waiting.slice(0, 1)) place.onChange(error);
  }

  #wakeAt(at: number): void {
    this.#stopTimer();
    this.#stopTimer = at === Infinity ? noop : setAlarm(this.clock, at, this.#update);
  }
}
