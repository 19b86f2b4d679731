import type { Upload } from "../../mailbox/attachment.ts";
import type { Sink } from "../../mailbox/log.ts";
import type { Envelope } from "../../mailbox/schema.ts";
import type { History } from "../../mailbox/types.ts";
import { fileOf } from "../../store/attachments.ts";
import { ContentsReader } from "../../store/contents.ts";
import { type RowKind, RULES_VERSION, readRow, row, WHOLE_SCOPE } from "../../store/rows.ts";
import { type SpendRow, spendRowOf } from "../../store/spend.ts";
import type { Commit, Due, Lease, Row, SessionRef, Store, StoredFile } from "../../store/store.ts";
import { type Clock, sleep } from "../../util/clock.ts";
import { handled, hasCode, messageOf, noop, SealboxError } from "../../util/errors.ts";
import type { Charged } from "../../views/meter.ts";
import type { StoredSummary } from "../../views/summary.ts";
import type { Folds } from "../../views/views.ts";
import { weighMessage } from "../kernel/kept-envelopes.ts";
import type { SummarySource } from "./summary-source.ts";

const RETRY_MS = [10, 50, 200, 500, 1000, 1500];
/** A snapshot is saved once the events since the last one outnumber both this and half the entries in it. */
const SNAPSHOT_AFTER = 4096;
/** The same for a session that is closed, or whose snapshot each request of a chat reads. */
const SNAPSHOT_SOON = 256;
/** Past this many bytes that wait for a commit, agents wait too. */
const MOST_UNCOMMITTED = 8 * 1024 * 1024;
/** While a commit is under way, the next one's events are turned into JSON this many at a time. */
const SERIALIZE_EVERY = 512;

/** How many commits, of all the sessions in this process, begin at the end of this turn of the event loop. */
let scheduled = 0;

/** What goes into one commit. Rows are built when it begins, so a row that changes often is written once. */
class Batch {
  readonly events: Envelope[] = [];
  readonly json: string[] = [];
  readonly rows = new Map<string, () => Row>();
  readonly purge: string[] = [];
  /** Stored before the commit, whose rows refer to them. */
  readonly files: StoredFile[] = [];
  readonly spend: SpendRow[] = [];
  bytes = 0;
  /** Until something in it asks for a commit, it waits for more. */
  wanted = false;
  /** Only the last batch has these before it is written. */
  due: Due | undefined;
  summary: StoredSummary | undefined;
  settle: (result?: Promise<void>) => void = noop;
  readonly done = new Promise<void>((resolve) => (this.settle = resolve));

  /** Uses time in which the host would only wait for the database. An event that cannot be JSON fails its commit, not this. */
  serializeSoon(): void {
    const { events, json } = this;
    Promise.resolve()
      .then(() => {
        while (json.length < events.length) json.push(JSON.stringify(events[json.length]));
      })
      .catch(noop);
  }
}

/** Where a committer learns the session's due time. */
export interface DueSource {
  /** `undefined` if the store has it already. */
  change(): Due | undefined;
  markStored(due: Due): void;
}

/** Copies the log, and the rows that change with it, to a store in group commits. */
export class Committer implements History, Sink {
  readonly store: Store;
  /** For reads of this session, some of which then need no call of the store. */
  readonly reader: ContentsReader;
  readonly ref: SessionRef;
  readonly lease: Lease;
  readonly folds: Folds;
  /** The session was opened in part, so `folds` must not be stored, nor anything that is worked out from them. */
  readonly partial: boolean;
  due: DueSource | undefined;
  summary: SummarySource | undefined;
  onFailure: (error: SealboxError) => void = noop;
  /** Called from a task of its own, when what it adds still goes into the commit that is about to begin. */
  beforeCommit: () => void = noop;
  onCommit: () => void = noop;
  /** Whether a seal still waits for a subscriber. The session must not have another owner, or be deleted, before then. */
  awaitsSubscriber: () => boolean = () => false;
  /** Rows that it puts go into the snapshot's commit. */
  onSnapshot: () => void = noop;
  isReadOften = false;
  /** Without it nothing is written, and `take` gives the one commit. */
  writes = true;
  failure: SealboxError | undefined;
  readonly #clock: Clock;
  #next: Batch | undefined;
  #writing: Batch | undefined;
  #commits = 0;
  #due: Due;
  #snapshotSeq: number;
  #closed = false;

