import { QUIET_MS } from "../quiet.ts";
import type { Key } from "./text-field.ts";

export const isEnter = ({ name }: Key): boolean => name === "return" || name === "enter";

/**
 * Tells a key that is meant for what is on screen from one that was meant for what was there before.
 * After a change, keys count again once none has come for `QUIET_MS`, so a held key never gets through.
 */
export class KeyGuard {
  #blockedUntil = -Infinity;
  #lastAt = -Infinity;
  #lastWasEnter = false;

  /** Call it when the request on screen was answered or replaced. Keys are then ignored for `QUIET_MS`. */
  block(now: number): void {
    this.#blockedUntil = Math.max(this.#blockedUntil, now + QUIET_MS);
  }

  /** Call it when a request appears where there was none. Keys are ignored only if one was pressed just before. */
  blockIfBusy(): void {
    this.block(this.#lastAt);
  }

  /** Records a press, and says whether it may answer. A doubled Enter would confirm a form's next question unread. */
  admits(key: Key, now: number): boolean {
    const blocked = now < this.#blockedUntil;
    const doubled = isEnter(key) && this.#lastWasEnter && now - this.#lastAt < QUIET_MS;
    if (blocked) this.block(now);
    this.#lastAt = now;
    this.#lastWasEnter = isEnter(key);
    return !blocked && !doubled;
  }
}
