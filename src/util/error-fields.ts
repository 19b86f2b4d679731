// What may be stored of an error's fields: no secret, and of an HTTP response what code branches on.
import { defined } from "./json.ts";
import { maskValue } from "./mask-value.ts";
import { MASK } from "./secrets.ts";
import { headerEntries } from "./sent-secrets.ts";

type Fields = Record<string, unknown>;

/** Some classes have these on their prototype, as `DOMException` and `Response` do, or do not list them, as got's. */
export const UNLISTED_FIELDS = ["code", "status", "headers", "response"];

const isObject = (value: unknown): value is Fields => typeof value === "object" && value !== null;

const plainHeaders = (headers: unknown): unknown =>
  isObject(headers) && !Array.isArray(headers) ? Object.fromEntries(headerEntries(headers)) : headers;

/**
 * The forms in which a field may be stored, the fullest first. A client's response holds sockets and the request,
 * and its body may be a stream or too large.
 */
export function formsOf(name: string, value: unknown): unknown[] {
  if (name === "headers") return [plainHeaders(value)];
  if (name !== "response" || !isObject(value)) return [value];
  const { status, statusCode, statusText, ok, headers, data, body } = value;
  const head = defined({ status, statusCode, statusText, ok, headers: plainHeaders(headers) });
  return Object.keys(head).length === 0 ? [value] : [value, defined({ ...head, data, body }), head];
}

/** Whether the field is a `Headers`, or a response that has one. */
export function hasWebHeaders(name: string, value: unknown): boolean {
  return (
    (name === "response" && isObject(value) ? value.headers : name === "headers" && value) instanceof Headers
  );
}

/** Turns the stored headers of such a field back into a `Headers`, which cannot hold a mask. */
export function withWebHeaders(name: string, stored: unknown): unknown {
  const fields = stored as Record<string, string>;
  if (name === "response") return { ...fields, headers: withWebHeaders("headers", fields.headers) };
  return new Headers(Object.entries(fields).filter(([, value]) => !value.includes(MASK)));
}

/** Masks a value that `storeValue` takes, so also what is in its maps, sets, errors, URLs and bytes. */
export function maskStorable(value: unknown, text: (text: string) => string): unknown {
  const mask = (part: unknown): unknown => maskValue(part, { text }, maskBuiltIn);
  const maskField = (name: string, field: unknown): unknown => (mask({ [name]: field }) as Fields)[name];
  function maskBuiltIn(item: object): unknown {
    if (item instanceof Set) return new Set(Array.from(item, mask));
    if (item instanceof Map)
      return new Map(Array.from(item, ([key, field]) => [mask(key), maskField(String(key), field)]));
    if (item instanceof URL) return text(item.href) === item.href ? item : new URL(text(item.href));
    if (item instanceof Error)
      return Object.assign(
        item,
        mask({ ...item }),
        { message: text(item.message) },
        item.cause === undefined ? {} : { cause: mask(item.cause) },
      );
    if (!(item instanceof ArrayBuffer || ArrayBuffer.isView(item))) return item;
    const decoded = new TextDecoder().decode(item as ArrayBuffer);
    return text(decoded) === decoded ? item : MASK;
  }
  return mask(value);
}
