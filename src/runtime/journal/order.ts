import { sleep } from "../../util/clock.ts";
import { noop } from "../../util/errors.ts";
import { onAbort } from "../../util/wait.ts";
import { underWay } from "../kernel/waits.ts";
import type { Call } from "./call.ts";
import { afterDrain, currentDrain } from "./drains.ts";
import type { Entry } from "./entry.ts";
import type { Frame } from "./frame.ts";
import { observers } from "./observer.ts";

/**
 * How long a replay waits for a recorded call that followed an await outside `ctx`, plus twice what that await took.
 */
const PATIENCE_MS = 5000;
const MOST_PATIENCE_MS = 60_000;
/** After this many results in a row, timers and sockets get their turn. */
const BURST = 512;

interface Turn {
  readonly place: number;
  /** `true` if it gives the frame a result, and `false` if it only lets a new call start. */
  readonly hands: boolean;
  readonly go: () => void;
  ready: boolean;
}

/**
 * Hands a frame its results one at a time, in the order of their places. That holds in the first run, whichever
 * commit ends first, and in a replay, in whatever order the calls are made. Each result gets a drain of its own (see
 * drains.ts). So the code between them runs in the same order every time, and `Promise.race` has the same winner.
 */
export class Order {
  readonly #frame: Frame;
  readonly #turns: Turn[] = [];
  #handed = 0;
  #handedAt: number;
  #handedIn: number;
  #count = 0;
  #scheduled = false;
  #stopWaiting: (() => void) | undefined;

  constructor(frame: Frame, began: { readonly at: number; readonly drain: number }) {
    this.#frame = frame;
    this.#handedAt = began.at;
    this.#handedIn = began.drain;
  }

  /** The place of the last result that was handed over. */
  get handed(): number {
    return this.#handed;
  }

  /** Set if the running code has come from an await outside `ctx`: the milliseconds since the last result. */
  get late(): number | undefined {
    const { clock } = this.#frame.agent.session;
    return this.#handedIn === currentDrain() ? undefined : Math.max(0, clock.now() - this.#handedAt);
  }

  /** Whether a recorded result is still to be handed over, or a new call still waits for the last of those. */
  get replaying(): boolean {
    return (this.#turns[0]?.place ?? Infinity) <= this.#frame.journal.recordEnd;
  }

  /** Resolves after every turn with an earlier place, and not before `ready` has settled. */
  turn(place: number, hands: boolean, ready?: Promise<unknown>): Promise<void> {
    return new Promise((go) => {
      const turn = { place, hands, go, ready: !ready };
      const turns = this.#turns;
      let index = turns.length;
      while (index > 0 && (turns[index - 1] as Turn).place > place) index--;
      turns.splice(index, 0, turn);
      if (!ready) return this.goOn();
      const done = (): void => {
        turn.ready = true;
        this.goOn();
      };
      underWay(this.#frame.agent, ready).then(done, done);
    });
  }

  /** Call it when something has changed that the first turn may be waiting for. */
  goOn(): void {
    this.#stopWaiting?.();
    if (this.#scheduled || (this.#turns.length === 0 && !this.#frame.owesCall)) return;
    this.#scheduled = true;
    if (++this.#count % BURST === 0) void this.#afterImmediate().then(this.#next);
    else afterDrain(this.#next);
  }

  readonly #next = (): void => {
    this.#scheduled = false;
    const { agent, journal, replay } = this.#frame;
    const [first] = this.#turns;
    if (!first) this.#waitForOwnAwait();
    if (!first?.ready) return;
    // A new call waits for the divergence by itself. In line here, it would hold back the results of calls under way.
    if (journal.settling && first.hands && first.place <= journal.recordEnd)
      return void journal.settling.then(() => this.goOn());
    const missing = agent.active ? replay?.missingBefore(first.place) : undefined;
    if (missing) this.#waitFor(missing, first.place);
    else this.#hand(first);
  };

  #hand(first: Turn): void {
    this.#turns.shift();
    if (first.hands) {
      this.#handed = Math.max(this.#handed, first.place);
      this.#handedAt = this.#frame.agent.session.clock.now();
      this.#handedIn = currentDrain();
    }
    first.go();
    this.goOn();
  }

  /** Gives the body time to make a call that it had made by now in the first run. If it does not, its code has changed. */
  #waitFor(missing: Call, place: number): void {
    const { late = 0 } = missing.entry;
    const patient = this.#followsOwnAwait(missing.entry);
    this.#wait(patient ? Math.min(PATIENCE_MS + 2 * late, MOST_PATIENCE_MS) : 0, () => {
      this.#frame.replay?.passOver(place, (entry) => patient || !this.#followsOwnAwait(entry));
      this.goOn();
    });
  }

  /**
   * With no result to hand over, the code may be in an await outside `ctx` on the way to a call that it owes. That
   * counts as under way, so that a suspend, and the timers and mail that are overdue, wait until it has got there.
   */
  #waitForOwnAwait(): void {
    const { agent, replay, open, owesCall } = this.#frame;
    // A check that only replays has no timers or mail to hold back, and never lets a body end.
    if (!owesCall || agent.status.signal.aborted || observers.get(agent.session)?.onlyReplays) return;
    const missing = replay?.missingBefore(Infinity);
    if (open === 0 || (missing && this.#followsOwnAwait(missing.entry))) this.#wait(PATIENCE_MS, noop);
  }

  /** Whether the call came after an await outside `ctx`, and the code has all the results that it had then. */
  #followsOwnAwait(entry: Entry): boolean {
    const { late, after = 0 } = entry;
    return late !== undefined && after <= this.#handed && !this.#frame.replay?.mayFollowRetried(entry);
  }

  /** Calls `giveUp` after `ms`, or with 0 in the event loop's next turn, unless `goOn` is called first. */
  #wait(ms: number, giveUp: () => void): void {
    const { agent } = this.#frame;
    const stop = new AbortController();
    const unlisten = ms > 0 ? onAbort(agent.status.signal, () => this.goOn()) : noop;
    const stopWaiting = (): void => {
      this.#stopWaiting = undefined;
      unlisten();
      stop.abort();
    };
    this.#stopWaiting = stopWaiting;
    const waited =
      ms > 0 ? underWay(agent, sleep(agent.session.clock, ms, stop.signal)) : this.#afterImmediate();
    void waited.then(() => stop.signal.aborted || giveUp());
  }

  #afterImmediate(): Promise<void> {
    return underWay(this.#frame.agent, new Promise((resolve) => setImmediate(resolve)));
  }
}
