import type { InboxRequest } from "../../../mailbox/request-schema.ts";
import { handled, messageOf } from "../../../util/errors.ts";
import type { Kept } from "../../../util/kept.ts";
import { Recent } from "../../../util/recent.ts";
import type { StoredError } from "../../../util/stored-error.ts";
import { clip } from "../../../util/text.ts";
import { weigh } from "../../../util/weigh.ts";

/** How many of an agent's calls are recognised without a store. */
const KEPT = 4096;

/** How a call ended. `seq` orders it among the agent's other results. Format 1 has no `seq`, `encoded`, `why` or `thrown`. */
export type CallResult = { readonly seq?: number } & (
  | {
      readonly ok: true;
      readonly value?: unknown;
      readonly encoded?: string | undefined;
      /** The key of the row that holds a large value. */
      readonly row?: string;
      readonly unavailable?: true;
      readonly why?: string;
    }
  | { readonly ok: false; readonly error: string; readonly thrown?: StoredError }
);

/** The stored record of a call. */
export interface CallRecord {
  readonly request_id?: string | undefined;
  readonly started?: boolean | undefined;
  /** How many of its tries have failed. */
  readonly failures?: number | undefined;
  /** When a sleep ends, or the next try begins. */
  readonly due?: number | undefined;
  readonly result?: CallResult | undefined;
  /** Where the denial of its request came among the agent's results. */
  readonly denied_seq?: number | undefined;
}

/** What is stored with a call so that a divergence can be noticed and shown. */
export interface CallLabel {
  readonly id: string;
  /** The tool or agent, or "a step". */
  readonly what: string;
  /** Of its input, with secrets masked. Only with `record`, or if a request has put the input in the log. */
  readonly preview?: string | undefined;
  /** A short hash for each top-level field of its input. */
  readonly field_hashes?: readonly string[] | undefined;
}

/** Where a call's end comes among its agent's results. */
interface Place {
  readonly seq: number;
  readonly denied: boolean;
}

interface CallHistory {
  readonly request: InboxRequest | undefined;
  readonly stored: CallRecord;
}

const NOTHING: CallRecord = {};

/** Hears what a call holds on to once it has ended. */
type OnEnd = (call: CachedCall, held: unknown) => void;

/** The caller has the input. A call needs only to know how its request stands, and may be kept for long. */
function withoutContent(request: InboxRequest | undefined): InboxRequest | undefined {
  return (
    request && {
      ...request,
      input: undefined,
      body: "",
      data: undefined,
      saves: undefined,
      questions: undefined,
    }
  );
}

/** A tool call with a `callId`, a step or a question, which is recognised when the agent makes it again. */
export class CachedCall {
  readonly key: string;
  readonly #onEnd: OnEnd | undefined;
  #label: CallLabel | undefined;
  #request: InboxRequest | undefined;
  #stored = NOTHING;
  #startedInThisProcess = false;
  #failures: number | undefined;
  #claimed = false;
  #rowSeq = -1;
  #place: Place | undefined;
  #run: Promise<unknown> | undefined;
  #running = false;
  /** Only an earlier try of its agent waits for its run. */
  #ofEarlierTry = false;
  #failed = false;
  #mayBeStored: boolean;
  #loading: Promise<void> | undefined;

  constructor(key: string, mayBeStored = false, onEnd?: OnEnd) {
    this.key = key;
    this.#onEnd = onEnd;
    this.#mayBeStored = mayBeStored;
  }

  get label(): CallLabel | undefined {
    return this.#label;
  }

  /** The last request that was opened for it, without its input, body and data. */
  get request(): InboxRequest | undefined {
    return this.#request;
  }

  /** Whether it began to run, perhaps before a restart. */
  get started(): boolean | undefined {
    return this.#startedInThisProcess || this.#stored.started;
  }

  /** How many of its tries have failed, as far as that was saved. */
  get failures(): number | undefined {
    return this.#failures ?? this.#stored.failures;
  }

  /** What the store knew of it when it was first looked up. */
  get stored(): CallRecord {
    return this.#stored;
  }

  /** Set if the last that this process saved of it was how it ended. */
  get place(): Place | undefined {
    return this.#place;
  }

