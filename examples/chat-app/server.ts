import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { serve } from "@hono/node-server";
import { buildSync } from "esbuild";
import { Hono } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { parse } from "hono/utils/cookie";
import { startWorker, storeClient } from "sealbox";
import { uiMessageStream } from "sealbox/ai-sdk";
import { sqliteStore } from "sealbox/sqlite";
import { support } from "./agent.ts";

const store = sqliteStore(".sealbox/sealbox.db");

// The worker needs nothing but the store, so it could as well be another process.
const worker = await startWorker({
  store,
  agents: { support },
  policy: { allow: ["findOrder", "trace"] },
  record: true,
});

const chat = uiMessageStream({
  agent: "support",
  client: ({ scope }) => storeClient(store, { scope }),
  // A random cookie stands in for your sign-in. Each visitor has a scope, and reaches no other's chats.
  authorize(request) {
    const { visitor } = parse(request.headers.get("cookie") ?? "");
    return visitor ? { scope: `visitor-${visitor}`, by: "visitor" } : undefined;
  },
  // Visitors decide on refunds, and on nothing else that the agent may come to ask.
  mayAnswer: ({ tool }) => tool === "refund",
  // A visitor reads only the id that this message starts with.
  onError: (error) => console.log(String(error)),
});

const [script] = buildSync({
  entryPoints: ["page.tsx"],
  bundle: true,
  minify: true,
  format: "esm",
  jsx: "automatic",
  write: false,
}).outputFiles;

const app = new Hono()
  .all("/api/chat/*", (c) => chat(c.req.raw))
  // Only for the demo: it lets a visitor play the member of staff. Yours answer in the inbox, behind their own sign-in.
  .post("/staff/allow", async (c) => {
    const { inbox } = storeClient(store, { scope: `visitor-${getCookie(c, "visitor")}` });
    for (const { id, tool } of await inbox.list({ status: "pending" }))
      if (tool === "voucher") await inbox.answer(id, { behavior: "allow" }, { by: "staff" });
    return c.body(null, 204);
  })
  .get("/page.js", (c) => c.body(script?.text ?? "", 200, { "content-type": "text/javascript" }))
  .get("/", (c) => {
    setCookie(c, "visitor", getCookie(c, "visitor") ?? randomUUID(), { httpOnly: true, sameSite: "Lax" });
    return c.html(readFileSync("index.html", "utf8"));
  });

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`Open http://127.0.0.1:${port}`),
);

for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, async () => {
    await worker.stop();
    process.exit();
  });
