import type { ErrorInfo } from "../../../mailbox/record-schema.ts";
import type { StoppedBy } from "../../../mailbox/schema.ts";
import { SealboxError } from "../../../util/errors.ts";
import type { Outcome } from "./types.ts";

/** How an agent is going to end, once its body and its attached children have. */
export type Ending =
  | { readonly status: "completed" }
  | {
      readonly status: "failed";
      readonly error: string;
      readonly stopped_by?: StoppedBy;
      readonly causes?: readonly ErrorInfo[];
    }
  | { readonly status: "cancelled"; readonly reason?: string }
  /** Only in memory, after `suspend`: the stored agent stays parked. */
  | { readonly status: "interrupted"; readonly reason: string };

export type State =
  /** It is being spawned or read back from a store, and nothing counts it yet. */
  | { readonly tag: "created" }
  /** Its body has not begun. */
  | { readonly tag: "queued" }
  | { readonly tag: "running" }
  /** `wake` lets its `ctx.interrupt` return. Without it the body is gone, and resuming runs the body again. */
  | { readonly tag: "parked"; readonly reason: string; readonly wake?: (input: unknown) => void }
  /** It was resumed in the middle of its body, and waits for a slot. */
  | { readonly tag: "waking" }
  /** Its signal is aborted, and its body has `graceMs` to return. `returned` is called when it does. */
  | { readonly tag: "stopping"; readonly ending: Ending; readonly returned: () => void }
  /** Its body is over, and its attached children are not. */
  | { readonly tag: "joining"; readonly ending: Ending }
  | { readonly tag: "ended"; readonly outcome: Outcome };

const CREATED: State = { tag: "created" };
export const QUEUED: State = { tag: "queued" };
export const RUNNING: State = { tag: "running" };
export const WAKING: State = { tag: "waking" };

const LEGAL_MOVES: Readonly<Record<State["tag"], readonly State["tag"][]>> = {
  // The root and external agents run at once. One that is read back from a store may be parked or ended.
  created: ["queued", "running", "parked", "ended"],
  queued: ["running", "joining", "parked"],
  running: ["joining", "stopping", "parked"],
  // It stays parked, but without its body, when its runtime is suspended.
  parked: ["waking", "running", "queued", "stopping", "joining", "parked"],
  waking: ["running", "stopping", "joining", "parked"],
  stopping: ["joining"],
  // Its ending changes if it is cancelled while it waits for its children. At the end of its process it is parked.
  joining: ["ended", "joining", "parked"],
  ended: [],
};

/** Why agents were stopped. A whole subtree shares one, and its error is made on first use. */
export class StopReason {
  readonly #message: string;
  #error: Error | undefined;

  constructor(cause: string | Error) {
    this.#message = typeof cause === "string" ? cause : "";
    this.#error = typeof cause === "string" ? undefined : cause;
  }

  get error(): Error {
    this.#error ??= new SealboxError("cancelled", this.#message);
    return this.#error;
  }
}

/** Where an agent is in its life, and whether it has been stopped. Only `kernel/lifecycle.ts` changes it. */
export class Status {
  #state = CREATED;
  #stopReason: StopReason | undefined;
  #controller: AbortController | undefined;
  #valueDropped = false;

  get state(): State {
    return this.#state;
  }

  get stopReason(): StopReason | undefined {
    return this.#stopReason;
  }

  /** Made on first use, because most short agents never read theirs. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#stopReason) this.abort();
    return this.#controller.signal;
  }

  /** Whether it counts against `maxAgents`. */
  get live(): boolean {
    const { tag } = this.#state;
    return tag !== "created" && tag !== "ended";
  }

  /** Whether its parent and its turn have to wait for it: it is live, and not parked. */
  get atWork(): boolean {
    return this.live && this.#state.tag !== "parked";
  }

  /** Whether its body has begun in this process, and has neither returned nor been given up. */
  get inBody(): boolean {
    const state = this.#state;
    return state.tag === "parked"
      ? state.wake !== undefined
      : state.tag === "running" || state.tag === "waking" || state.tag === "stopping";
  }

  /** Whether it has ended only in this process, and stays parked in the store. */
  get leftByProcess(): boolean {
    return this.#state.tag === "ended" && this.#state.outcome.status === "interrupted";
  }

  /** Throws, and changes nothing, for a move that `LEGAL_MOVES` does not list. That is a bug in sealbox. */
  moveTo(next: State): void {
    const { tag } = this.#state;
    if (!LEGAL_MOVES[tag].includes(next.tag))
      throw new Error(`An agent cannot go from ${tag} to ${next.tag}.`);
    this.#state = next;
  }

  /** Whether the value of its outcome has gone from memory. */
  get valueDropped(): boolean {
    return this.#valueDropped;
  }

  dropValue(): void {
    if (this.#state.tag !== "ended") return;
    const { value, ...outcome } = this.#state.outcome;
    this.#state = {
      tag: "ended",
      outcome: value === undefined ? outcome : { ...outcome, value_unavailable: true },
    };
    this.#valueDropped = true;
  }

  /** Records why. The signal's listeners are the host's code, so they run later, in `abort`. */
  stop(reason: StopReason): void {
    this.#stopReason = reason;
  }

  abort(): void {
    this.#controller?.abort(this.#stopReason?.error);
  }
}
