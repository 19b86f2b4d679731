import { Hono, type MiddlewareHandler } from "hono";
import { secureHeaders } from "hono/secure-headers";
import * as z from "zod/mini";
import type { Client } from "../client/types.ts";
import { functionSchema } from "../mailbox/mailbox.ts";
import { type Clock, systemClock } from "../util/clock.ts";
import { type ReportWithId, withIds } from "../util/error-ids.ts";
import { reporter, SealboxError } from "../util/errors.ts";
import { BODY_BYTES, bodyTooLarge } from "../util/limits.ts";
import { validate } from "../util/validate.ts";
import { type AccessOptions, checkOrigin, checkToken, type Env, type Grant } from "./access.ts";
import { limitBodyTo } from "./body.ts";
import { type Audience, type Explain, explainer, type Failure, OPERATORS, respondWith } from "./failures.ts";
import { Streams } from "./streams.ts";

export interface ServerOptions extends AccessOptions {
  /** The client to expose, or a function that gives the one for a request's scope. */
  readonly client: Client | ((grant: Grant) => Client);
  /**
   * The most that a request's body may have. Default 9 MiB, which holds the largest tool input. A body also nests at
   * most 1,024 deep, and holds at most 250,000 values, or more in proportion if this is raised.
   */
  readonly maxBodyBytes?: number | undefined;
  /** Event streams and waits that may be open at once. Default 512. */
  readonly maxConnections?: number | undefined;
  /** Gets each error that a caller was told only an id for. Its message starts with that id. By default they are logged. */
  readonly onError?: ((error: unknown) => void) | undefined;
  /** For tests. Default: the system's. */
  readonly clock?: Clock | undefined;
}

export interface GuardedApp {
  readonly app: Hono<Env>;
  readonly clientFor: (grant: Grant) => Client;
  readonly streams: Streams;
  readonly explain: Explain;
  readonly report: ReportWithId;
  /** Holds the routes that are added after it to `maxBodyBytes`. */
  readonly limitBody: MiddlewareHandler;
}

interface Setup {
  /** The caller's options besides those of `ServerOptions`. */
  readonly more?: z.core.$ZodLooseShape;
  readonly audience?: Audience;
  readonly refuse?: ((failure: Failure) => Response) | undefined;
}

/** Strict, since a mistyped name would drop a check, a string for `hosts` would match its parts, and `NaN` is no limit. */
function checkOptions(name: string, options: ServerOptions, more: Setup["more"]): void {
  const limit = z.optional(
    z.custom<number>((value) => typeof value === "number" && value >= 0, "expected a number from 0 up"),
  );
  const [text, texts] = [z.optional(z.string()), z.optional(z.array(z.string()))];
  const schema = z.strictObject({
    client: z.unknown(),
    token: text,
    readToken: text,
    authorize: z.optional(functionSchema()),
    hosts: texts,
    origins: texts,
    agents: z.optional(z.array(z.unknown())),
    maxBodyBytes: limit,
    maxAttachmentBytes: limit,
    maxConnections: limit,
    onError: z.optional(functionSchema()),
    clock: z.optional(z.unknown()),
    ...more,
  });
  validate(schema, options, `options of ${name}`);
}

/** An app with no routes yet, behind the checks of host, origin and token. `name` is the caller's, for its errors. */
export function guardedApp(
  name: string,
  options: ServerOptions,
  { more, audience = OPERATORS, refuse = respondWith }: Setup = {},
): GuardedApp {
  const { client, maxBodyBytes = BODY_BYTES, maxConnections = 512, clock = systemClock } = options;
  if (!client)
    throw new SealboxError(
      "invalid",
      `${name} needs a client, such as localClient(runtime) or storeClient(store).`,
    );
  checkOptions(name, options, more);
  const report = withIds(reporter(options.onError), "store_failed");
  const explain = explainer(report, audience);
  const clientFor = (grant: Grant): Client => (typeof client === "function" ? client(grant) : client);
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
  app.use(checkOrigin(options), checkToken(options, typeof client === "function"));
  const limitBody = limitBodyTo(maxBodyBytes, tooLarge);
  return { app, clientFor, streams: new Streams(clock, explain, maxConnections), explain, report, limitBody };
}
