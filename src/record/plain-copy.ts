import { maskCallText } from "../util/call-text.ts";
import { messageOf } from "../util/errors.ts";
import { isSecret, MASK, namesSecret } from "../util/secrets.ts";
import { clip } from "../util/text.ts";

const MAX_DEPTH = 32;
const CUT = "[cut]";

class Copier {
  #room: number;
  readonly #mask: boolean;
  readonly #ancestors: object[] = [];

  constructor(room: number, mask: boolean) {
    this.#room = room;
    this.#mask = mask;
  }

  copy(value: unknown): unknown {
    this.#room -= 4;
    switch (typeof value) {
      case "string":
        return this.#text(this.#mask ? maskCallText(this.#maskedJsonText(value)) : value);
      case "boolean":
      case "undefined":
        return value;
      case "number":
        return Number.isFinite(value) ? value : String(value);
      case "object":
        return value && this.#object(value);
      case "function":
        return "[function]";
      default:
        return this.#text(String(value));
    }
  }

  #text(text: string): string {
    const room = Math.max(this.#room, 64);
    this.#room -= text.length;
    return text.length <= room ? text : `${clip(text, room)} [cut from ${text.length} characters]`;
  }

  /** Tools and models often pass JSON as a string. It is kept to the letter unless it holds a secret. */
  #maskedJsonText(text: string): string {
    if (!/^\s*[{[]/.test(text)) return text;
    let masked = false;
    const mask = (key: string, field: unknown): unknown => {
      if (!isSecret(key)) return field;
      masked = true;
      return MASK;
    };
    try {
      const parsed: unknown = JSON.parse(text, mask);
      return masked ? JSON.stringify(parsed) : text;
    } catch {
      return text;
    }
  }

  #object(value: object): unknown {
    if (this.#ancestors.includes(value)) return "[circular]";
    if (this.#ancestors.length >= MAX_DEPTH) return CUT;
    this.#ancestors.push(value);
    try {
      if (Array.isArray(value)) return this.#list(value);
      if (Object.getPrototypeOf(value) === Object.prototype) return this.#fields(value);
      if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return `[${value.byteLength} bytes]`;
      if (value instanceof Set) return this.#list([...value]);
      if (value instanceof Map || value instanceof Headers) return this.#fields(Object.fromEntries(value));
      if (value instanceof Error) return this.#fields({ name: value.name, message: messageOf(value) });
      const { toJSON } = value as { toJSON?: unknown };
      return typeof toJSON === "function" ? this.copy(toJSON.call(value)) : this.#fields(value);
    } catch {
      return "[unreadable]";
    } finally {
      this.#ancestors.pop();
    }
  }

  #list(items: readonly unknown[]): unknown[] {
    const copies: unknown[] = [];
    for (const item of items) {
      if (this.#room <= 0) return [...copies, CUT];
      const before = copies.at(-1);
      const named = typeof before === "string" && (items.length === 2 || before.startsWith("--"));
      copies.push(this.#mask && named && namesSecret(before) ? MASK : (this.copy(item) ?? null));
    }
    return copies;
  }

  #fields(value: object): Record<string, unknown> {
    const source = value as Record<string, unknown>;
    const copy: Record<string, unknown> = {};
    for (const key of Object.keys(source)) {
      if (this.#room <= 0) return { ...copy, "…": CUT };
      const field = source[key];
      if (field === undefined) continue;
      const secret = this.#mask && (isSecret(key) || (key === "value" && namesSecret(source.name)));
      // Assigning to `__proto__` would set the copy's prototype.
      copy[key === "__proto__" ? "[__proto__]" : this.#text(key)] = secret ? MASK : this.copy(field);
    }
    return copy;
  }
}

/**
 * Any value as JSON for a person to read, of roughly `room` characters at most. It never throws: bytes, cycles
 * and what does not fit become notes in brackets. With `mask`, the values of keys that name a secret are left out.
 */
export function plainCopy(value: unknown, room: number, mask: boolean): unknown {
  return new Copier(room, mask).copy(value);
}
