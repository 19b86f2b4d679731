import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { storeClient } from "sealbox";
import { agUiHandler } from "sealbox/ag-ui";
import { createApp, type Grant } from "sealbox/server";
import * as z from "zod";
import { agents } from "./agents.ts";

const url = process.env.SEALBOX_STORE;
const store = url
  ? (await import("sealbox/postgres")).postgresStore(url)
  : (await import("sealbox/sqlite")).sqliteStore(".sealbox/sealbox.db");
const client = ({ scope }: Grant) => storeClient(store, { scope });

const TENANTS = ["acme", "globex"];
const STAFF = new Map([
  ["sam", ["default"]],
  ["ann", ["managers"]],
  ["bob", ["managers"]],
  ["dan", ["directors"]],
]);

/** Stands in for your sign-in, and trusts the caller: the token "acme.ann" is Ann of the tenant acme. */
function signedIn(request: Request) {
  const [, scope, by] = /^Bearer (\w+)\.(\w+)$/.exec(request.headers.get("authorization") ?? "") ?? [];
  return scope && by && TENANTS.includes(scope) ? { scope, by } : undefined;
}

for (const scope of TENANTS)
  await client({ scope }).schedules.put("digest", { cron: "0 7 * * *", agent: "digest", budget: { usd: 1 } });

const staff = createApp({
  client,
  agents,
  authorize(request) {
    const user = signedIn(request);
    const inboxes = user && STAFF.get(user.by);
    return inboxes && { ...user, inboxes };
  },
});

const chat = agUiHandler({
  agent: "support",
  client,
  authorize: signedIn,
  // A tenant's customers share its scope and its budget, and must not reach each other's chats.
  session: ({ by }, id) => `${by}:${id}`,
});

const delivery = z.object({ id: z.string().min(1), claim: z.string().min(1), intact: z.boolean() });

const app = new Hono()
  .route("/staff", staff)
  .all("/chat/*", (c) => chat(c.req.raw))
  .post("/webhooks/returned", async (c) => {
    const carrier = signedIn(c.req.raw); // a real one checks the sender's signature
    if (carrier?.by !== "carrier") return c.body(null, 401);
    const { data, error } = delivery.safeParse(await c.req.json().catch(() => undefined));
    if (error) return c.text(z.prettifyError(error), 400);
    const { id, claim, intact } = data;
    // The key makes a second delivery harmless. The answer goes out once the event is stored.
    await client(carrier).session(claim).post("returned", { intact }, { key: id });
    return c.body(null, 204);
  });

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`Listening on http://127.0.0.1:${port}`),
);
