import { once } from "node:events";
import { serve } from "@hono/node-server";
import { onTestFinished } from "vitest";

export const TOKEN = "a-token-for-tests-only";
export const READ_TOKEN = "a-token-that-only-reads";

/** Serves an app on a free loopback port until the test ends. */
export async function listen(app, port = 0) {
  const server = serve({ fetch: app.fetch, hostname: "127.0.0.1", port, overrideGlobalObjects: false });
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { server, stop, port: server.address().port, url: `http://127.0.0.1:${server.address().port}` };
}
