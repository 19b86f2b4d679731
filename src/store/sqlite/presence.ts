import { existsSync, rmSync } from "node:fs";
import path from "node:path";
import { randomIds } from "../../util/ids.ts";
import { createPrivately, type Database, loadDriver } from "./database.ts";
import { codeOf } from "./errors.ts";

/**
 * Tells live owners from dead ones. An owner holds the system's lock on a file of its own, which
 * ends with its process and with nothing else: neither a pause nor a reused process id can mislead it.
 */
export class Presence {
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
      const lock = new (loadDriver())(this.#file(token));
      lock.pragma("journal_mode = MEMORY");
      lock.exec("BEGIN EXCLUSIVE");
      this.#own = { token, lock };
    }
    return this.#own.token;
  }

  isAlive(token: string | null): boolean {
    if (token === null || !existsSync(this.#file(token))) return false;
    let probe: Database | undefined;
    try {
      probe = new (loadDriver())(this.#file(token), { readonly: true, timeout: 0 });
      probe.pragma("schema_version");
      return false;
    } catch (error) {
      if (codeOf(error) === "SQLITE_BUSY") return true;
      if (!existsSync(this.#file(token))) return false;
      throw error;
    } finally {
      probe?.close();
    }
  }

  bury(token: string): void {
    rmSync(this.#file(token), { force: true });
  }

  close(): void {
    if (!this.#own) return;
    this.#own.lock.close();
    this.bury(this.#own.token);
    this.#own = undefined;
  }

  #file(token: string): string {
    return path.join(this.#folder, path.basename(token));
  }
}