  /** There is no `snapshotSeq` for folds that hold only a part of the session. */
  constructor(
    store: Store,
    lease: Lease,
    clock: Clock,
    folds: Folds,
    snapshotSeq: number | undefined,
    reader = new ContentsReader(store, lease.ref, undefined),
  ) {
    this.reader = reader;
    this.store = store;
    this.ref = lease.ref;
    this.lease = lease;
    this.#due = lease.due;
    this.#clock = clock;
    this.folds = folds;
    this.partial = snapshotSeq === undefined;
    this.#snapshotSeq = snapshotSeq ?? Infinity;
    folds.onCharge = this.#charge.bind(this);
  }

  get behind(): boolean {
    return (this.#next?.bytes ?? 0) > MOST_UNCOMMITTED;
  }

  /** Whether a commit is going to begin, and so `beforeCommit` to be called. */
  get willCommit(): boolean {
    return this.#next?.wanted === true;
  }

  /** `Infinity` while it is `behind`, so that `ready` waits. */
  get uncommitted(): number {
    if (this.behind) return Infinity;
    return (this.#next?.events.length ?? 0) + (this.#writing?.events.length ?? 0);
  }

  accept(envelope: Envelope): void {
    const batch = this.#batch();
    const { message } = envelope;
    batch?.events.push(envelope);
    if (batch) batch.bytes += weighMessage(message);
    if (batch && this.#writing && batch.events.length % SERIALIZE_EVERY === 0) batch.serializeSoon();
    this.summary?.accept(envelope);
    if (message.kind === "rule_remembered" || message.kind === "rule_revoked") {
      const { rule } = message;
      const session = rule.remember !== "session" ? WHOLE_SCOPE : this.ref.session;
      const data = message.kind === "rule_remembered" ? rule : undefined;
      this.put("rule", rule.id, () => ({ session, at: rule.created_at, data }));
      if (session === WHOLE_SCOPE)
        this.put("note", RULES_VERSION, () => ({ session, data: `${data ? "+" : "-"}${rule.id}` }));
    }
  }

  /** A row that is put `lazily` joins the next commit, and causes none. */
  put(kind: RowKind, key: string, fields: () => Partial<Row>, bytes = 0, lazily = false): void {
    const batch = this.#batch(lazily);
    if (batch) batch.bytes += bytes;
    batch?.rows.set(`${kind} ${key}`, () => row(this.ref.session, kind, key, fields()));
  }

  /** Gives the attachment's id. */
  attach(upload: Upload): string {
    const file = fileOf(this.ref, upload);
    const batch = this.#batch();
    if (batch) batch.bytes += file.bytes.length;
    batch?.files.push(file);
    return file.attachment.id;
  }

  purge(agentId: string): void {
    this.#batch()?.purge.push(agentId);
  }

  /** Whether the session is known, without a read, to have no row of this kind. */
  lacks(kind: RowKind): boolean {
    if (!this.reader.lacks(kind)) return false;
    for (const id of this.#next?.rows.keys() ?? []) if (id.startsWith(kind)) return false;
    return true;
  }

  async get<T>(kind: RowKind, key: string): Promise<T | undefined> {
    const id = `${kind} ${key}`;
    const unwritten = this.#next?.rows.get(id) ?? this.#writing?.rows.get(id);
    return unwritten ? (unwritten().data as T | undefined) : readRow<T>(this.reader, this.ref, kind, key);
  }

  /**
   * For a read that a body depends on. The body would take a failure for that of its own call, so the read is tried
   * again as a commit is, and if it keeps failing the session is given up with nothing recorded.
   */
  mustRead<T>(read: () => Promise<T>): Promise<T> {
    return this.#withRetries(read).catch((error: unknown) => {
      if (!this.#closed) this.fail(error);
      throw error;
    });
  }

  async read(after: number, limit: number): Promise<Envelope[]> {
    await this.committed();
    return this.store.events(this.ref, after, limit);
  }

  committed(): Promise<void> {
    if (this.failure) return handled(Promise.reject(this.failure));
    if (this.#next) this.#batch();
    return (this.#next ?? this.#writing)?.done ?? Promise.resolve();
  }

  /** Takes nothing more. What it has is still committed, with a snapshot that makes the next opening quick. */
  close(): void {
    if (this.folds.seq - this.#snapshotSeq > SNAPSHOT_SOON) this.#saveSnapshot();
    const due = this.#closed ? undefined : this.due?.change();
    const summary = this.#closed ? undefined : this.summary?.change(true, (due ?? this.#due).at);
    const last = (due || summary) && this.#batch();
    if (last) Object.assign(last, { due, summary });
    if (this.#next) this.#batch();
    this.#closed = true;
    // Built now, because what happens in memory from here on must not reach the store.
    for (const [id, build] of this.#next?.rows ?? []) {
      const built = build();
      this.#next?.rows.set(id, () => built);
    }
  }

  /** Closes, and gives what there is to commit in place of writing it. No commit may have begun. */
  take(): Commit {
    this.close();
    return this.#begin(this.#next ?? new Batch());
  }

  fail(error: unknown): void {
    if (this.failure) return;
    this.failure =
      error instanceof SealboxError
        ? error
        : new SealboxError(
            "store_failed",
            `The store keeps failing: ${messageOf(error)}. Repair it and open the session again.`,
            { cause: error },
          );
    this.#closed = true;
    for (const batch of [this.#writing, this.#next]) {
      batch?.done.catch(noop);
      batch?.settle(this.committed());
    }
    this.#next = this.#writing = undefined;
    this.onFailure(this.failure);
  }

  #batch(lazily = false): Batch | undefined {
    if (this.#closed) return undefined;
    this.#next ??= new Batch();
    if (!this.#next.wanted && (!lazily || this.behind)) {
      this.#next.wanted = true;
      if (!this.#writing && this.writes) this.#schedule();
    }
    return this.#next;
  }

  #charge(charged: Charged): void {
    this.#batch()?.spend.push(spendRowOf(charged));
  }

  #schedule(): void {
    scheduled++;
    setImmediate(() => {
      scheduled--;
      try {
        this.#write();
      } catch (error) {
        this.fail(error);
      }
    });
  }

  #saveSnapshot(): void {
    this.#snapshotSeq = this.folds.seq;
    this.onSnapshot();
    this.put("snapshot", "", () => ({ data: this.folds.snapshot() }));
  }

  #write(): void {
    this.beforeCommit();
    const batch = this.#next;
    if (!batch) return;
    const commit = this.#begin(batch);
    const written = (): void => {
      this.#writing = undefined;
      batch.settle();
      this.onCommit();
      if (this.#next?.wanted) this.#schedule();
    };
    const failed = (error: unknown): void => this.fail(error);
    const send = (): Promise<void> => this.lease.commit(commit);
    const go = (): unknown =>
      send().then(written, (error: unknown) => this.#retry(send, error, 0).then(written, failed));
    if (batch.files.length === 0) go();
    else this.#attach(batch.files).then(go).catch(failed);
  }

  async #attach(files: readonly StoredFile[]): Promise<void> {
    for (const file of files) await this.#withRetries(() => this.store.attach(this.ref, file));
  }

  /** Makes the next batch the one under way, and gives its commit. */
  #begin(batch: Batch): Commit {
    const snapshotAfter = Math.max(this.isReadOften ? SNAPSHOT_SOON : SNAPSHOT_AFTER, this.folds.size / 2);
    if (this.folds.seq - this.#snapshotSeq > snapshotAfter) this.#saveSnapshot();
    this.#writing = batch;
    this.#next = undefined;
    const rows: Row[] = [];
    for (const build of batch.rows.values()) rows.push(build());
    this.reader.forget(batch.purge.length > 0 ? undefined : rows);
    const due = this.#closed ? batch.due : this.due?.change();
    if (due) this.due?.markStored(due);
    this.#due = due ?? this.#due;
    const summary = this.#closed ? batch.summary : this.summary?.change(false, this.#due.at);
    const { events, json, purge, spend } = batch;
    const last = this.#closed && this.#due.at === null && !this.awaitsSubscriber();
    return {
      number: ++this.#commits,
      events,
      json,
      purge,
      rows,
      spend,
      due,
      summary,
      last,
      endsTurn: scheduled === 0,
    };
  }

  #withRetries<T>(call: () => Promise<T>, failures = 0): Promise<T> {
    return call().catch((error: unknown) => this.#retry(call, error, failures));
  }

  async #retry<T>(call: () => Promise<T>, error: unknown, failures: number): Promise<T> {
    const pause = RETRY_MS[failures];
    if (pause === undefined || hasCode(error, "session_lost") || hasCode(error, "closed") || this.failure)
      throw error;
    await sleep(this.#clock, pause);
    return this.#withRetries(call, failures + 1);
  }
}
