import type { Hono } from "hono";
import type { AgentDefinition } from "../client/types.ts";
import { systemClock } from "../util/clock.ts";
import { SealboxError } from "../util/errors.ts";
import type { Env, Grant } from "./access.ts";
import { addAttachmentRoutes } from "./attachments.ts";
import { respondWith } from "./failures.ts";
import { guardedApp, type ServerOptions } from "./guarded-app.ts";
import { addRoutes } from "./routes.ts";

export type { Grant };

export interface AppOptions extends ServerOptions {
  /** Their schemas refuse a wrong input at once. Otherwise an enqueued agent fails on it when a worker takes it. */
  readonly agents?: readonly AgentDefinition[] | undefined;
  /** For an upload, to which `maxBodyBytes` does not apply. Default 64 MiB, which is also the most. */
  readonly maxAttachmentBytes?: number | undefined;
}

/** A Hono app that exposes a client under `/api`. Routes that you add to it are behind the same checks. */
export function createApp(options: AppOptions): Hono<Env> {
  const { app, clientFor, streams, explain, limitBody } = guardedApp("createApp", options);
  app.notFound(() =>
    respondWith(explain(new SealboxError("not_found", "There is no such route. The API is under /api."))),
  );
  addAttachmentRoutes(
    app,
    (c) => clientFor(c.get("grant")).session(c.req.param("session") as string),
    options.maxAttachmentBytes,
  );
  app.post("*", limitBody);
  addRoutes(app, clientFor, streams, options.agents ?? [], options.clock ?? systemClock, explain);
  return app;
}
