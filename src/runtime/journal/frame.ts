import { AsyncLocalStorage } from "node:async_hooks";
import { Recent } from "../../util/recent.ts";
import { onAbort } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Call } from "./call.ts";
import { currentDrain } from "./drains.ts";
import type { Operation } from "./entry.ts";
import type { Journal } from "./journal.ts";
import { observers } from "./observer.ts";
import { Order } from "./order.ts";
import type { Replay } from "./replay.ts";
import { Reports } from "./reports.ts";

/** How many names of steps and children a frame remembers for `couldSwap`. */
const USES = 4096;
/**
 * How long a function still counts as running once its only open calls are sleeps or waits for mail. See `countOpen`.
 */
const DOUBT_MS = 600_000;

const running = new AsyncLocalStorage<Frame | "outside">();
const closureIds = new WeakMap<object, number>();
let closures = 0;

export const frameIdOf = ({ entry }: Call): string => `${entry.n}.${entry.failures ?? 0}`;

/**
 * A piece of code whose calls are replayed together: one run of a body, or one try of the function of a step or a
 * tool. A replay skips the frame of a call that has its result, so the calls of each frame are matched apart.
 */
export class Frame {
  readonly journal: Journal;
  /** The call whose function this is. A body has none. */
  readonly call: Call | undefined;
  /** What the entries of its calls have as `within`. A body has no id. */
  readonly id: string | undefined;
  readonly replay: Replay | undefined;
  readonly #repeatable: boolean;
  readonly #began: { readonly at: number; readonly drain: number };
  #order: Order | undefined;
  #reports: Reports | undefined;
  #uses: Recent<string, { readonly drain: number; readonly closure: number }> | undefined;
  #open = 0;
  #begun = 0;
  #calledInRound = false;
  #awaitingMail = 0;
  #sleeping = 0;
  #waiting = false;
  #stopDoubting: (() => void) | undefined;
  #ranBesideMail = false;
  #ended = false;

  /** A frame that is `repeatable` may run again from its top, so it counts as waiting while its calls are open. */
  constructor(journal: Journal, call?: Call, repeatable = false) {
    this.journal = journal;
    this.call = call;
    this.id = call && frameIdOf(call);
    this.replay = journal.takeReplay(this.id);
    this.#repeatable = repeatable;
    this.#began = { at: journal.agent.session.clock.now(), drain: currentDrain() };
    if (this.replay?.expectsMore) this.order.goOn();
  }

  get agent(): Agent {
    return this.journal.agent;
  }

  get order(): Order {
    this.#order ??= new Order(this, this.#began);
    return this.#order;
  }

  get reports(): Reports {
    this.#reports ??= new Reports(this);
    return this.#reports;
  }

  /** How many of its calls have yet to give their result. */
  get open(): number {
    return this.#open;
  }

  /** How many calls it has made. */
  get begun(): number {
    return this.#begun;
  }

  get calledInRound(): boolean {
    return this.#calledInRound;
  }

  /** Whether any of its calls has been open together with a wait for mail. */
  get ranBesideMail(): boolean {
    return this.#ranBesideMail;
  }

  /** Whether its function has returned or thrown. */
  get ended(): boolean {
    return this.#ended;
  }

