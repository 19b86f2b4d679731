import type { Agent, AgentJournal } from "../kernel/agent.ts";
import { Call } from "./call.ts";
import type { Checkpoint, Entry } from "./entry.ts";
import { runsFunction } from "./entry.ts";
import { Frame, frameIdOf } from "./frame.ts";
import type { OldRecord } from "./old-keys.ts";
import type { Replay } from "./replay.ts";
import { Rounds } from "./rounds.ts";
import { SharedCalls } from "./shared-calls.ts";
import type { EntryStorage } from "./storage.ts";
import { EntriesInMemory, StoredEntries } from "./storage.ts";

/**
 * A place is the session's `seq` plus some of these, so that results with no message between them are still in order.
 */
const FRACTION = 2 ** -16;

/** What `loadJournal` reads for a run of the body. */
export interface Loaded {
  readonly rounds: Rounds;
  readonly shared: SharedCalls;
  /** By the id of their frame. Each is taken out when its frame begins. */
  readonly replays: Map<string | undefined, Replay>;
  readonly reports: Map<string | undefined, Entry[]>;
  readonly old?: OldRecord | undefined;
  /** By key, the calls of an earlier try in this process that were still open. */
  readonly unfinished?: ReadonlyMap<string, Promise<unknown>> | undefined;
  /** The highest `n` and place so far. */
  readonly n: number;
  readonly place: number;
}

const NOTHING_LOADED = { replays: new Map(), reports: new Map(), n: 0, place: 0 };

/** One agent's operations: it numbers them, gives their results places, and knows which are open. */
export class Journal implements AgentJournal {
  readonly agent: Agent;
  readonly storage: EntryStorage;
  readonly #open = new Map<Call, Promise<unknown>>();
  /**
   * For each frame that a replay would not bring back to where it is, the reason. The key `undefined` stands for the
   * part of the body before its loop, which no checkpoint in the loop ends.
   */
  readonly #holds = new Map<Frame | undefined, string>();
  #rounds = new Rounds();
  #shared: SharedCalls | undefined;
  #loaded: Omit<Loaded, "rounds" | "shared"> = NOTHING_LOADED;
  #body: Frame | undefined;
  #n = 0;
  #place = 0;
  #settling: Promise<unknown> | undefined;

  constructor(agent: Agent, storage?: EntryStorage) {
    const { persistence, kept } = agent.session;
    this.agent = agent;
    this.storage =
      storage ??
      (persistence && (agent.resumable || !agent.replayable)
        ? new StoredEntries(agent, persistence)
        : new EntriesInMemory(kept));
  }

  get rounds(): Rounds {
    return this.#rounds;
  }

  get shared(): SharedCalls {
    this.#shared ??= new SharedCalls(this, [], true);
    return this.#shared;
  }

  get old(): OldRecord | undefined {
    return this.#loaded.old;
  }

  /** The frame of the body's current run. An agent that is never replayed has none. */
  get body(): Frame | undefined {
    return this.#body;
  }

  /** A place after every recorded result, and before every new one. */
  get recordEnd(): number {
    return this.#loaded.place + FRACTION / 2;
  }

  /** Set until every divergence of this run is settled. */
  get settling(): Promise<unknown> | undefined {
    return this.#settling;
  }

