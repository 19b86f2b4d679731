// The last release, built from this repository's history, so that a run can time it beside today's code.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";

const COMMIT = "d5c1c0d";
const root = path.join(import.meta.dirname, "..");
const folder = path.join(root, "bench/.release", COMMIT);

/** A file of its `dist`, such as `index.js`. The first call builds it. */
export function importRelease(file) {
  if (!existsSync(path.join(folder, "dist"))) {
    mkdirSync(folder, { recursive: true });
    const input = execFileSync("git", ["archive", COMMIT], { cwd: root, maxBuffer: 2 ** 28 });
    execFileSync("tar", ["-x"], { cwd: folder, input });
    symlinkSync(path.join(root, "node_modules"), path.join(folder, "node_modules"), "junction");
    execFileSync(process.execPath, ["scripts/build.js"], { cwd: folder });
  }
  return import(pathToFileURL(path.join(folder, "dist", file)));
}
