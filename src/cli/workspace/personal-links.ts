// The links of `sealbox serve` that belong to one person each. Each is a file named by the hash of its token, so the
// token itself is kept nowhere, and a running server knows at once of one that is added or revoked.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import * as z from "zod/mini";
import { inboxesSchema } from "../../util/names.ts";
import { isSamePerson } from "../../views/terms.ts";
import { linksFileOf, newToken, writePrivately } from "./serve-links.ts";
import type { Workspace } from "./workspace.ts";

const linkSchema = z.lazy(() => z.object({ by: z.string(), inboxes: inboxesSchema, created_at: z.number() }));

export type PersonalLink = z.infer<typeof linkSchema>;

const folderOf = (workspace: Workspace): string => linksFileOf(workspace).replace(/\.json$/, "-people");

const fileOf = (workspace: Workspace, token: string): string =>
  path.join(folderOf(workspace), `${createHash("sha256").update(token).digest("hex")}.json`);

/** A file that is missing or damaged grants nothing. */
function read(file: string): PersonalLink | undefined {
  try {
    return linkSchema.safeParse(JSON.parse(readFileSync(file, "utf8"))).data;
  } catch {
    return undefined;
  }
}

function entriesOf(workspace: Workspace): [file: string, link: PersonalLink][] {
  const folder = folderOf(workspace);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".json")) : [];
  return names.flatMap((name) => {
    const link = read(path.join(folder, name));
    return link ? [[path.join(folder, name), link]] : [];
  });
}

export const findLink = (workspace: Workspace, token: string): PersonalLink | undefined =>
  read(fileOf(workspace, token));

/** Sorted by the person's name. */
export function listLinks(workspace: Workspace): PersonalLink[] {
  return entriesOf(workspace)
    .map(([, link]) => link)
    .sort((a, b) => a.by.localeCompare(b.by));
}

/** Returns whether the person had a link. */
export function revokeLink(workspace: Workspace, by: string): boolean {
  const theirs = entriesOf(workspace).filter(([, link]) => isSamePerson(link.by, by));
  for (const [file] of theirs) rmSync(file, { force: true });
  return theirs.length > 0;
}

export function revokeAllLinks(workspace: Workspace): void {
  rmSync(folderOf(workspace), { recursive: true, force: true });
}

/** Returns the token of the new link. */
export function addLink(workspace: Workspace, link: PersonalLink): string {
  const token = newToken();
  mkdirSync(folderOf(workspace), { recursive: true, mode: 0o700 });
  writePrivately(fileOf(workspace, token), link);
  return token;
}