  get needsProcess(): string | undefined {
    for (const why of this.#holds.values()) return why;
    for (const { entry, inReplay } of this.#open.keys())
      if (!inReplay && runsFunction(entry))
        return `A replay would not come to its unfinished call of ${entry.name}.`;
    return undefined;
  }

  /** The calls that have yet to end, by key. Each is saved, so that the next try of the agent finds it. */
  saveUnfinished(): Map<string, Promise<unknown>> {
    for (const call of this.#open.keys()) if (call.frame && !call.entry.result) call.save(undefined, true);
    return new Map(Array.from(this.#open, ([{ key }, ending]) => [key, ending]));
  }

  /** Takes over what was loaded, before the body runs again. */
  restore(loaded: Loaded): void {
    this.#shared?.forgetAll();
    this.#shared = loaded.shared;
    this.#rounds = loaded.rounds;
    this.#loaded = loaded;
    this.#n = Math.max(this.#n, loaded.n);
    this.#place = Math.max(this.#place, loaded.place);
    this.#holds.clear();
  }

  beginBody(): Frame {
    this.#body = new Frame(this);
    return this.#body;
  }

  takeReplay(frameId: string | undefined): Replay | undefined {
    return takeFrom(this.#loaded.replays, frameId);
  }

  /** What the function of a call had done, if it has not run again. */
  recordedInside(call: Call): Call[] {
    return this.#loaded.replays.get(frameIdOf(call))?.unreached ?? [];
  }

  takeReports(frameId: string | undefined): Entry[] {
    return takeFrom(this.#loaded.reports, frameId) ?? [];
  }

  unfinished(key: string): Promise<unknown> | undefined {
    return this.#loaded.unfinished?.get(key);
  }

  /**
   * The `n` of a new call. It is at least the session's `seq`, which rows of formats 1 and 2 have in place of an `n`.
   */
  nextNumber(): number {
    this.#n = Math.max(this.#n + 1, this.agent.session.seq);
    return this.#n;
  }

  nextPlace(): number {
    this.#place = Math.max(this.#place, this.agent.session.seq) + FRACTION;
    return this.#place;
  }

  /** A call with a row of its own, which is not saved yet. */
  add(entry: Entry): Call {
    return new Call(this, `${this.agent.origin} ${entry.n}`, entry);
  }

  noteOpen(call: Call, ending: Promise<unknown>): void {
    this.#open.set(call, ending);
  }

  noteClosed(call: Call): void {
    this.#open.delete(call);
  }

  /** Keeps the session from being let go until the frame has ended or saved a checkpoint. */
  hold(frame: Frame, why: string): void {
    if (frame.ended) return;
    this.#holds.set(frame.call || this.rounds.reachedLoop ? frame : undefined, why);
    this.agent.session.persistence?.waitsChanged(this.agent);
  }

  frameEnded(frame: Frame): void {
    this.#holds.delete(frame);
    for (const { entry } of frame.replay?.unreached ?? []) {
      if (entry.request_id !== undefined && !entry.result)
        this.agent.session.requestManager.withdraw(entry.request_id, "Its agent has gone on without it.");
    }
    if (frame.begun > 0) this.#childrenChanged();
  }

  /** Ends the round. A replay begins with `saved` from here on. */
  beginRound(frame: Frame, saved: Checkpoint): void {
    const { agent, rounds } = this;
    const outcomes_seq = agent.outcomesReadThrough;
    const start = { from: this.nextNumber(), place: this.nextPlace(), within: frame.id, outcomes_seq };
    this.storage.saveCheckpoint(rounds.begin(saved, start));
    this.takeReports(frame.id);
    frame.beginRound();
    this.#holds.delete(frame);
    if (!rounds.reachedLoop) this.#holds.delete(undefined);
    this.#childrenChanged();
  }

  /** Holds back the agent's calls until a divergence is `settled`. That promise must not reject. */
  awaitSettlement(settled: Promise<void>): void {
    const all = Promise.all([this.#settling, settled]).then(() => {
      if (this.#settling === all) this.#settling = undefined;
    });
    this.#settling = all;
  }

  bodyLeft(): void {
    this.#body?.noteReturn();
  }

  release(): void {
    this.#shared?.forgetAll();
    if (this.storage instanceof EntriesInMemory) this.storage.forget();
  }

  /**
   * Has the worker look again at the children whose code only their parent has. Once a replay would no longer come to
   * the spawn of one, the session cannot be let go.
   */
  #childrenChanged(): void {
    const { children, session } = this.agent;
    for (const child of children) if (child.inline) session.persistence?.waitsChanged(child);
  }
}

function takeFrom<K, V>(map: Map<K, V>, key: K): V | undefined {
  const value = map.size > 0 ? map.get(key) : undefined;
  if (value) map.delete(key);
  return value;
}

/** The agent's journal, which is made on first use. */
export function journalOf(agent: Agent): Journal {
  if (!agent.journal) agent.setJournal(new Journal(agent));
  return agent.journal as Journal;
}

/** For a new agent that is the retry of `earlier`. Without a store, it gets the entries that are in memory. */
export function takeOverJournal(agent: Agent, earlier: Agent): void {
  const { storage } = (earlier.journal as Journal | undefined) ?? {};
  if (!(storage instanceof EntriesInMemory)) return;
  agent.setJournal(new Journal(agent, storage));
  earlier.setJournal(undefined);
}
