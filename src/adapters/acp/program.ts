import { spawn } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { SealboxError } from "../../index.ts";

const STDERR_KEPT = 1000;
const PATIENCE_MS = 1000;
const HAS_GROUPS = process.platform !== "win32";

export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

export interface Program {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Resolves, once the process and its group are gone, with the error to give if it was still needed. */
  readonly gone: Promise<SealboxError>;
  /** An error that begins with the program's name and ends with its last words on stderr. */
  failure(what: string, cause?: unknown): SealboxError;
  /** Ends the process and its group: first politely, then by force. */
  stop(): Promise<void>;
}

/** Waits for `work` to settle, but not for long. */
export async function briefly(work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const patience = new Promise((resolve) => {
    timer = setTimeout(resolve, PATIENCE_MS);
  });
  await Promise.race([Promise.allSettled([work]), patience]);
  clearTimeout(timer);
}

/** A killed process dies a moment later, and only its parent is told. The wait is short, as a zombie counts too. */
async function emptied(group: number | undefined): Promise<void> {
  if (group === undefined || !HAS_GROUPS) return;
  for (const until = performance.now() + PATIENCE_MS; performance.now() < until; await sleep(5)) {
    try {
      process.kill(-group, 0);
    } catch {
      return;
    }
  }
}

/** Programs in a group of their own do not share the host's end, so one listener passes it on. */
const running = new Set<() => void>();

function killAll(): void {
  for (const kill of running) kill();
}

export function launch({ command, args, cwd, env }: Launch): Program {
  const child = spawn(command, args, { cwd, env, detached: HAS_GROUPS, windowsHide: true });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_KEPT);
  });
  // A broken pipe means that the process is going, and `gone` says why.
  child.stdin.on("error", () => {});

  const failure = (what: string, cause?: unknown): SealboxError => {
    const said = stderr.trim() && ` Its stderr ended with: ${stderr.trim()}`;
    return new SealboxError("agent_failed", `The ACP program "${command}" ${what}${said}`, { cause });
  };
  const signal = (name: NodeJS.Signals): void => {
    if (child.pid === undefined || !running.has(kill)) return;
    try {
      if (HAS_GROUPS) process.kill(-child.pid, name);
      else
        spawn("taskkill", ["/pid", String(child.pid), "/t", "/f"], { stdio: "ignore" }).on("error", () => {});
    } catch {
      // The group is already empty.
    }
  };
  const kill = (): void => signal("SIGKILL");
  if (running.size === 0) process.on("exit", killAll);
  running.add(kill);

  const closed = new Promise((resolve) => child.once("close", resolve));
  const gone = new Promise<string>((resolve) => {
    child.on("error", ({ message }) =>
      resolve(`could not start (${message}). Check that it is installed and that ${cwd} exists.`),
    );
    child.once("exit", (code, name) => {
      const how = name ? `was killed by ${name}` : `exited with code ${code}`;
      resolve(`${how} before it finished. Run it by hand to see why.`);
    });
  }).then(async (what) => {
    kill();
    running.delete(kill);
    if (running.size === 0) process.off("exit", killAll);
    // A process that left the group may hold the pipes open for ever.
    await Promise.all([briefly(closed), emptied(child.pid)]);
    for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
    return failure(what);
  });

  return {
    stdin: child.stdin,
    stdout: child.stdout,
    gone,
    failure,
    async stop() {
      child.stdin.end();
      signal("SIGTERM");
      await briefly(gone);
      kill();
      await gone;
    },
  };
}
