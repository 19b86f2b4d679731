const MOST_OBJECTS = 20_000;
/** A longer list is weighed by this many of its items. */
const SAMPLE = 256;
const SLOT = 16;
const WIDE = /[\u0100-\uffff]/;

function partsOf(item: object): readonly unknown[] {
  if (Array.isArray(item)) return item;
  if (item instanceof Map) return [...item.keys(), ...item.values()];
  if (item instanceof Set) return [...item];
  // On Node 20, `Object.values` takes several times as long.
  const fields: unknown[] = [];
  for (const key in item) fields.push(item[key as keyof object]);
  return item instanceof Error ? [item.message, item.cause, ...fields] : fields;
}

/** V8 keeps a text at one byte a character if it can. */
const weighText = (text: string): number =>
  SLOT + text.length * (text.length > 64 && WIDE.test(text) ? 2 : 1);

/** `seen` holds the objects that are counted already. It is made once an object turns out to hold another. */
function weighObject(item: object, depth: number, seen?: Set<object>): number {
  if (item instanceof ArrayBuffer || ArrayBuffer.isView(item)) return item.byteLength;
  if (seen && (depth > 64 || seen.size > MOST_OBJECTS || seen.has(item))) return SLOT;
  let counted = seen?.add(item);
  const parts = partsOf(item);
  const step = Math.ceil(parts.length / SAMPLE);
  let bytes = SLOT;
  for (let i = 0; i < parts.length; i += step) {
    const part = parts[i];
    if (typeof part === "object" && part !== null) {
      counted ??= new Set<object>().add(item);
      bytes += step * weighObject(part, depth + 1, counted);
    } else bytes += step * weigh(part);
  }
  return bytes;
}

/** Roughly how many bytes of memory a value holds. It never throws, and takes a bounded time for each object. */
export function weigh(value: unknown): number {
  if (typeof value === "string") return weighText(value);
  try {
    return typeof value === "object" && value !== null ? weighObject(value, 0) : SLOT;
  } catch {
    return SLOT;
  }
}
