// The folder of a session's project, where the paths of rules start. An event's `cwd` may be only where one command runs.
import { readlinkSync, rmSync, symlinkSync } from "node:fs";
import path from "node:path";
import type { ProgramName } from "./programs/index.ts";
import type { EventKind } from "./programs/types.ts";

const holds = (folder: string, other: string): boolean => `${other}${path.sep}`.startsWith(folder + path.sep);

function noted(note: string): string | undefined {
  try {
    return readlinkSync(note);
  } catch {
    return undefined;
  }
}

/** The project of the session whose host listens at `address`. It is noted beside that socket, so it outlasts a host. */
export function projectOf(program: ProgramName, kind: EventKind, cwd: string, address: string): string {
  const given = program === "claude" && process.env.CLAUDE_PROJECT_DIR;
  if (given) return path.resolve(given);
  const [note, here] = [`${address}.project`, process.cwd()];
  // A session may be resumed in another folder.
  const known = kind === "start" ? undefined : noted(note);
  const stands = known !== undefined && (holds(known, cwd) || holds(known, here));
  // Codex runs its hooks in the session's folder, wherever the command runs.
  const fresh = program === "codex" && kind !== "start" && holds(here, cwd) ? here : cwd;
  if (!stands || kind === "end") rmSync(note, { force: true });
  try {
    // No parallel hook can see a link half written.
    if (!stands && kind !== "end") symlinkSync(fresh, note);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  return stands ? known : fresh;
}