  /** Whether the code has yet to make a recorded call again, or the call that `Rounds.needsFirstCall` asks for. */
  get owesCall(): boolean {
    if (this.#ended || !this.agent.active || !this.agent.status.inBody) return false;
    const { rounds } = this.journal;
    const opensRound = !this.#calledInRound && rounds.needsFirstCall && rounds.current.within === this.id;
    return opensRound || this.replay?.expectsMore === true;
  }

  run<T>(code: () => T): T {
    const observer = observers.get(this.agent.session);
    return running.run(this, observer ? () => observer.run(this, code) as T : code);
  }

  countCall(): void {
    // A step's entry is usually saved only when it ends. But the entries of the calls inside it refer to it.
    if (this.#begun++ === 0 && this.call && !this.#ended) this.call.save(undefined, true);
    this.#reports?.noteCall();
    const first = !this.#calledInRound;
    this.#calledInRound = true;
    if (first || this.replay) this.#order?.goOn();
  }

  countOpen({ kind }: Operation, change: 1 | -1): void {
    this.#open += change;
    if (kind === "mail") this.#awaitingMail += change;
    if (kind === "sleep") this.#sleeping += change;
    this.#ranBesideMail ||= this.#awaitingMail > 0 && this.#open > 1;
    if (!this.call || this.#ended) return;
    this.#stopDoubting?.();
    // If one call has ended and only sleeps or waits for mail are open, these may have lost a `Promise.race`, and the
    // function may be at work again. So it counts as waiting only after `DOUBT_MS`.
    const doubtful = change < 0 && this.#open > 0 && this.#open === this.#awaitingMail + this.#sleeping;
    this.#setWaiting(this.#open > 0 && !doubtful);
    this.#stopDoubting = doubtful ? this.#waitAfterDoubt() : undefined;
  }

  end(): void {
    this.#stopDoubting?.();
    this.#setWaiting(false);
    this.#ended = true;
    this.#order?.goOn();
    if (this.call) this.journal.frameEnded(this);
  }

  /** For a body that has returned or thrown. Its branches may still run, so the frame does not end. */
  noteReturn(): void {
    this.#order?.goOn();
  }

  /**
   * Notes a use of a function that only its name identifies. Returns whether a replay could take it for an earlier
   * use: parallel branches that each await something of their own may come in any order.
   */
  couldSwap(is: string, closure: object): boolean {
    if (!closureIds.has(closure)) closureIds.set(closure, ++closures);
    this.#uses ??= new Recent(USES);
    const last = this.#uses.get(is);
    const use = { drain: currentDrain(), closure: closureIds.get(closure) as number };
    this.#uses.set(is, use);
    return (
      last !== undefined &&
      last.drain !== use.drain &&
      last.closure !== use.closure &&
      this.order.late !== undefined
    );
  }

  beginRound(): void {
    this.#uses = this.#reports = undefined;
    this.#calledInRound = false;
    this.replay?.end();
    this.#order?.goOn();
  }

  #waitAfterDoubt(): () => void {
    const { session, status } = this.agent;
    const stopTimer = session.clock.setTimer(DOUBT_MS, () => {
      this.#setWaiting(true);
      session.persistence?.waitsChanged(this.agent);
    });
    const unlisten = onAbort(status.signal, stopTimer);
    return () => {
      stopTimer();
      unlisten();
    };
  }

  /** A function that only waits for its own calls does not count as running. */
  #setWaiting(waiting: boolean): void {
    if (waiting === this.#waiting) return;
    const { activity } = this.agent.session;
    this.#waiting = waiting;
    if (this.#repeatable) activity.countRunningTool(waiting ? -1 : 1);
    else activity.countWaitingTool(waiting ? 1 : -1);
    if (waiting && !this.#repeatable)
      this.journal.hold(this, `It waits inside ${this.call?.entry.name}, a tool that is not idempotent.`);
  }
}

/**
 * The frame that a call of this agent belongs to, unless it is never replayed. A child that uses its parent's context
 * has such a call in its own journal, since it is the child's replay that comes to it again.
 */
export function frameOf({ runner: agent }: Agent): Frame | undefined {
  const body = (agent.journal as Journal | undefined)?.body;
  const current = body && running.getStore();
  if (current === "outside") return undefined;
  const own = current && (current.agent === agent || (current.agent.isBelow(agent) && !current.agent.ended));
  return own ? current : body;
}

/** For what a client does in an agent's name, which no replay of the agent does again. */
export function outsideJournal<T>(agent: Agent, act: () => T): T {
  return agent.runner.journal ? running.run("outside", act) : act();
}

/** Has the worker keep the session and not let it go, since a replay would not bring the agent back to where it is. */
export function holdFor(agent: Agent, why: string): void {
  const frame = frameOf(agent);
  if (frame) observers.get(agent.session)?.holding?.(frame);
  frame?.journal.hold(frame, why);
}

/**
 * Whether the running code is a body that runs on after its session was let go or suspended. The next replay makes
 * its reports, so they must not be sent from here too.
 */
function isLeftBody({ status }: Agent): boolean {
  const current = status.leftByProcess ? running.getStore() : undefined;
  return current instanceof Frame && !current.call;
}

/**
 * The frame of code that runs on after its agent has ended and given up its journal. If the end came in the middle of
 * a replay, that code still repeats what is recorded.
 */
export function frameAfterEnd({ runner }: Agent): Frame | undefined {
  const current = runner.ended ? running.getStore() : undefined;
  return current instanceof Frame && current.agent === runner ? current : undefined;
}

/**
 * Whether an earlier run of the body has made this report, whose `content` is JSON. If not, it is recorded.
 * With `hasOwnId`, a report that cannot be found goes through, since whoever gets it knows a repeat by that id.
 */
export function isRepeat(agent: Agent, content: readonly unknown[], hasOwnId = false): boolean {
  const frame = frameOf(agent);
  if (!frame)
    return (!hasOwnId && isLeftBody(agent)) || frameAfterEnd(agent)?.reports.takeRecorded(content) === true;
  if (frame.reports.repeats(content, hasOwnId)) return true;
  observers.get(agent.session)?.reported?.(frame, content);
  return false;
}
