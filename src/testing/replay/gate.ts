import type { Call } from "../../runtime/journal/call.ts";
import type { CallEnd, Operation } from "../../runtime/journal/entry.ts";
import type { Frame } from "../../runtime/journal/frame.ts";
import { differenceOf } from "../../runtime/journal/labels.ts";
import type { Observer } from "../../runtime/journal/observer.ts";
import { unwrap } from "../../runtime/journal/results.ts";
import { wait } from "../../runtime/kernel/waits.ts";
import { noop } from "../../util/errors.ts";
import type { Endings } from "./endings.ts";
import { show, type Trace } from "./trace.ts";
import { callInWords, isLookup, Unreached } from "./unreached.ts";

const hasFunction = ({ kind }: Operation): boolean =>
  kind === "step" || kind === "tool" || kind === "operation";

/**
 * Watches a test's session from when it is opened until it is let go, and adds what its agents do to the trace. Each new step or tool waits here
 * before it starts, so that the session can be let go between any two.
 */
export class Gate implements Observer {
  /** How many calls the journal did not hold. */
  newCalls = 0;
  /** Set once a body has diverged. */
  divergence: string | undefined;
  readonly #trace: Trace;
  readonly #endings: Endings;
  readonly #saved: Set<string>;
  readonly #waiting = new Set<() => void>();
  readonly #running = new Set<Frame>();
  readonly #replays = new Map<Frame, Unreached>();
  readonly #firstNew = new WeakMap<Frame, Operation>();

  /** `saved` is shared with the gates of later replays: the keys of the calls that are in the journal, and have yet to pass a gate. */
  constructor(trace: Trace, endings: Endings, saved: Set<string>) {
    this.#saved = saved;
    this.#trace = trace;
    this.#endings = endings;
  }

  /** A step or tool whose function is at work, and not in a call of its own. */
  get working(): Call | undefined {
    return [...this.#running].find(({ open, agent }) => open === 0 && agent.active)?.call;
  }

  /** Whether a body may be in an await outside `ctx`, after which it makes a recorded call. */
  get expectsCall(): boolean {
    return [...this.#replays].some(([{ agent }, { mayStillCome }]) => mayStillCome && agent.status.inBody);
  }

  run(frame: Frame, code: () => unknown): Promise<unknown> {
    const { call, agent } = frame;
    const label = call && this.#endings.labelOf(call);
    if (call) this.#running.add(frame);
    else this.#replays.set(frame, new Unreached(frame));
    const end = (ending: CallEnd): unknown => {
      this.#running.delete(frame);
      // What a dropped body does after its signal has aborted is no part of the run.
      if (agent.session.phase === "closed") return unwrap(ending);
      if (call) return this.#endings.settle(label as string, call, ending);
      this.#trace.end(agent.id, ending);
      return unwrap(ending);
    };
    return new Promise((resolve) => resolve(code())).then(
      (value) => end({ value }),
      (error: unknown) => end({ error }),
    );
  }

  called(call: Call, op: Operation): void {
    const frame = call.frame as Frame;
    this.#replays.get(frame)?.reach(call);
    if (call.resumed || isLookup(op)) return;
    this.newCalls++;
    if (!this.#firstNew.has(frame)) this.#firstNew.set(frame, op);
    if (!hasFunction(op)) this.#note(call, op);
  }

  admit(call: Call, op: Operation): Promise<void> | undefined {
    const { agent } = call.journal;
    if ((call.resumed && !this.#saved.has(call.key)) || !hasFunction(op) || !agent.active) return undefined;
    // A replay knows a round by its first call, which a worker has always saved before it lets go.
    if (call.entry.after === undefined) {
      call.save(undefined, true);
      this.#saved.add(call.key);
    }
    const listen = (done: () => void): (() => void) => {
      const start = (): void => {
        this.#saved.delete(call.key);
        this.#note(call, op);
        done();
      };
      this.#waiting.add(start);
      return () => this.#waiting.delete(start);
    };
    return wait<void>(agent, { what: "its turn", dueAt: Infinity, listen, whenAbandoned: noop });
  }

  diverged(recorded: Call, op: Operation): void {
    const { agent } = recorded.journal;
    const { recorded: was, now } = differenceOf(agent, recorded.entry, op);
    this.divergence ??= `On a replay, agent "${agent.id}" diverges at ${callInWords(recorded.entry)}, which was ${was} and is now ${now}${op.input === undefined ? "" : `: ${show(op.input)}`}.`;
  }

  /** What a step or a tool reports is not compared, since like its result it may change from run to run. */
  reported({ call, agent }: Frame, [kind, ...content]: readonly unknown[]): void {
    if (!call && kind !== "value")
      this.#trace.add(agent.id, `the report "${kind}"`, content.length === 1 ? content[0] : content);
  }

  /** Starts the calls that wait here. Returns whether there were any. */
  open(): boolean {
    const waiting = [...this.#waiting];
    for (const start of waiting) start();
    return waiting.length > 0;
  }

  /** Once the bodies are at rest: the first recorded call that one has not come to again, in words. */
  unreached(): string | undefined {
    for (const [
      frame,
      {
        entries: [first],
      },
    ] of this.#replays) {
      if (!first || (frame.agent.status.stopReason && frame.agent.status.state.tag !== "ended")) continue;
      const other = this.#firstNew.get(frame);
      return `On a replay, agent "${frame.agent.id}" does not come to ${callInWords(first)} again${other ? `, and makes ${callInWords(other)}${other.input === undefined ? "" : ` with ${show(other.input)}`} in its place` : ""}.`;
    }
    this.#replays.clear();
    return undefined;
  }

  #note({ journal }: Call, op: Operation): void {
    this.#trace.add(journal.agent.id, callInWords(op), op.input);
  }
}
