import { execFile } from "node:child_process";
import path from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { ROOT } from "./cli.ts";
import { scratch } from "./files.ts";

export const SMALL_HEAP = "--max-old-space-size=256";
export const LARGEST_BODIES = path.join(ROOT, "test/server/largest-bodies.js");

/** Runs the built handler through its largest bodies in a small heap. */
export async function survivesLargestBodies(kind, script = LARGEST_BODIES) {
  const args = [SMALL_HEAP, script, kind, path.join(scratch(), "sealbox.db")];
  const statuses = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  for (const name of ["too many numbers", "too many objects", "too deep"])
    expect(new Set(statuses[name])).toEqual(new Set([400]));
  expect(
    Object.values(statuses)
      .flat()
      .filter((status) => ![200, 400, 413].includes(status)),
  ).toEqual([]);
  // A body within the limits gets past them.
  expect(statuses.objects).toContain(200);
}
