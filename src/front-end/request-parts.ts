// What both protocols read from an HTTP request.
import { unescape as unescapePath } from "node:querystring";
import type { Context } from "hono";
import * as z from "zod/mini";
import type { Env } from "../server/access.ts";
import { nameSchema } from "../util/names.ts";
import { validate } from "../util/validate.ts";
import { PAGE_TURNS } from "./turns.ts";

/** A request below `BASE/ID/`, where `BASE` is wherever the handler is mounted. */
export function routeOf({
  req,
}: Context<Env>): { base: string; id: string; what: string; file?: string | undefined } | undefined {
  const ends =
    req.method === "POST" ? /\/([^/]+)\/(stop)$/ : /\/([^/]+)\/(messages|stream|files\/(att_\w+))$/;
  const { pathname } = new URL(req.url);
  const found = req.method === "POST" || req.method === "GET" ? ends.exec(pathname) : null;
  if (!found) return undefined;
  const [, given = "", what = "", file] = found;
  return {
    base: pathname.slice(0, found.index),
    id: validate(nameSchema, unescapePath(given), "id of the chat"),
    what,
    file,
  };
}

const pageSchema = z.lazy(() => {
  const count = (most: number) => z.optional(z.coerce.number().check(z.gte(1), z.lte(most), z.multipleOf(1)));
  return z.object({ limit: count(1000), before: count(Number.MAX_SAFE_INTEGER) });
});

/** Which turns a request for the history wants. */
export function pageQuery({ req }: Context<Env>): [limit: number, before: number] {
  const { limit = PAGE_TURNS, before = Infinity } = validate(pageSchema, req.query(), "query");
  return [limit, before];
}

/** The tools that a front end says it has. */
export const toolsSchema = z.lazy(() =>
  z.nullish(
    z.array(
      z.object({
        name: z.string(),
        description: z.optional(z.string()),
        parameters: z.optional(z.unknown()),
      }),
    ),
  ),
);
