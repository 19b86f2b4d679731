import { hash, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import { SealboxError } from "../util/errors.ts";
import { type Grant, readGrant } from "./grant.ts";

export type { Grant };

export interface AccessOptions {
  /** Grants everything but the calls that `policy.approvals` matches, since it names nobody. At least 16 characters. */
  readonly token?: string | undefined;
  /** Grants only GET. At least 16 characters, and not the same as `token`. */
  readonly readToken?: string | undefined;
  /** Decides requests that carry neither token. `undefined` refuses, and anything else that is no grant is an error. */
  readonly authorize?: ((request: Request) => Grant | undefined | Promise<Grant | undefined>) | undefined;
  /** The host names that it answers to. Default: those of loopback. */
  readonly hosts?: readonly string[] | undefined;
  /** Origins besides its own whose pages may call it. Default: none. */
  readonly origins?: readonly string[] | undefined;
}

export interface Env {
  Variables: { grant: Grant; maxBodyBytes: number };
}

export const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const SHORTEST_TOKEN = 16;
export const ONLY_READS = "This access only reads. Use one that may write to answer or control agents.";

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

const onlyReads = ({ method }: Request): boolean => method === "GET" || method === "HEAD";

export function tokenOf(request: Request): string | undefined {
  const inHeader = /^Bearer (.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  // A link and an EventSource can carry a token only in the address.
  return inHeader ?? ((onlyReads(request) && new URL(request.url).searchParams.get("token")) || undefined);
}

/** Digests have one length, so the time that it takes to compare them tells nothing of a token. */
const digestOf = (token: string | undefined): Buffer | undefined =>
  token === undefined ? undefined : hash("sha256", token, "buffer");

/** `scoped` is whether the server has a client for each scope. */
export function checkToken(
  { token, readToken, authorize }: AccessOptions,
  scoped: boolean,
): MiddlewareHandler<Env> {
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
  const [full, reading] = [token, readToken].map(digestOf);
  return async (c, next) => {
    const given = digestOf(tokenOf(c.req.raw));
    const is = (known: Buffer | undefined): boolean => !!known && !!given && timingSafeEqual(known, given);
    const authorized = async (): Promise<Grant | undefined> => {
      const decided = await authorize?.(c.req.raw);
      return decided ? readGrant(decided, scoped) : undefined;
    };
    const grant = is(full) ? { by: "web" } : is(reading) ? { readOnly: true } : await authorized();
    if (!grant)
      throw new SealboxError(
        "unauthorized",
        tokens.length > 0
          ? "This needs a token. Open the link that the server printed, or send Authorization: Bearer TOKEN."
          : "You are not signed in. Sign in, and try again.",
      );
    if (grant.readOnly && !onlyReads(c.req.raw)) throw new SealboxError("forbidden", ONLY_READS);
    c.set("grant", grant);
    return next();
  };
}
