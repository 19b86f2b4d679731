import type { MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import { timingSafeEqual } from "hono/utils/buffer";
import { SealboxError } from "../util/errors.ts";

/** What one request may do. */
export interface Grant {
  /** Passed to `client`, when that is a function. */
  readonly scope?: string | undefined;
  /** The name recorded on its answers. What a request says about itself is ignored. */
  readonly by?: string | undefined;
  readonly readOnly?: boolean | undefined;
}

export interface AccessOptions {
  /** Grants everything. At least 16 characters. */
  readonly token?: string | undefined;
  /** Grants reading. */
  readonly readToken?: string | undefined;
  /** Decides requests that carry neither token. `undefined` refuses. */
  readonly authorize?: ((request: Request) => Grant | undefined | Promise<Grant | undefined>) | undefined;
  /** The host names that it answers to. Default: those of loopback. */
  readonly hosts?: readonly string[] | undefined;
  /** Origins besides its own whose pages may call it. */
  readonly origins?: readonly string[] | undefined;
}

export interface Env {
  Variables: { grant: Grant; maxBodyBytes: number };
}

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const SHORTEST_TOKEN = 16;

const parseUrl = (text: string): URL | undefined => (URL.canParse(text) ? new URL(text) : undefined);

/** Refuses foreign hosts, which is what defeats DNS rebinding, and pages of foreign origins. */
export function checkOrigin({ hosts = LOOPBACK, origins = [] }: AccessOptions): MiddlewareHandler {
  const allowOthers = cors({
    origin: [...origins],
    allowHeaders: ["authorization", "content-type", "last-event-id"],
  });
  return (c, next) => {
    const own = parseUrl(`http://${c.req.header("host") ?? new URL(c.req.url).host}`);
    const origin = c.req.header("origin");
    if (!own || !hosts.includes(own.hostname)) {
      throw new SealboxError("forbidden", "This server does not answer to that host name. Add it to hosts.");
    }
    if (origin === undefined || parseUrl(origin)?.host === own.host) return next();
    if (origins.includes(origin)) return allowOthers(c, next);
    throw new SealboxError("forbidden", "Pages of that origin may not call this server. Add it to origins.");
  };
}

export function checkToken({ token, readToken, authorize }: AccessOptions): MiddlewareHandler<Env> {
  const tokens = [token, readToken].filter((each) => each !== undefined);
  if (
    (tokens.length === 0 && !authorize) ||
    (token === readToken && token !== undefined) ||
    tokens.some((each) => !(each.length >= SHORTEST_TOKEN))
  ) {
    throw new SealboxError(
      "invalid",
      `Give the server authorize, or distinct random tokens of at least ${SHORTEST_TOKEN} characters.`,
    );
  }
  return async (c, next) => {
    const reads = c.req.method === "GET" || c.req.method === "HEAD";
    // A link and an EventSource can carry a token only in the address.
    const given =
      /^Bearer (.+)$/i.exec(c.req.header("authorization") ?? "")?.[1] ??
      (reads ? c.req.query("token") : undefined);
    const is = async (known: string | undefined): Promise<boolean> =>
      known !== undefined && given !== undefined && timingSafeEqual(known, given);
    const grant = (await is(token))
      ? { by: "web" }
      : (await is(readToken))
        ? { readOnly: true }
        : await authorize?.(c.req.raw);
    if (!grant)
      throw new SealboxError(
        "unauthorized",
        "This needs a token. Open the link that the server printed, or send Authorization: Bearer TOKEN.",
      );
    if (grant.readOnly && !reads)
      throw new SealboxError(
        "forbidden",
        "This token only reads. Use the full one to answer or control agents.",
      );
    c.set("grant", grant);
    return next();
  };
}
