const MOST_OBJECTS = 20_000;
/** A longer list is weighed by this many of its items. */
const SAMPLE = 256;
const SLOT = 16;
const WIDE = /[\u0100-\uffff]/;

/** What an object holds, unless that is only its fields. */
function partsOf(item: object): readonly unknown[] | undefined {
  if (Array.isArray(item)) return item;
  if (item instanceof Map) return [...item.keys(), ...item.values()];
  if (item instanceof Set) return [...item];
  return item instanceof Error ? [item.message, item.cause, ...Object.values(item)] : undefined;
}

/** V8 keeps a text at one byte a character if it can. */
const weighText = (text: string): number =>
  SLOT + text.length * (text.length > 64 && WIDE.test(text) ? 2 : 1);

const isBytes = (item: object): item is ArrayBuffer | ArrayBufferView =>
  item instanceof ArrayBuffer || ArrayBuffer.isView(item);

/** The objects that one weighing has counted. The set is made once an object turns out to hold another. */
interface Seen {
  readonly first: object;
  all: Set<object> | undefined;
}

function weighPart(part: unknown, depth: number, seen: Seen): number {
  if (typeof part !== "object" || part === null) return typeof part === "string" ? weighText(part) : SLOT;
  if (isBytes(part)) return part.byteLength;
  seen.all ??= new Set<object>().add(seen.first);
  if (depth > 64 || seen.all.size > MOST_OBJECTS || seen.all.has(part)) return SLOT;
  seen.all.add(part);
  return weighObject(part, depth, seen);
}

function weighObject(item: object, depth: number, seen: Seen): number {
  if (isBytes(item)) return item.byteLength;
  let parts = partsOf(item);
  let [bytes, fields] = [SLOT, 0];
  if (!parts) {
    for (const key in item) {
      if (++fields > SAMPLE) break;
      bytes += weighPart(item[key as keyof object], depth + 1, seen);
    }
    if (fields <= SAMPLE) return bytes;
    parts = Object.values(item).slice(SAMPLE);
  }
  const step = Math.ceil(parts.length / SAMPLE);
  for (let i = 0; i < parts.length; i += step) bytes += step * weighPart(parts[i], depth + 1, seen);
  return bytes;
}

/** Roughly how many bytes of memory a value holds. It never throws, and takes a bounded time for each object. */
export function weigh(value: unknown): number {
  if (typeof value === "string") return weighText(value);
  try {
    return typeof value === "object" && value !== null
      ? weighObject(value, 0, { first: value, all: undefined })
      : SLOT;
  } catch {
    return SLOT;
  }
}
