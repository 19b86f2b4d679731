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
  const fields = Object.keys(item).map((key) => item[key as keyof object]);
  return item instanceof Error ? [item.message, item.cause, ...fields] : fields;
}

/** Roughly how many bytes of memory a value holds. It never throws, and takes a bounded time for each object. */
export function weigh(value: unknown): number {
  let seen: Set<unknown> | undefined;
  const walk = (item: unknown, depth: number): number => {
    // V8 keeps a text at one byte a character if it can.
    if (typeof item === "string") return SLOT + item.length * (item.length > 64 && WIDE.test(item) ? 2 : 1);
    if (typeof item !== "object" || item === null) return SLOT;
    if (item instanceof ArrayBuffer || ArrayBuffer.isView(item)) return item.byteLength;
    if (depth > 0) {
      seen ??= new Set([value]);
      if (depth > 64 || seen.size > MOST_OBJECTS || seen.has(item)) return SLOT;
      seen.add(item);
    }
    const parts = partsOf(item);
    const step = Math.ceil(parts.length / SAMPLE);
    let bytes = SLOT;
    for (let i = 0; i < parts.length; i += step) bytes += step * walk(parts[i], depth + 1);
    return bytes;
  };
  try {
    return walk(value, 0);
  } catch {
    return SLOT;
  }
}
