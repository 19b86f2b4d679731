import { realpathSync } from "node:fs";
import path from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import PQueue from "p-queue";
import { sleep, systemClock } from "../../util/clock.ts";
import { noop } from "../../util/errors.ts";
import { Batcher } from "../batcher.ts";
import { storeClosed } from "../sql.ts";
import type { Topic } from "../store.ts";
import { ChangeNotifier } from "./change-notifier.ts";
import {
  connect,
  createPrivately,
  type Database,
  emptyWal,
  setUp,
  transact,
  transactUnsynced,
} from "./database.ts";
import { explain, isBusy } from "./errors.ts";
import { OwnerLocks } from "./owner-locks.ts";
import { Statement } from "./statement.ts";

/** How long one read or write waits for another process's lock. */
const BUSY_MS = 5000;
const LONGEST_PAUSE_MS = 20;

interface Change {
  readonly topics: readonly Topic[];
  readonly work: () => unknown;
}

/** What the parts of a store share: the open database, its prepared statements, and the files beside it. */
export class Connection {
  readonly ownerLocks: OwnerLocks;
  readonly file: string;
  readonly #mayMigrate: boolean;
  readonly #db: Database;
  readonly #notifiers: Readonly<Record<Topic, ChangeNotifier>>;
  readonly #statements = new Map<string, Statement>();
  /** The writes that found the file locked, and those that came after them. */
  readonly #waiting = new PQueue({ concurrency: 1 });
  readonly #together = new Batcher(
    (changes: readonly Change[]) =>
      this.change([...new Set(changes.flatMap(({ topics }) => topics))], () =>
        changes.map(({ work }) => work()),
      ),
    (error) => error instanceof Error && isBusy(error.cause),
  );
  #isSetUp = false;
  #nextRewrite: Promise<void> | undefined;

  constructor(file: string, mayMigrate: boolean) {
    this.#mayMigrate = mayMigrate;
    this.file = file;
    createPrivately(file);
    this.#db = connect(file);
    try {
      this.#attempt(noop);
    } catch (error) {
      // If the file is only locked, the first read or write sets it up.
      if (!isBusy(error)) {
        this.#db.close();
        throw error;
      }
    }
    const live = `${realpathSync(file)}-live`;
    const notifier = (topic: Topic): ChangeNotifier => new ChangeNotifier(path.join(live, topic));
    this.ownerLocks = new OwnerLocks(live);
    this.#notifiers = {
      log: notifier("log"),
      rows: notifier("rows"),
      due: notifier("due"),
      limiter: notifier("limiter"),
      schedules: notifier("schedules"),
    };
  }

  /** The statement, prepared once. Use it inside `read` or `change`. */
  sql(text: string): Statement {
    let statement = this.#statements.get(text);
    if (!statement) {
      statement = new Statement(this.#db.prepare(text));
      this.#statements.set(text, statement);
    }
    return statement;
  }

  /** Runs `work`, which only reads, and turns the driver's errors into ours. */
  read<T>(work: () => T): Promise<T> {
    return this.#whenFree(work, Date.now() + BUSY_MS);
  }

  /**
   * Runs `work` as one transaction, and then wakes the watchers of `topics`. Changes are made in the order of these calls.
   * One that is not `durable` does not wait for the disk, so a power cut may undo it.
   */
  change<T>(topics: readonly Topic[], work: () => T, { durable = true } = {}): Promise<T> {
    const write = (): T => {
      const result = durable ? transact(this.#db, work) : transactUnsynced(this.#db, work);
      for (const topic of topics) this.#notifiers[topic].notify();
      return result;
    };
    const until = Date.now() + BUSY_MS;
    if (this.#waiting.pending === 0 && this.#waiting.size === 0) {
      try {
        return Promise.resolve(this.#attempt(write));
      } catch (error) {
        if (!isBusy(error)) return Promise.reject(explain(this.file, error));
      }
    }
    return this.#waiting.add(() => this.#whenFree(write, until));
  }

  /**
   * Writes the whole file anew and empties its WAL, since free pages and old frames still hold what was deleted.
   * Calls that come before it has begun share one rewrite.
   */
  rewrite(): Promise<void> {
    this.#nextRewrite ??= this.#waiting.add(async () => {
      await nextTurn();
      this.#nextRewrite = undefined;
      await this.#whenFree(() => this.#db.exec("VACUUM"), Date.now() + BUSY_MS);
      await this.#whenFree(() => emptyWal(this.#db), Date.now() + BUSY_MS);
    });
    return this.#nextRewrite;
  }

  notify(topic: Topic): void {
    if (this.#db.isOpen) this.#notifiers[topic].notify();
  }

  /** Like `change`, but in one transaction with the others of this turn of the event loop, so that all share one sync. */
  changeWithOthers<T>(topics: readonly Topic[], work: () => T): Promise<T> {
    return this.#together.add({ topics, work }) as Promise<T>;
  }

  watch(topic: Topic, wake: () => void): () => void {
    return this.#db.isOpen ? this.#notifiers[topic].listen(wake) : noop;
  }

  close(): void {
    if (this.#db.isOpen) {
      // The driver's 1.x line closes the file only once its statements are collected, and SQLite would do this then.
      if (this.#isSetUp)
        this.#whenFree(() => this.#db.exec("PRAGMA wal_checkpoint(TRUNCATE)"), 0).catch(noop);
      this.#db.close();
    }
    this.ownerLocks.close();
    for (const notifier of Object.values(this.#notifiers)) notifier.close();
  }

  #attempt<T>(work: () => T): T {
    if (!this.#db.isOpen) throw storeClosed();
    if (!this.#isSetUp) setUp(this.#db, this.file, this.#mayMigrate);
    this.#isSetUp = true;
    return work();
  }

  /** Tries `work` until the file is not locked. The event loop runs in between. */
  async #whenFree<T>(work: () => T, until: number): Promise<T> {
    for (let pause = 1; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      try {
        return this.#attempt(work);
      } catch (error) {
        if (!isBusy(error) || Date.now() >= until) throw explain(this.file, error);
      }
      await sleep(systemClock, pause);
    }
  }
}
