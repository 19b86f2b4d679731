// A PostgreSQL URL may hold a password, so a hook's settings name a file in its place. A variable would not do:
// Codex runs hooks in a daemon that another terminal may have started.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { withoutPasswords } from "../output/print.ts";

/** Keeps `url` in a file of `folder` that only this user can read, and gives its path. A new password keeps the path. */
export function writeStoreFile(folder: string, url: string): string {
  const name = createHash("sha256").update(withoutPasswords(url)).digest("hex").slice(0, 12);
  const file = path.join(folder, `store-${name}.url`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  rmSync(file, { force: true });
  writeFileSync(file, `${url}\n`, { mode: 0o600, flag: "wx" });
  return file;
}

export function readStoreFile(file: string): string {
  const store = readFileSync(file, "utf8").trim();
  if (store === "") throw new Error(`${file} is empty. Put the store's URL in it.`);
  return store;
}
