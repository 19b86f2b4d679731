import type { Context, MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import type * as z from "zod/mini";
import { SealboxError } from "../util/errors.ts";
import { countJson, excessOf, MAX_VALUES } from "../util/json-text.ts";
import { BODY_BYTES } from "../util/limits.ts";
import { validate } from "../util/validate.ts";
import type { Env } from "./access.ts";

const notJson = (): SealboxError =>
  new SealboxError("invalid", "The body is not JSON. Send JSON, with Content-Type: application/json.");

/**
 * Refuses a body of more than `maxSize` bytes. Hono's check alone would turn every body into a web stream, which on Node
 * costs more than the rest of a small request, so it is left those that do not state their length.
 */
export function limitBodyTo(maxSize: number, tooLarge: () => never): MiddlewareHandler {
  const count = bodyLimit({ maxSize, onError: tooLarge });
  return (c, next) => {
    const stated = c.req.header("transfer-encoding") === undefined && c.req.header("content-length");
    return stated && Number(stated) <= maxSize ? next() : count(c, next);
  };
}

/** Only JSON is taken, which a form on another site cannot send. A raised `maxBodyBytes` raises the limit on values with it. */
export async function bodyOf<S extends z.ZodMiniType>(c: Context<Env>, schema: S): Promise<z.output<S>> {
  if (!/^application\/json\b/i.test(c.req.header("content-type") ?? "")) throw notJson();
  const text = await c.req.text();
  const maxValues = Math.floor(MAX_VALUES * Math.max(1, c.get("maxBodyBytes") / BODY_BYTES));
  const excess = excessOf(countJson(text), maxValues);
  if (excess) throw new SealboxError("invalid", `The body ${excess}, the limit. Send less at once.`);
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch {
    throw notJson();
  }
  return validate(schema, body, "body");
}
