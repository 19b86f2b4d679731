import type { Attachment } from "../../../mailbox/attachment-schema.ts";
import { SealboxError } from "../../../util/errors.ts";
import { Fifo } from "../../../util/fifo.ts";
import type { Kept } from "../../../util/kept.ts";
import { Waiters } from "../../../util/wait.ts";
import { weigh } from "../../../util/weigh.ts";
import { Senders } from "./senders.ts";
import type { MailRecord, Reply } from "./types.ts";

const KEPT_READ = 10_000;
/** Of a conversation's answered mail, a restart brings back this much. */
export const RECENT_MAILS = 32;

export function replyOf({ reply, reply_attachments: attachments }: MailRecord): Reply | undefined {
  if (reply === undefined) return undefined;
  return attachments ? { reply, attachments } : { reply };
}

export interface MailPosition {
  readonly at: number;
  readonly seq: number;
}

/** One mail, which goes from unread to read and perhaps to replied. */
export class MailEntry {
  /** The `seq` of its `mail_sent` message. */
  readonly seq: number;
  #waiters: Waiters | undefined;
  #record: MailRecord;
  #textDropped = false;
  #controller: AbortController | undefined;
  #onCancel: (() => void) | undefined;

  constructor(record: MailRecord, seq: number) {
    this.#record = record;
    this.seq = seq;
  }

  get record(): MailRecord {
    return this.#record;
  }

  /** Whether its text has gone from memory. It can still be answered and waited for. */
  get textDropped(): boolean {
    return this.#textDropped;
  }

  /** Aborted as soon as the mail is cancelled. In an agent with a journal, the body's `mail.signal` may be aborted later. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#record.cancelled) this.abort();
    return this.#controller.signal;
  }

  cancel(): void {
    this.#record = { ...this.#record, cancelled: true };
  }

  /** Tells the reader and the work under way of a `cancel`. */
  abort(): void {
    const listener = this.#onCancel;
    this.#onCancel = undefined;
    listener?.();
    this.#controller?.abort(new SealboxError("cancelled", `Mail "${this.#record.id}" was cancelled.`));
  }

  /** Only the run of the body that took it last is told. */
  onCancel(listener: () => void): void {
    this.#onCancel = listener;
  }

  dropText(): void {
    this.#record = { ...this.#record, text: "" };
    this.#textDropped = true;
  }

  /** For a reader that still has the text. */
  restoreText(text: string): void {
    this.#record = { ...this.#record, text };
    this.#textDropped = false;
  }

  markRead(): void {
    this.#record = { ...this.#record, state: "read" };
  }

  reply(text: string, attachments?: readonly Attachment[]): void {
    this.#record = Object.assign(
      {},
      this.#record,
      { state: "replied", reply: text } as const,
      attachments && { reply_attachments: attachments },
    );
    this.#controller = this.#onCancel = undefined;
    this.#waiters?.wake();
  }

  onReply(listener: () => void): () => void {
    this.#waiters ??= new Waiters();
    return this.#waiters.add(listener);
  }
}

/** One agent's mail: all that is unread, and the latest that was read. */
export class MailQueue {
  readonly senders = new Senders();
  readonly #entries = new Map<string, MailEntry>();
  readonly #unread = new Fifo<MailEntry>();
  readonly #readIds = new Fifo<string>();
  readonly #waiters = new Waiters();
  /** Mail that an earlier run of the body read and did not answer, and that has not been queued again. */
  #lost: Set<MailEntry> | undefined;
  /** Such mail, queued again ahead of the unread. Oldest first. */
  #again: MailEntry[] = [];
  /** What this run of the body has taken since its last checkpoint, from the first that has no reply. */
  readonly #takenIds = new Fifo<string>();
  /** By sender, the latest of a team's mail. */
  #lastFrom: Map<string, MailEntry> | undefined;
  #lastSeq = 0;
  /** Where the latest mails that were read are listed in the store, oldest first. */
  readonly #recent: MailPosition[] = [];
  #lastTaken: MailEntry | undefined;
  #lastTakenId: string | undefined;
  #checkpointedSeq = 0;
  #takenSeq = 0;
  #keyed: Set<string> | undefined;
  #readers = 0;
  #waitsBegun = 0;
  #complete = true;
  readonly #kept: Kept;

