import { createHash, randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";
import * as z from "zod/mini";
import { messageOf } from "../../util/errors.ts";
import { validate } from "../../util/validate.ts";
import { usage } from "../output/print.ts";
import { makeLogFolder } from "./store-location.ts";
import type { Workspace } from "./workspace.ts";

const linksSchema = z.lazy(() =>
  z.object({
    token: z.string(),
    read_token: z.string(),
    port: z.optional(z.number()),
    public_url: z.optional(z.string()),
  }),
);

/** What makes the links of `sealbox serve` the same after a restart. */
export type ServeLinks = z.infer<typeof linksSchema>;

/** One file for each store, scope and acting agent, so that a link grants no more than it did when it was printed. */
export function linksFileOf({ location, actor }: Workspace): string {
  const key = createHash("sha256")
    .update(JSON.stringify([location.store, location.scope, actor]))
    .digest("hex");
  return path.join(path.dirname(location.logs), `serve-${key.slice(0, 16)}.json`);
}

export const newToken = (): string => randomBytes(24).toString("base64url");

export const urlOf = ({ port, public_url }: ServeLinks, token: string): string =>
  `${public_url ?? `http://127.0.0.1:${port}`}/?token=${token}`;

/** The links that were last served, or new ones. With `renew` the tokens are new, and the port stays. */
export function loadLinks(workspace: Workspace, renew: boolean): ServeLinks {
  const file = linksFileOf(workspace);
  const fresh = { token: newToken(), read_token: newToken() };
  if (!existsSync(file)) return fresh;
  try {
    return { ...validate(linksSchema, JSON.parse(readFileSync(file, "utf8")), "links"), ...(renew && fresh) };
  } catch (error) {
    // The parser's error is not passed on, since it may quote a token from the file.
    const cause = error instanceof SyntaxError ? "It is not JSON." : messageOf(error);
    return renew
      ? fresh
      : usage(`Cannot read the links in ${file}. ${cause} Make new ones with --renew-links.`);
  }
}

/** Writes JSON whole or not at all, in a file that only the user may read. */
export function writePrivately(file: string, data: unknown): void {
  const partial = `${file}.${process.pid}`;
  writeFileSync(partial, JSON.stringify(data), { mode: 0o600 });
  renameSync(partial, file);
}

export function saveLinks(workspace: Workspace, links: ServeLinks): void {
  makeLogFolder(workspace.location);
  writePrivately(linksFileOf(workspace), links);
}