  /** Whether the store knew how it ends: it had its result, or the denial of its request. */
  get endedEarlier(): boolean {
    const { result, request_id } = this.#stored;
    const settled = this.#request?.id === request_id && this.#request?.settled_seq !== undefined;
    return result !== undefined || (settled && !this.#startedInThisProcess);
  }

  /** Set while the store is being read. Await it before trusting the other fields. */
  get loading(): Promise<void> | undefined {
    return this.#loading;
  }

  /** Reads what the store knows, if it may know anything. After a read that failed, the next call reads again. */
  load(read: () => Promise<CallHistory>): void {
    if (this.#mayBeStored) this.#loading ??= handled(this.#load(read));
  }

  setLabel(label: CallLabel): void {
    this.#label = label;
  }

  setRequest(request: InboxRequest | undefined): void {
    this.#request = withoutContent(request);
  }

  /** True only the first time in a run of the body. */
  claim(): boolean {
    const first = !this.#claimed;
    this.#claimed = true;
    return first;
  }

  /** The `seq` to list its row under. That stays until the next checkpoint, so that a database need not rewrite its indexes. */
  placeRow(now: number, checkpoint = 0): number {
    if (this.#rowSeq < checkpoint) this.#rowSeq = now;
    return this.#rowSeq;
  }

  noteSaved({ result, denied_seq, failures }: CallRecord): void {
    this.#failures = failures;
    const seq = result?.seq ?? denied_seq;
    this.#place = seq === undefined ? undefined : { seq, denied: !result };
  }

  markStarted(): void {
    this.#startedInThisProcess = true;
  }

  /** Repeats share one run. If it fails before the tool started, say because its request expired, the next repeat tries again. */
  runOnce(run: () => Promise<unknown>): Promise<unknown> {
    this.#ofEarlierTry = false;
    this.#running ||= !this.#run;
    this.#run ??= run().then(
      (value) => {
        this.#running = false;
        if (this.#ofEarlierTry) this.#reset(true);
        else this.#onEnd?.(this, value);
        return value;
      },
      (error: unknown) => {
        this.#running = false;
        if (this.#ofEarlierTry) {
          this.#reset(true);
        } else if (this.#startedInThisProcess) {
          this.#failed = true;
          this.#onEnd?.(this, error);
        } else {
          this.#run = undefined;
        }
        throw error;
      },
    );
    return this.#run;
  }

  /** Lets go of how it ended. A repeat gets `instead`, or without that reads the store. It never runs again for this. */
  dropResult(instead: (failed: boolean) => CallResult | undefined): void {
    const result = instead(this.#failed);
    this.#run = undefined;
    this.#stored = result ? { result } : NOTHING;
    this.#mayBeStored = result === undefined;
  }

  /**
   * For the next try of its agent: a call that failed runs again, and any other is shared as before. With `replay`, one
   * that has ended is read from the store, so that it comes in the order that a restart would give. Returns whether
   * it let go of how it ended.
   */
  prepareNextTry(replay: boolean): boolean {
    this.#claimed = false;
    this.#label = undefined;
    this.#ofEarlierTry = replay && this.#running;
    const again = replay ? !this.#running : this.#failed || this.#stored.result?.ok === false;
    if (again) this.#reset(replay);
    return again;
  }

  #reset(mayBeStored: boolean): void {
    this.#failed = this.#startedInThisProcess = false;
    this.#run = this.#request = this.#place = this.#failures = undefined;
    this.#stored = NOTHING;
    this.#mayBeStored ||= mayBeStored;
  }

  async #load(read: () => Promise<CallHistory>): Promise<void> {
    try {
      const { request, stored } = await read();
      this.setRequest(request);
      this.#stored = stored;
      this.#mayBeStored = false;
    } finally {
      this.#loading = undefined;
    }
  }
}

/** An agent's latest calls, by key. */
export class CallCache {
  readonly #calls = new Recent<string, CachedCall>(KEPT, (call) => this.#kept.remove(call));
  readonly #restarted: boolean;
  readonly #kept: Kept;
  readonly #hasStore: boolean;
  #forgotten = false;
  #added = 0;

  /** After a restart, any call may be in the store. Otherwise only one that this cache has let go of. */
  constructor(restarted: boolean, kept: Kept, hasStore: boolean) {
    this.#kept = kept;
    this.#hasStore = hasStore;
    this.#restarted = restarted;
  }

  getOrAdd(key: string): CachedCall {
    let call = this.#calls.get(key);
    if (!call) {
      call = new CachedCall(key, this.#restarted || this.#added++ >= KEPT, this.#onEnd);
      this.#calls.set(key, call);
    }
    return call;
  }

  prepareNextTry(replay: boolean): void {
    for (const call of this.#calls.values()) if (call.prepareNextTry(replay)) this.#kept.remove(call);
  }

  /** Its agent has ended. */
  forget(): void {
    this.#forgotten = true;
    for (const call of this.#calls.values()) this.#kept.remove(call);
  }

  readonly #onEnd: OnEnd = (call, held) => {
    if (held === undefined || this.#forgotten) return;
    const why = "It went from memory: raise keptBytes, or use a store.";
    const instead = (failed: boolean): CallResult | undefined => {
      if (this.#hasStore) return undefined;
      return failed
        ? { ok: false, error: clip(messageOf(held), 2000) }
        : { ok: true, unavailable: true, why };
    };
    this.#kept.add(call, weigh(held), () => call.dropResult(instead));
  };
}
