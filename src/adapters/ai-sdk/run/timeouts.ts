import { setMaxListeners } from "node:events";
import { systemClock } from "../../../util/clock.ts";
import { Countdown } from "../../../util/countdown.ts";
import { noop } from "../../../util/errors.ts";

/**
 * A time limit for each step of a run: one model call and its tools. The SDK's own cannot be paused. This
 * one runs only while the model or a tool is at work, so waiting for a person does not use it up.
 */
export class StepTimer {
  readonly #controller = new AbortController();
  readonly #countdown: Countdown;
  #working = 0;

  constructor(ms: number) {
    const expire = (): void =>
      this.#controller.abort(new DOMException(`Step timeout of ${ms}ms exceeded`, "TimeoutError"));
    this.#countdown = new Countdown(systemClock, { total: ms, left: ms }, expire);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Starts the time afresh, and then does as `work`. */
  nextStep(): () => void {
    this.#countdown.restart(false);
    return this.work();
  }

  /** Counts time until the returned function is first called. */
  work(): () => void {
    let stop = (): void => {
      stop = noop;
      this.#countdown.setRunning(--this.#working > 0);
    };
    this.#countdown.setRunning(++this.#working > 0);
    return () => stop();
  }
}

/**
 * The signal for one tool call. The SDK starts its time-out for a tool before the approval, and gives it
 * only as part of a signal. This signal follows that one, but first gives back the time spent waiting.
 */
export class ToolTimer {
  readonly #controller = new AbortController();
  readonly #given: AbortSignal | undefined;
  readonly #run: AbortSignal | undefined;
  readonly #steps: StepTimer | undefined;
  readonly #calledAt = systemClock.now();
  #workingSince: number | undefined;
  #rest: Countdown | undefined;
  #stopWork = noop;
  #stopped = false;

  /** `given` is the SDK's signal for the call. `run` is that of the model call which asked for it. */
  constructor(given: AbortSignal | undefined, run: AbortSignal | undefined, steps: StepTimer | undefined) {
    this.#given = given;
    this.#run = run;
    this.#steps = steps;
    if (given?.aborted) this.#abort();
    // Each call of one reply listens to these, and Node warns of a leak from the eleventh on.
    for (const signal of [given, run]) if (signal) setMaxListeners(0, signal);
    given?.addEventListener("abort", this.#onAbort);
    run?.addEventListener("abort", this.#abort);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** The wait is over, and the tool runs. */
  start(): void {
    this.#workingSince = systemClock.now();
    this.#rest?.setRunning(true);
    this.#stopWork = this.#steps?.work() ?? noop;
  }

  stop(): void {
    this.#stopped = true;
    this.#given?.removeEventListener("abort", this.#onAbort);
    this.#run?.removeEventListener("abort", this.#abort);
    this.#rest?.setRunning(false);
    this.#stopWork();
  }

  readonly #abort = (): void =>
    this.#controller.abort(this.#run?.aborted ? this.#run.reason : this.#given?.reason);

  readonly #onAbort = (): void => {
    // When the whole run times out, its signal may be aborted just after the tool's.
    if (this.#run && this.#given?.reason?.name === "TimeoutError") queueMicrotask(this.#extend);
    else this.#abort();
  };

  readonly #extend = (): void => {
    if (this.#stopped || this.signal.aborted) return;
    const waited = (this.#workingSince ?? systemClock.now()) - this.#calledAt;
    this.#rest = new Countdown(systemClock, { total: waited, left: waited }, this.#abort);
    this.#rest.setRunning(this.#workingSince !== undefined);
  };
}
