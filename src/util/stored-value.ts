import { parse, stringify } from "devalue";
import { reading } from "./arguments.ts";
import { Copier, isPlain, type JsonLimits } from "./copier.ts";

/** A value as a store keeps it: as it is where JSON can hold it exactly, and otherwise in devalue's encoding. */
export interface StoredValue {
  readonly data?: unknown;
  readonly encoded?: string | undefined;
}

export interface StoreOptions {
  /**
   * Keep an instance of another class as what its `toJSON` gives. That is right only where the first run
   * gets the copy too, and so sees what a later run will.
   */
  readonly viaToJson?: boolean;
}

const BUILT_IN_ERRORS: Readonly<Record<string, ErrorConstructor>> = {
  Error,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
};

const isBuiltInError = (item: unknown): item is Error =>
  item instanceof Error && item.constructor === BUILT_IN_ERRORS[item.name];

const REDUCERS = {
  Buffer: (item: unknown) => Buffer.isBuffer(item) && [item.toString("base64")],
  Error: (item: unknown) => isBuiltInError(item) && [item.name, item.message, { ...item }, item.cause],
};

const REVIVERS = {
  Buffer: ([base64]: [string]) => Buffer.from(base64, "base64"),
  Error: ([name, message, fields, cause]: [string, string, object, unknown]) =>
    Object.assign(
      new (BUILT_IN_ERRORS[name] ?? Error)(message, cause === undefined ? {} : { cause }),
      fields,
    ),
};

/** Notes on the way whether JSON could hold the value. */
class ExactCopier extends Copier {
  isJson = true;
  protected readonly refusal =
    "which cannot be stored. Use plain objects, arrays, strings, numbers, dates, bytes, maps and sets.";
  readonly #viaToJson: boolean;

  constructor(what: string, limits: JsonLimits, viaToJson: boolean) {
    super(what, limits);
    this.#viaToJson = viaToJson;
  }

  protected copyOddScalar(item: unknown): unknown {
    this.isJson = false;
    return item;
  }

  protected copyObject(item: object, key: string, depth: number): unknown {
    if (Array.isArray(item)) return this.copyList(item, key, depth);
    const builtIn = isPlain(item)
      ? undefined
      : this.#copyBuiltIn(item, (part) => this.copy(part, key, depth));
    if (builtIn) {
      this.isJson = false;
      return builtIn;
    }
    const { toJSON } = item as { toJSON?: unknown };
    if (typeof toJSON === "function" && this.#viaToJson) return this.copy(toJSON.call(item), key, depth);
    return this.copyFields(item, key, depth, true);
  }

  /** `undefined` for any other class, a subclass of these too. */
  #copyBuiltIn(item: object, copy: (part: unknown) => unknown): object | undefined {
    if (item instanceof ArrayBuffer || ArrayBuffer.isView(item)) this.grow(item.byteLength);
    if (Buffer.isBuffer(item)) return Buffer.from(item);
    if (isBuiltInError(item))
      return REVIVERS.Error([item.name, item.message, copy({ ...item }) as object, copy(item.cause)]);
    const tag = Object.prototype.toString.call(item).slice("[object ".length, -1);
    if (item.constructor?.name !== tag || tag === "DataView") return undefined;
    if (tag === "Map")
      return new Map(Array.from(item as Map<unknown, unknown>, (pair) => copy(pair) as never));
    if (tag === "Set") return new Set(Array.from(item as Set<unknown>, copy));
    if (tag === "URL") return new URL(String(item));
    if (tag === "Date" || tag === "RegExp") return structuredClone(item);
    return tag === "ArrayBuffer" || ArrayBuffer.isView(item) ? (item as Uint8Array).slice() : undefined;
  }
}

/**
 * A copy of `value` that `restoreValue` turns back into an equal value, also after a trip through JSON.
 * Throws `too_large` as soon as a limit is passed, and `invalid` for what would come back as something else.
 */
export function storeValue(
  value: unknown,
  what: string,
  limits: JsonLimits,
  { viaToJson = false }: StoreOptions = {},
): StoredValue {
  if (value === undefined) return {};
  const copier = new ExactCopier(what, limits, viaToJson);
  const data = copier.copyAll(value);
  const encoded = copier.isJson ? undefined : reading(what, () => stringify(data, REDUCERS));
  if (encoded !== undefined || copier.mayBeTooLarge) copier.checkSize(encoded ?? JSON.stringify(data));
  return encoded === undefined ? { data } : { encoded };
}

/** Each call gives a copy of its own. */
export function restoreValue({ data, encoded }: StoredValue): unknown {
  return encoded === undefined ? structuredClone(data) : parse(encoded, REVIVERS);
}
