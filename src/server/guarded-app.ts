import { Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import type { Client } from "../client/types.ts";
import { type Clock, systemClock } from "../util/clock.ts";
import { reporter, SealboxError } from "../util/errors.ts";
import { BODY_BYTES, bodyTooLarge } from "../util/limits.ts";
import { type AccessOptions, checkOrigin, checkToken, type Env, type Grant } from "./access.ts";
import { type Explain, explainer, type Failure, respondWith } from "./failures.ts";
import { Streams } from "./streams.ts";

export interface ServerOptions extends AccessOptions {
  /** The client to expose, or a function that gives the one for a request's scope. */
  readonly client: Client | ((grant: Grant) => Client);
  /** Default 9 MiB: the largest tool input, and its envelope. */
  readonly maxBodyBytes?: number | undefined;
  /** Event streams and waits that may be open at once. Default 512. */
  readonly maxConnections?: number | undefined;
  /** Gets faults whose details callers are not told. By default they are logged. */
  readonly onError?: ((error: unknown) => void) | undefined;
  readonly clock?: Clock | undefined;
}

export interface GuardedApp {
  readonly app: Hono<Env>;
  readonly clientFor: (grant: Grant) => Client;
  readonly streams: Streams;
  readonly explain: Explain;
  /** Holds the routes that are added after it to `maxBodyBytes`. */
  readonly limitBody: MiddlewareHandler;
}

/** An app with no routes yet, behind the checks of host, origin and token. `name` is the caller's, for its errors. */
export function guardedApp(
  name: string,
  options: ServerOptions,
  refuse: (failure: Failure) => Response = respondWith,
): GuardedApp {
  const { client, maxBodyBytes = BODY_BYTES, maxConnections = 512, clock = systemClock } = options;
  if (!client)
    throw new SealboxError(
      "invalid",
      `${name} needs a client, such as localClient(runtime) or storeClient(store).`,
    );
  const explain = explainer(reporter(options.onError));
  const clientFor = (grant: Grant): Client => {
    if (typeof client === "function") return client(grant);
    if (grant.scope === undefined) return client;
    throw new Error(
      "authorize gave a scope, which one fixed client would ignore. Pass client: ({ scope }) => storeClient(store, { scope }).",
    );
  };
  const tooLarge = (): never => {
    throw bodyTooLarge(maxBodyBytes);
  };
  const app = new Hono<Env>();
  app.onError((error) => refuse(explain(error)));
  app.use(secureHeaders({ strictTransportSecurity: false, xFrameOptions: "DENY" }), async (c, next) => {
    c.set("maxBodyBytes", maxBodyBytes);
    await next();
    c.res.headers.set("cache-control", "no-store");
  });
  app.use(checkOrigin(options), checkToken(options));
  const limitBody = bodyLimit({ maxSize: maxBodyBytes, onError: tooLarge });
  return { app, clientFor, streams: new Streams(clock, explain, maxConnections), explain, limitBody };
}
