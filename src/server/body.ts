import type { Context } from "hono";
import type * as z from "zod/mini";
import { SealboxError } from "../util/errors.ts";
import { countJson, excessOf, MAX_VALUES } from "../util/json-text.ts";
import { BODY_BYTES } from "../util/limits.ts";
import { validate } from "../util/validate.ts";
import type { Env } from "./access.ts";

const notJson = (): SealboxError =>
  new SealboxError("invalid", "The body is not JSON. Send JSON, with Content-Type: application/json.");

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
