import type { WaitingFor } from "../../mailbox/schema.ts";
import { handled, noop } from "../../util/errors.ts";
import { checkWaitOptions, limitWait, timedOut, type WaitOptions } from "../../util/wait.ts";
import type { Agent } from "./agent.ts";
import { teamChanged } from "./members.ts";
import type { OpenWait } from "./parts/wait-state.ts";
import { countPersonWait, restartStall } from "./timing.ts";

export interface WaitLimits extends WaitOptions {
  /** When `timeoutMs` is over, if a restart finds that time again. */
  readonly timeoutAt?: number | undefined;
  /** The wait began before a restart, so what ends it may be overdue. */
  readonly resumed?: boolean | undefined;
}

export interface WaitSpec<T> {
  /** Completes "Gave up waiting for …" in the error of a time-out. */
  readonly what: string;
  /** What the agent's card shows. A wait for a `person` or a `budget` also pauses deadlines. */
  readonly waitingFor?: WaitingFor | undefined;
  /** Only for a wait for an event. */
  readonly topic?: string | undefined;
  /** Only for a wait in a `receive()` loop. See `OpenWait`. */
  readonly workBefore?: number | undefined;
  /**
   * Set if the body finds this wait again when it is resumed, so that it needs no process meanwhile: the time at
   * which the wait ends by itself, or `Infinity`. A `timeoutMs` that is not stored cancels this.
   */
  readonly dueAt?: number | undefined;
  /** Starts listening, and returns the function that stops. It must not call `done` or `fail` before it returns. */
  listen(done: (value: T) => void, fail: (error: unknown) => void): () => void;
  /** The value to resolve with when the agent stops. Without it the wait rejects. */
  whenAbandoned?(): T;
}

/** Whether the agent is in its body and nothing blocks it, so that it needs a slot to go on. */
function needsSlot({ status, waits, external, parent }: Agent): boolean {
  const working = status.inBody && status.state.tag !== "stopping";
  return working && !waits.blocked && !external && parent !== undefined;
}

function storedDueAt(dueAt: number | undefined, timeoutAt: number | undefined): number | undefined {
  return dueAt === undefined || timeoutAt === undefined ? undefined : Math.min(dueAt, timeoutAt);
}

function waitsChanged(agent: Agent): void {
  agent.session.persistence?.waitsChanged(agent);
  agent.session.waitingFor.changed(agent);
  teamChanged(agent);
}

/**
 * What a tool or a step must await after `waits.beginWork`, if anything. An agent that gave up its slot only to wait for
 * mail takes one until `endWork`, and its `stallMs` counts meanwhile.
 */
export function roomForWork(agent: Agent): Promise<void> | undefined {
  const { waits, session } = agent;
  if (waits.open.size === 0 || !needsSlot(agent) || waits.ticket?.granted) return backlogOf(agent);
  return new Promise<void>((granted) => waits.retakeSlot(session.slots, granted)).then(() => {
    restartStall(agent);
    waitsChanged(agent);
    return backlogOf(agent);
  });
}

/** `number` is what `waits.beginWork` gave. */
export function endWork(agent: Agent, number: number): void {
  const { waits, status } = agent;
  waits.endWork(number);
  if (!waits.blocked || status.state.tag === "queued") return;
  waits.releaseSlot();
  restartStall(agent);
  waitsChanged(agent);
}

/** Set while the store is so far behind that the agent should wait for it. */
function backlogOf(agent: Agent): Promise<void> | undefined {
  const backlog = agent.session.persistence?.backlog;
  return backlog && underWay(agent, backlog);
}

/**
 * Every wait of an agent goes through here and frees its slot, so agents that wait for each other cannot use up the slots.
 * A time-out or an abort returns at once; the agent then takes the next slot that comes free.
 */
export function wait<T>(agent: Agent, spec: WaitSpec<T>, options: WaitLimits = {}): Promise<T> {
  const own = waitAlone(agent, spec, options);
  if (!agent.nested) return own;
  // The slot is that of the agent which runs it, so that one waits too.
  const listen = (done: () => void): (() => void) => {
    own.then(done, done);
    return noop;
  };
  const { what, waitingFor } = spec;
  const along = waitAlone<void>(
    agent.runner,
    { what, waitingFor, dueAt: Infinity, listen, whenAbandoned: noop },
    {},
  );
  return handled(along.then(() => own));
}

function waitAlone<T>(agent: Agent, spec: WaitSpec<T>, options: WaitLimits): Promise<T> {
  const { waits, session } = agent;
  const promise = new Promise<T>((resolve, reject) => {
    checkWaitOptions(options);
    options.signal?.throwIfAborted();
    const { waitingFor, workBefore, dueAt } = spec;
    const { signal, timeoutMs = Infinity, timeoutAt } = options;
    const forPerson = waitingFor === "person" || waitingFor === "budget";
    let settle: () => void = noop;
    const finish = (): void => {
      unwatch();
      restartStall(agent);
      const backlog = backlogOf(agent);
      if (backlog) void backlog.then(settle);
      else settle();
    };
    const end = (how: () => void): void => {
      if (!waits.end(open)) return;
      settle = how;
      unlisten();
      waitsChanged(agent);
      if (forPerson) countPersonWait(agent, -1);
      // It has a ticket already when a client waited in the name of an agent that is still queued.
      if (!waits.ticket && needsSlot(agent)) waits.retakeSlot(session.slots, finish);
      else finish();
    };
    const endNow = (error: () => unknown): void => {
      end(() => reject(error()));
      waits.proceedWithoutSlot(finish);
    };
    const open: OpenWait = {
      waitingFor,
      topic: spec.topic,
      workBefore,
      abandon: () =>
        end(() => (spec.whenAbandoned ? resolve(spec.whenAbandoned()) : reject(agent.inactiveError))),
      drop() {
        if (!waits.end(open)) return;
        unlisten();
        unwatch();
      },
      dueAt: timeoutMs === Infinity ? dueAt : storedDueAt(dueAt, timeoutAt),
    };
    waits.begin(open);
    if (waits.blocked && agent.status.state.tag !== "queued") waits.releaseSlot();
    restartStall(agent);
    if (forPerson) countPersonWait(agent, 1);
    const unlisten = spec.listen(
      (value) => end(() => resolve(value)),
      (error) => end(() => reject(error)),
    );
    const giveUp = (): void => endNow(() => timedOut(spec.what, timeoutMs));
    const late = (): unknown =>
      session.overdue.turn(timeoutAt ?? session.clock.now(), options)?.then(giveUp) ?? giveUp();
    const left = timeoutAt === undefined ? timeoutMs : timeoutAt - session.clock.now();
    const overdue = options.resumed === true && left <= 0;
    const limits = { signal, timeoutMs: overdue ? undefined : Math.max(0, left) };
    const unwatch = limitWait(session.clock, limits, late, (reason) => endNow(() => reason));
    if (overdue) late();
    waitsChanged(agent);
  });
  return handled(promise);
}

/** Awaits what comes by itself, and soon. A worker keeps the session meanwhile, whatever else its agents wait for. */
export function underWay<T>(agent: Agent, coming: Promise<T>): Promise<T> {
  const { activity, persistence } = agent.session;
  const done = (): void => {
    activity.countUnderWay(-1);
    if (activity.underWay === 0) persistence?.waitsChanged(agent);
  };
  activity.countUnderWay(1);
  coming.then(done, done);
  return coming;
}

/** Resolves once all that the agent has done is durable. */
export function committed(agent: Agent): Promise<void> | undefined {
  const { persistence } = agent.session;
  return persistence && underWay(agent, persistence.committed());
}
