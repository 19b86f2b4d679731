import { type Reach, StoredSchedule } from "../../../client/schedule-record.ts";
import { latestTime, timesOf } from "../../../schedules/times.ts";
import { EVERY_SESSION } from "../../../store/store.ts";
import { hasCode, noop, type Report } from "../../../util/errors.ts";

const AT_ONCE = 256;
/** How long other workers leave a schedule to the one that took it. */
const TAKEN_MS = 10_000;
/** A due time that no worker came to within this long was missed. */
const MISSED_MS = 5 * 60_000;
/** After a failure of the store, and the shortest pause between two looks at a run that missed times wait for. */
const RETRY_MS = 1000;
const LONGEST_PAUSE_MS = 60_000;
/** Another worker is just taking what is due. */
const TAKEN_BY_OTHER_MS = 20;

function sayThatItWaits(schedule: StoredSchedule): Promise<void> {
  return schedule.tellLastRun({
    op: "notify",
    title: `Schedule "${schedule.row.name}" is skipped until this run ends`,
    body: 'A due time has come while this run is under way. Answer what it waits for or cancel it, or set overlap to "allow" or "replace".',
  });
}

/** Deals with the schedule's first due time, or with all that were missed. Of several workers that do so at once, one succeeds. */
async function fire(schedule: StoredSchedule, now: number): Promise<unknown> {
  const { cron, time_zone, next_at: first, catch_up, overlap, skipped } = schedule.record;
  // A worker whose clock is ahead has taken it and died, or left it to look again.
  if (first === undefined || first > now) return schedule.save({});
  const next = await timesOf(cron, time_zone);
  const at = catch_up === "all" ? first : latestTime(next, first, now);
  const onward = { last_at: at, next_at: next(at) };
  if (catch_up === "none" && now - at > MISSED_MS) return schedule.save(onward);
  if (!schedule.busy || overlap !== "skip") return schedule.start({ at }, { ...onward, started_at: now });
  const { started_at = 0 } = schedule.record;
  // A time that was already due when the last run started is caught up after that run, and is not skipped.
  if (catch_up === "all" && at <= started_at) {
    if ((next(started_at) ?? Infinity) <= now && now - started_at > MISSED_MS) await sayThatItWaits(schedule);
    const pause = Math.min(Math.max(RETRY_MS, (now - started_at) / 4), LONGEST_PAUSE_MS);
    return schedule.save({}, { dueAt: now + pause });
  }
  await sayThatItWaits(schedule);
  return schedule.save({ ...onward, skipped: skipped + 1 });
}

/** Fires due schedules until it is stopped. Between changes in the store it only keeps one timer. */
export class Firing {
  readonly #reach: Reach;
  readonly #scope: string | undefined;
  readonly #report: Report;
  /** Those that wait for the owner of their last run, and must not hold up the others. */
  readonly #slow = new Set<Promise<unknown>>();
  readonly #unwatch: () => void;
  #round: Promise<void> | undefined;
  #again = false;
  #stopped = false;
  #stopTimer: () => void = noop;

  constructor(reach: Reach, scope: string | undefined, report: Report) {
    this.#reach = reach;
    this.#scope = scope;
    this.#report = report;
    this.#unwatch = reach.store.watch(EVERY_SESSION, "schedules", this.#wake);
    this.#wake();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#unwatch();
    await this.#round;
    this.#stopTimer();
    await Promise.all(this.#slow);
  }

  /** Rounds never overlap, and a wake during one is followed by another. */
  readonly #wake = (): void => {
    this.#again = true;
    this.#round ??= this.#fireAll();
  };

  async #fireAll(): Promise<void> {
    // Lets `#round` be set before it is cleared below.
    await undefined;
    try {
      while (this.#again && !this.#stopped) {
        this.#again = false;
        await this.#fireSome();
      }
    } catch (error) {
      if (hasCode(error, "closed")) this.#stopped = true;
      if (!this.#stopped) this.#report(error);
      this.#wakeIn(this.#stopped ? undefined : RETRY_MS);
    }
    this.#round = undefined;
  }

  async #fireSome(): Promise<void> {
    const { store, clock } = this.#reach;
    const now = clock.now();
    const query = { now, scope: this.#scope, limit: AT_ONCE, until: now + TAKEN_MS };
    const { rows, nextAt } = await store.schedules.takeDue(query);
    if (rows.length === 0)
      return this.#wakeIn(
        nextAt === undefined ? nextAt : nextAt > now ? nextAt - clock.now() : TAKEN_BY_OTHER_MS,
      );
    this.#again = true;
    const quick: Promise<unknown>[] = [];
    for (const row of rows) {
      const schedule = new StoredSchedule(this.#reach, row);
      const fired = fire(schedule, now)
        .catch((error: unknown) => hasCode(error, "closed") || this.#report(error))
        .finally(() => this.#slow.delete(fired));
      const waits = schedule.busy && schedule.record.overlap !== "allow" && this.#slow.size < AT_ONCE;
      if (waits) this.#slow.add(fired);
      else quick.push(fired);
    }
    await Promise.all(quick);
  }

  #wakeIn(ms: number | undefined): void {
    this.#stopTimer();
    this.#stopTimer = ms === undefined ? noop : this.#reach.clock.setTimer(Math.max(0, ms), this.#wake);
  }
}
