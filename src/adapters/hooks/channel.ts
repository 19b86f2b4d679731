// How a hook's short process talks to the process that hosts its session: one line of JSON each way, on a Unix socket.
import { createHash } from "node:crypto";
import { lstatSync, mkdirSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import type { ProgramName } from "./programs/index.ts";
import type { EventKind, Fields, HookOutcome } from "./programs/types.ts";

export interface HookMessage {
  readonly kind: EventKind;
  /** What the program wrote to the hook. */
  readonly event: Fields;
  /** When a request for this event expires, in epoch milliseconds. */
  readonly expiresAt: number;
  /** The hook's flags, with absolute paths. They come with each event, since a user may change them at any time. */
  readonly rules: { readonly policy?: string[]; readonly allow?: string[]; readonly deny?: string[] };
}

/** What a host is started with. */
export interface HostJob {
  readonly program: ProgramName;
  readonly sessionId: string;
  readonly address: string;
  readonly store: string | undefined;
  readonly scope: string | undefined;
  readonly record: boolean;
  /** The project's folder, where the paths of rules start. */
  readonly cwd: string;
  /** The coding agent's process. */
  readonly pid: number;
  /** The session's start or end, if the hook that got it has not waited for a host. */
  readonly message?: HookMessage | undefined;
}

/** Systems cut a socket's path short at 104 or 108 bytes. */
const ADDRESS_BYTES = 103;

/** The socket for `key`. Whoever listens there decides calls, so its folder must be closed to other users. */
export function addressOf(key: readonly unknown[]): string {
  const uid = process.getuid?.();
  if (uid === undefined) throw new Error("Hooks need Linux or macOS. On Windows, run the agent in WSL.");
  const folder = path.join(tmpdir(), `sealbox-${uid}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const found = lstatSync(folder);
  if (!found.isDirectory() || found.uid !== uid || (found.mode & 0o077) !== 0)
    throw new Error(`${folder} must be a folder that only you can use. Remove it, or set TMPDIR.`);
  const address = path.join(
    folder,
    createHash("sha256").update(JSON.stringify(key)).digest("hex").slice(0, 24),
  );
  if (Buffer.byteLength(address) > ADDRESS_BYTES)
    throw new Error(`${folder} is too long a path for a socket. Set TMPDIR to a shorter one.`);
  return address;
}

/** Resolves with the first line's JSON, or with `undefined` if the socket closes before there is one. */
export function readLine(socket: Socket): Promise<unknown> {
  return new Promise<string | undefined>((resolve) => {
    let text = "";
    socket.setEncoding("utf8").on("data", (piece: string) => {
      text += piece;
      if (piece.endsWith("\n")) resolve(text);
    });
    socket.on("error", () => {}).on("close", () => resolve(undefined));
  }).then((line) => line && JSON.parse(line));
}

/** Resolves with the host's answer, or with `undefined` if no host listens. Rejects if the host ends without answering. */
export async function exchange(address: string, message: HookMessage): Promise<HookOutcome | undefined> {
  let connected = false;
  const socket = connect(address, () => {
    connected = true;
    socket.write(`${JSON.stringify(message)}\n`);
  });
  const outcome = await readLine(socket);
  socket.destroy();
  if (connected && !outcome) throw new Error("The process that hosts this session ended before it answered.");
  return outcome as HookOutcome | undefined;
}

export function isListening(address: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(address, () => resolve(true)).on("error", () => resolve(false));
    socket.end();
  });
}
