import { reading } from "./arguments.ts";
import { SealboxError } from "./errors.ts";

export interface JsonLimits {
  readonly valueBytes: number;
  readonly nesting: number;
}

/** One counted unit becomes at most this many bytes of JSON, which is the longest number. */
const BYTES_PER_UNIT = 24;

const encoder = new TextEncoder();

export function exceedsBytes(text: string, limit: number): boolean {
  return text.length > limit || (text.length * 3 > limit && encoder.encode(text).length > limit);
}

export function isPlain(item: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(item);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** As an assignment, except that `__proto__` is a field like any other. */
function setField(fields: Record<string, unknown>, name: string, value: unknown): void {
  if (name !== "__proto__") fields[name] = value;
  else Object.defineProperty(fields, name, { value, enumerable: true, writable: true, configurable: true });
}

/**
 * Makes one deep copy, and throws `too_large` as soon as a limit is passed. It copies what JSON holds as it is.
 * A subclass says what becomes of everything else. `key` is always the nearest property name, for messages.
 */
export abstract class Copier {
  /** Ends the message that refuses a value, with the remedy. */
  protected abstract readonly refusal: string;
  readonly #what: string;
  readonly #limits: JsonLimits;
  /** A lower bound of the copy's bytes as JSON. */
  #size = 0;

  constructor(what: string, limits: JsonLimits) {
    this.#what = what;
    this.#limits = limits;
  }

  /** Gives the copy of a whole value. Check its size afterwards. */
  copyAll(value: unknown): unknown {
    return reading(this.#what, () => this.copy(value, "", 0));
  }

  /** Whether the copy is large enough that `checkSize` could refuse its JSON. */
  get mayBeTooLarge(): boolean {
    return this.#size * BYTES_PER_UNIT > this.#limits.valueBytes;
  }

  checkSize(text: string): void {
    if (exceedsBytes(text, this.#limits.valueBytes)) this.grow(Infinity);
  }

  /** For `undefined`, a big integer, `NaN`, an infinity and `-0`. */
  protected abstract copyOddScalar(item: undefined | bigint | number, key: string): unknown;

  /** For any object. `depth` is that of its parts. */
  protected abstract copyObject(item: object, key: string, depth: number): unknown;

  protected copy(item: unknown, key: string, depth: number): unknown {
    this.grow(typeof item === "string" ? item.length + 2 : 1);
    if (typeof item === "string" || typeof item === "boolean" || item === null) return item;
    if (typeof item === "number")
      return Number.isFinite(item) && !Object.is(item, -0) ? item : this.copyOddScalar(item, key);
    if (item === undefined || typeof item === "bigint") return this.copyOddScalar(item, key);
    if (typeof item !== "object") throw this.refuse(`a ${typeof item}`, key);
    const { nesting } = this.#limits;
    if (depth >= nesting) throw this.#tooLarge(`is circular or nests over ${nesting} deep`);
    return this.copyObject(item, key, depth + 1);
  }

  protected copyList(items: readonly unknown[], key: string, depth: number, missing?: null): unknown[] {
    this.grow(items.length);
    const copies: unknown[] = [];
    for (const item of items) copies.push(this.copy(item === undefined ? missing : item, key, depth));
    return copies;
  }

  /** Refuses an instance of a class. */
  protected copyFields(item: object, key: string, depth: number, keepUndefined: boolean): object {
    if (!isPlain(item)) throw this.refuse(`a ${item.constructor?.name || "class instance"}`, key);
    const fields: Record<string, unknown> = {};
    for (const name of Object.keys(item)) {
      const field = (item as typeof fields)[name];
      if (field === undefined && !keepUndefined) continue;
      this.grow(name.length + 3);
      setField(fields, name, this.copy(field, name, depth));
    }
    return fields;
  }

  protected grow(by: number): void {
    this.#size += by;
    if (this.#size > this.#limits.valueBytes)
      throw this.#tooLarge(`is over ${this.#limits.valueBytes} bytes as JSON`);
  }

  protected refuse(kind: string, key: string): SealboxError {
    return new SealboxError(
      "invalid",
      `${this.#what} holds ${kind}${key && ` at "${key}"`}, ${this.refusal}`,
    );
  }

  #tooLarge(problem: string): SealboxError {
    return new SealboxError(
      "too_large",
      `${this.#what} ${problem}. Pass a reference, such as a file name, or raise limits.`,
    );
  }
}
