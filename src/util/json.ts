import { Copier, type JsonLimits } from "./copier.ts";

export { exceedsBytes, type JsonLimits } from "./copier.ts";

export interface CopyOptions {
  /** Refuse values with `toJSON` (dates, buffers), whose copy would be of another type. */
  readonly exact?: boolean;
  readonly frozen?: boolean;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A property of the object itself, so that keys such as `__proto__` and `toString` are just keys. */
export function own<T>(record: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

class JsonCopier extends Copier {
  protected readonly refusal =
    "which JSON cannot carry. Use plain objects, arrays, strings, finite numbers, booleans and null.";
  readonly #how: CopyOptions;

  constructor(what: string, limits: JsonLimits, how: CopyOptions) {
    super(what, limits);
    this.#how = how;
  }

  protected copyOddScalar(item: undefined | bigint | number, key: string): unknown {
    if (item === undefined || item === 0) return item;
    throw this.refuse(typeof item === "bigint" ? "a bigint" : String(item), key);
  }

  protected copyObject(item: object, key: string, depth: number): unknown {
    const { exact, frozen } = this.#how;
    const isList = Array.isArray(item);
    const { toJSON } = item as { toJSON?: unknown };
    if (typeof toJSON === "function" && !exact && !isList) return this.copy(toJSON.call(item), key, depth);
    const made = isList ? this.copyList(item, key, depth, null) : this.copyFields(item, key, depth, false);
    return frozen ? Object.freeze(made) : made;
  }
}

/**
 * A deep copy that survives a trip through JSON. Properties that are `undefined` are left out.
 * Throws `too_large` as soon as a limit is passed, and `invalid` for what JSON cannot hold.
 */
export function copyJson<T>(value: T, what: string, limits: JsonLimits, how: CopyOptions = {}): T {
  const copier = new JsonCopier(what, limits, how);
  const made = copier.copyAll(value);
  if (copier.mayBeTooLarge) copier.checkSize(JSON.stringify(made) ?? "");
  return made as T;
}

const NO_ESCAPES = /^[\w ./-]{0,64}$/;

/** As `JSON.stringify`, whose fixed cost is most of what a short name takes. */
const quoted = (text: string): string => (NO_ESCAPES.test(text) ? `"${text}"` : JSON.stringify(text));

/** JSON text that is the same for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (typeof value === "string") return quoted(value);
  if (!isRecord(value)) return Number.isFinite(value) ? String(value) : (JSON.stringify(value) ?? "null");
  let fields = "";
  for (const key of Object.keys(value).sort()) {
    const field = value[key];
    if (field !== undefined) fields += `${fields && ","}${quoted(key)}:${canonicalJson(field)}`;
  }
  return `{${fields}}`;
}

/** Adds to `target` those of the fields that are not `undefined`. */
export function withDefined<const T extends object, F extends object>(target: T, fields: F): T & F {
  for (const key in fields) if (fields[key] !== undefined) (target as unknown as F)[key] = fields[key];
  return target as T & F;
}

/** The same fields without those that are `undefined`, as they would read after storing. */
export function defined<T extends object>(fields: T): T {
  return withDefined({}, fields);
}

/** As `{ ...base, ...more }`, which takes Node 20 many times as long if `more` has a field that `base` lacks. */
export function extended<T extends object, const M extends object>(base: T, more: M): T & M {
  return Object.assign({}, base, more);
}