  constructor(kept: Kept) {
    this.#kept = kept;
  }

  /** Whether `records` still gives every mail that the agent has had. */
  get complete(): boolean {
    return this.#complete;
  }

  /** Oldest first. */
  get unread(): Iterable<MailEntry> {
    return this.#unread;
  }

  /** The `seq` of the latest mail that it has had. */
  get lastSeq(): number {
    return this.#lastSeq;
  }

  /** Where its recent mail begins, once it has read that much. */
  get recentFrom(): MailPosition | undefined {
    return this.#recent.length === RECENT_MAILS ? this.#recent[0] : undefined;
  }

  get unreadCount(): number {
    return this.#unread.size;
  }

  /** Mail up to this `seq` was read before the agent's last checkpoint. */
  get checkpointedSeq(): number {
    return this.#checkpointedSeq;
  }

  /** The id of the mail that was taken last, until it has a reply or the agent waits for the next. */
  get beingHandled(): string | undefined {
    const record = this.#lastTaken?.record;
    return record?.state === "read" ? record.id : undefined;
  }

  /** The mail that this run of the body has taken last, if any since its last checkpoint. */
  get lastTakenId(): string | undefined {
    return this.#lastTakenId;
  }

  /** Whether it has answered every mail that it has taken since its last checkpoint. */
  get allAnswered(): boolean {
    for (const ids = this.#takenIds; ids.size > 0; ids.shift())
      if (this.#entries.get(ids.peek() as string)?.record.state === "read") return false;
    return true;
  }

  /** The mail that `take` would give. */
  get next(): MailEntry | undefined {
    return this.#again[0] ?? this.#unread.peek();
  }

  /** Whether the next mail may be added to the work under way: no mail of that work is cancelled, and the next replaces none. */
  get maySteer(): boolean {
    const isStopped = (id: string): boolean => {
      const record = this.#entries.get(id)?.record;
      return record?.cancelled === true && record.state === "read";
    };
    return (
      this.next?.record.replaces === undefined && (this.allAnswered || ![...this.#takenIds].some(isStopped))
    );
  }

  /** Whether a `receive()` loop is open. */
  get hasReaders(): boolean {
    return this.#readers > 0;
  }

  /** How many times the agent has begun to wait for mail. */
  get waitsBegun(): number {
    return this.#waitsBegun;
  }

  /** The same, without a wait that is still open. */
  get waitsFinished(): number {
    return this.#waitsBegun - (this.#waiters.size > 0 ? 1 : 0);
  }

  get(id: string): MailEntry | undefined {
    return this.#entries.get(id);
  }

  /** Whether no later mail has been read. */
  isLastRead({ seq, record }: MailEntry): boolean {
    const isLater = (other: MailEntry): boolean => other.seq > seq && other.record.state !== "unread";
    return record.state === "read" && ![...this.#entries.values()].some(isLater);
  }

  /** Whether it has ever had this mail, which was sent with a key. */
  hasHad(id: string): boolean {
    return this.#keyed?.has(id) === true;
  }

  noteKeyed(id: string): void {
    this.#keyed = (this.#keyed ?? new Set<string>()).add(id);
  }

  lastFrom(teammateId: string): MailEntry | undefined {
    return this.#lastFrom?.get(teammateId);
  }

  records(): MailRecord[] {
    return [...this.#entries.values()].filter(({ textDropped }) => !textDropped).map(({ record }) => record);
  }

  push(entry: MailEntry): void {
    this.#entries.set(entry.record.id, entry);
    this.#lastSeq = entry.seq;
    if (entry.record.team) this.#lastFrom = (this.#lastFrom ?? new Map()).set(entry.record.from, entry);
    if (entry.record.state === "unread") this.#unread.push(entry);
    else this.#keepRead(entry);
    this.#waiters.wake();
  }

  /** The oldest mail that is queued again, or else the oldest unread one. `first` says which; it now counts as read. */
  take(): { readonly entry: MailEntry; readonly first: boolean } | undefined {
    // A mail may be answered by its id while it waits to come again.
    while (this.#again[0]?.record.state === "replied") this.#again.shift();
    const again = this.#again.shift();
    const entry = again ?? this.#unread.shift();
    if (!entry) return undefined;
    this.noteTaken(entry.record.id, entry);
    if (again) {
      this.countAsKept(entry);
      return { entry, first: false };
    }
    entry.markRead();
    this.#keepRead(entry);
    return { entry, first: true };
  }

  /** The body has got this mail, now or from its journal. */
  noteTaken(id: string, entry = this.#entries.get(id)): void {
    this.#lastTaken = entry;
    this.#lastTakenId = id;
    this.#takenSeq = Math.max(this.#takenSeq, entry?.seq ?? 0);
    this.#takenIds.push(id);
    if (this.#takenIds.size > KEPT_READ) this.#takenIds.shift();
  }

  /** A replay gives this mail again from the journal, so it must not also be queued again. */
  noteRecorded(id: string): void {
    this.#lost?.delete(this.#entries.get(id) as MailEntry);
  }

  /** Returns whether that covers any more mail. */
  checkpoint(seq = this.#takenSeq): boolean {
    this.#takenIds.takeAll();
    this.#lastTakenId = undefined;
    const more = seq > this.#checkpointedSeq;
    if (more) this.#checkpointedSeq = seq;
    return more;
  }

  /** For a body that has lost what it had read, to a restart or a failed try. */
  beginRun(): void {
    this.#takenIds.takeAll();
    this.#lastTaken = this.#lastTakenId = undefined;
    this.#takenSeq = 0;
    this.#again = [];
    this.#lost = new Set(
      [...this.#entries.values()].filter(
        ({ record, textDropped }) => record.state === "read" && !textDropped,
      ),
    );
    // Mail that may be delivered again must keep its text, so `keptBytes` no longer applies to it.
    for (const entry of this.#lost) if (entry.seq > this.#checkpointedSeq) this.#kept.remove(entry);
  }

  /** Queues again the lost mail that no checkpoint followed. */
  redeliver(): void {
    if (this.#lost?.size) this.requeue([...this.#lost].filter(({ seq }) => seq > this.#checkpointedSeq));
  }

  /** Queues again those of these mails that are lost. */
  requeue(entries: readonly MailEntry[]): void {
    const lost = entries.filter((entry) => this.#lost?.delete(entry));
    if (lost.length === 0) return;
    for (const entry of lost) this.#kept.remove(entry);
    this.#again = [...this.#again, ...lost].sort((a, b) => a.seq - b.seq);
    this.#waiters.wake();
  }

  /** Counts an open `receive()` loop, and returns the function to call when it is left. */
  addReader(): () => void {
    this.#readers++;
    return () => void this.#readers--;
  }

  onPush(listener: () => void): () => void {
    this.#waitsBegun++;
    this.#lastTaken = undefined;
    return this.#waiters.add(listener);
  }

  /** For a mail that has been read, and again once it has its reply. */
  countAsKept(entry: MailEntry): void {
    this.#kept.add(entry, weigh(entry.record.text) + weigh(entry.record.reply), () => {
      this.#complete = false;
      this.#lost?.delete(entry);
      if (entry.record.state !== "replied") return entry.dropText();
      this.#entries.delete(entry.record.id);
      if (this.lastFrom(entry.record.from) === entry) this.#lastFrom?.delete(entry.record.from);
      this.senders.remove(entry);
    });
  }

  /** Its agent has ended, so the unread mail is no longer waiting for anyone. */
  close(): void {
    for (const entry of this.#unread.takeAll()) this.countAsKept(entry);
    this.#lost = this.#lastTaken = undefined;
    this.#again = [];
  }

  /** For mail that was left in the store when the session was opened. */
  markIncomplete(): void {
    this.#complete = false;
  }

  forget(): void {
    for (const entry of this.#entries.values()) this.#kept.remove(entry);
  }

  #keepRead(entry: MailEntry): void {
    this.#readIds.push(entry.record.id);
    if (this.#recent.push({ at: entry.record.at, seq: entry.seq }) > RECENT_MAILS) this.#recent.shift();
    this.senders.add(entry);
    this.countAsKept(entry);
    if (this.#readIds.size <= KEPT_READ) return;
    const oldest = this.#readIds.shift() as string;
    const gone = this.#entries.get(oldest);
    this.#complete = false;
    if (!gone) return;
    this.#kept.remove(gone);
    this.senders.remove(gone);
    this.#entries.delete(oldest);
  }
}
