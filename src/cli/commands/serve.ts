import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { type HttpBindings, serve as listen } from "@hono/node-server";
import { getPath } from "hono/utils/url";
import { LOOPBACK, tokenOf } from "../../server/access.ts";
import { createApp } from "../../server/index.ts";
import { messageOf, SealboxError } from "../../util/errors.ts";
import { startingClient } from "../hosting/starting-client.ts";
import type { CommonFlags } from "../input/flags.ts";
import { hint, note, printJson, printText, usage } from "../output/print.ts";
import { findLink, type PersonalLink, revokeAllLinks } from "../workspace/personal-links.ts";
import { loadLinks, saveLinks, urlOf } from "../workspace/serve-links.ts";
import { inWorkspace } from "../workspace/workspace.ts";

const MAX_SOCKETS = 1024;
/** How long a response that is under way, such as an event stream, may outlast its link. */
const REVOKED_MS = 1000;

interface ServeFlags extends CommonFlags {
  readonly port?: number;
  readonly publicUrl?: string;
  readonly renewLinks?: boolean;
}

/** A document under a Content-Security-Policy that lets it load nothing else, and run only `script`. */
function documentWith(body: string, script: string, status = 200): Response {
  const hash = createHash("sha256").update(script).digest("base64");
  const html = `<!doctype html>
<html lang="en" style="scroll-padding-top:64px"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"><title>sealbox</title><link rel="icon" href="data:,"></head>
<body style="margin:0">${body}<script type="module">${script}</script></body></html>`;
  const policy = `default-src 'none'; script-src 'sha256-${hash}'; style-src 'unsafe-inline'; img-src data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`;
  return new Response(html, {
    status,
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": policy,
      "cache-control": "no-store",
    },
  });
}

const page = (): Response =>
  documentWith(
    "<sealbox-page></sealbox-page>",
    readFileSync(new URL("../ui/web/page.bundle.js", import.meta.url), "utf8"),
  );

const refusal = (): Response =>
  documentWith(
    `<main style="max-width:34em;margin:20vh auto;padding:1em;font:16px/1.5 system-ui,sans-serif"><h1>This link does not open the page</h1>
<p>Its token is missing, or has been renewed or revoked. Open the link that <code>sealbox serve</code> printed last, or ask for a new one of your own.</p></main>`,
    "",
    401,
  );

function originOf(given: string): string {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  return usage("--public-url takes an address with no path, such as https://approvals.example.com.");
}

/** Whether a request deletes or erases. It compares the decoded path, as the routes do, so no other spelling gets past. */
const removesHistory = (request: Request): boolean =>
  request.method === "DELETE" || getPath(request) === "/api/erase";

type Fetch = (request: Request, bindings: HttpBindings) => Promise<Response>;

async function listenOn(port: number, fetch: Fetch): Promise<Server> {
  const server = listen({
    fetch: (request, bindings) => fetch(request, bindings as HttpBindings),
    hostname: "127.0.0.1",
    port,
  }) as Server;
  server.maxConnections = MAX_SOCKETS;
  await once(server, "listening");
  return server;
}

export function serve(flags: ServeFlags): Promise<number> {
  if ((flags.port ?? 0) > 65_535) usage("--port goes up to 65535.");
  const public_url = flags.publicUrl === undefined ? undefined : originOf(flags.publicUrl);
  return inWorkspace(
    flags,
    async (workspace) => {
      const client = startingClient(workspace);
      // A store that cannot be reached is reported here, and not first in the browser.
      await client.overview();
      const links = { ...loadLinks(workspace, flags.renewLinks === true), public_url };
      if (flags.renewLinks) revokeAllLinks(workspace);
      const linkOf = (request: Request): PersonalLink | undefined =>
        findLink(workspace, tokenOf(request) ?? "");
      const app = createApp({
        client,
        token: links.token,
        readToken: links.read_token,
        authorize(request) {
          const link = linkOf(request);
          if (link && removesHistory(request))
            throw new SealboxError(
              "forbidden",
              "A person's own link deletes nothing. Ask whoever runs the server.",
            );
          return link && { by: link.by, inboxes: link.inboxes };
        },
        ...(public_url && { hosts: [...LOOPBACK, new URL(public_url).hostname], origins: [public_url] }),
        onError: (error) => note(`sealbox: ${messageOf(error)}`),
      }).get("/", page);
      const fetch: Fetch = async (request, { outgoing }) => {
        if (linkOf(request)) {
          const check = setInterval(() => linkOf(request) ?? outgoing.destroy(), REVOKED_MS);
          outgoing.once("close", () => clearInterval(check));
        }
        const response = await app.fetch(request);
        return response.status === 401 && new URL(request.url).pathname === "/" ? refusal() : response;
      };
      const wanted = flags.port ?? links.port ?? 0;
      let borrowed = false;
      const server = await listenOn(wanted, fetch).catch((error: unknown) => {
        if (flags.port !== undefined)
          usage(`Cannot listen on port ${wanted}: ${messageOf(error)}. Choose another with --port.`);
        note(
          `Port ${wanted}, which the earlier links name, is taken. If by another sealbox serve, they work there until it stops.`,
        );
        borrowed = true;
        return listenOn(0, fetch);
      });
      try {
        const { port } = server.address() as AddressInfo;
        saveLinks(workspace, { ...links, port: borrowed ? wanted : port });
        const [url, read_only_url] = [links.token, links.read_token].map((token) =>
          urlOf({ ...links, port }, token),
        );
        if (public_url) note(`Have the proxy pass ${public_url} on to http://127.0.0.1:${port}.`);
        if (flags.json) printJson({ url, read_only_url });
        else printText(`${url}\nRead-only: ${read_only_url}`);
        hint("open the first link. Ctrl-C stops the server, and no agent.");
        await Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));
        return 0;
      } finally {
        server.close().closeAllConnections();
      }
    },
    true,
  );
}
