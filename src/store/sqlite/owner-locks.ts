import { existsSync, rmSync } from "node:fs";
import path from "node:path";
import type { StatementSyncInstance } from "@photostructure/sqlite";
import { randomIds } from "../../util/ids.ts";
import { connect, createPrivately, type Database } from "./database.ts";
import { isBusy } from "./errors.ts";

let probe: Database | undefined;
let attach: StatementSyncInstance | undefined;

/**
 * Tells live owners from dead ones. An owner holds the system's lock on a file of its own, which
 * ends with its process and with nothing else: neither a pause nor a reused process id can mislead it.
 */
export class OwnerLocks {
  readonly #folder: string;
  #own: { readonly token: string; readonly lock: Database } | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Takes this store's lock, if it has not yet, and returns its name. */
  get token(): string {
    if (!this.#own) {
      const token = randomIds("owner");
      createPrivately(this.#file(token));
      const lock = connect(this.#file(token));
      lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
      this.#own = { token, lock };
    }
    return this.#own.token;
  }

  isAlive(token: string | null): boolean {
    if (token === this.#own?.token) return true;
    if (token === null || !existsSync(this.#file(token))) return false;
    probe ??= connect(":memory:");
    attach ??= probe.prepare("ATTACH ? AS owner");
    try {
      // Attaching reads the file, which its owner's lock prevents.
      attach.run(this.#file(token));
      probe.exec("DETACH owner");
      return false;
    } catch (error) {
      if (isBusy(error)) return true;
      if (!existsSync(this.#file(token))) return false;
      throw error;
    }
  }

  remove(token: string): void {
    rmSync(this.#file(token), { force: true });
  }

  close(): void {
    if (!this.#own) return;
    this.#own.lock.close();
    this.remove(this.#own.token);
    this.#own = undefined;
  }

  #file(token: string): string {
    return path.join(this.#folder, path.basename(token));
  }
}
