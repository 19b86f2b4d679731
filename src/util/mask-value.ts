import { isPlain } from "./copier.ts";
import { maskText } from "./mask-text.ts";
import { isSecret, looksGenerated, MASK, namesSecret } from "./secrets.ts";

export interface MaskOptions {
  /** Masks each text that is not a secret as a whole. Default `maskText`. */
  readonly text?: (text: string) => string;
  /** Told of each value that was masked, wholly or in part, with its place, such as `headers.Authorization`. */
  readonly onMask?: (path: string, value: unknown, whole: boolean) => void;
}

const HEADER = /^(?:(?:proxy-)?authorization|(?:set-)?cookie|x-[\w-]+)$/i;

/** A switch such as `skip_auth: true` is no secret, and neither is a bare `key` that reads as a name or a path. */
function isSecretValue(name: string, value: unknown): boolean {
  if (value === undefined || value === null || value === "" || typeof value === "boolean") return false;
  return name.toLowerCase() !== "key" || (typeof value === "string" && looksGenerated(value));
}

/** The name that the item before gives to an item: a flag, a header, or the first of a pair in a list of pairs. */
function nameBefore(list: readonly unknown[], index: number, inList: boolean): string | undefined {
  const [before, item] = [list[index - 1], list[index]];
  if (typeof before !== "string" || !namesSecret(before)) return undefined;
  const isFlag = before.startsWith("--") && !String(item).startsWith("--");
  return isFlag || HEADER.test(before) || (inList && list.length === 2) ? before : undefined;
}

function nameOfField(fields: Record<string, unknown>, key: string): string | undefined {
  if (isSecret(key)) return key;
  return key === "value" ? ([fields.name, fields.key].find(namesSecret) as string | undefined) : undefined;
}

/** Whether an item or a field is a secret by the name that stands in it or beside it. */
export function isNamedSecret(holder: object, key: string): boolean {
  const fields = holder as Record<string, unknown>;
  const name = Array.isArray(holder) ? nameBefore(holder, Number(key), true) : nameOfField(fields, key);
  return name !== undefined && isSecretValue(name, fields[key]);
}

/**
 * The value with `•••` for each secret. It must have no cycle. What holds no secret is returned as it is, so a
 * caller can tell by `===`. Lists and plain objects are entered, and any other object is left to `other`.
 */
export function maskValue<T>(
  value: T,
  { text = maskText, onMask }: MaskOptions = {},
  other: (item: object) => unknown = (item) => item,
): T {
  const mask = (item: unknown, path: string, name: string | undefined, inList: boolean): unknown => {
    const whole = name !== undefined && isSecretValue(name, item);
    if (whole || typeof item === "string") {
      const masked = whole ? MASK : text(item as string);
      if (masked !== item) onMask?.(path, item, whole);
      return masked;
    }
    if (typeof item !== "object" || item === null) return item;
    const at = (key: string | number): string => (path && onMask ? `${path}.${key}` : String(key));
    if (Array.isArray(item)) {
      const list = item.map((each, i) => mask(each, at(i), nameBefore(item, i, inList), true));
      return list.every((each, i) => Object.is(each, item[i])) ? item : Object.freeze(list);
    }
    if (!isPlain(item)) return other(item);
    const fields = item as Record<string, unknown>;
    let masked: Record<string, unknown> | undefined;
    for (const key of Object.keys(fields)) {
      const field = mask(fields[key], at(key), nameOfField(fields, key), false);
      if (Object.is(field, fields[key])) continue;
      masked ??= { ...fields };
      masked[key] = field;
    }
    return masked ? Object.freeze(masked) : item;
  };
  return mask(value, "", undefined, false) as T;
}
