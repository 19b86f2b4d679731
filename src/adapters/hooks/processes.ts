// The processes of a coding agent, whose end is the end of its session's host.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";

/** What may stand between a program and its hook, and ends with the hook. */
const LAUNCHER =
  /^-?((ba|da|z|k|fi|t?c|a)?sh|pwsh|env|timeout|np[mx]( .*)?|pnp[mx]|yarn|bunx|volta(-shim)?)$/;
const CODEX_DAEMON = / app-server .*--managed-daemon/;
const CODEX_TERMINAL = /^(\S*\/)?codex( (?!app-server )|$)/;

const ps = (...args: string[]): string =>
  execFileSync("/bin/ps", args, { encoding: "utf8", maxBuffer: Infinity });

function describeProcess(pid: number): { name: string; parent: number } {
  if (process.platform === "linux") {
    const [, name = "", parent] = /\((.*)\) \S (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, "utf8")) ?? [];
    return { name, parent: Number(parent) };
  }
  const [, parent, name = ""] = /(\d+)\s+(.*)/.exec(ps("-o", "ppid=", "-o", "comm=", "-p", `${pid}`)) ?? [];
  return { name: path.basename(name.trim()), parent: Number(parent) };
}

/** The command line of each process, by its id. */
function commandLines(): Map<number, string> {
  if (process.platform !== "linux") {
    const listed = ps("-x", "-ww", "-o", "pid=", "-o", "args=").matchAll(/^ *(\d+) +(.*)$/gm);
    return new Map([...listed].map(([, pid, line = ""]) => [Number(pid), line]));
  }
  const lineOf = (pid: number): string => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim();
    } catch {
      // It has ended since it was listed.
      return "";
    }
  };
  return new Map(
    readdirSync("/proc")
      .map(Number)
      .filter(Boolean)
      .map((pid) => [pid, lineOf(pid)]),
  );
}

/** In a hook, the coding agent's process: the nearest ancestor that is no shell or package runner. */
export function programPid(): number {
  for (let pid = process.ppid; ; ) {
    const { name, parent } = describeProcess(pid);
    if (!LAUNCHER.test(name) || !(parent > 1)) return pid;
    pid = parent;
  }
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/**
 * Codex's terminals share a daemon, which runs their hooks and outlives them. Gives a check whether any of them
 * is still open. For a program that is no such daemon, the check always passes.
 */
export function watchTerminals(program: number): () => boolean {
  let shared: boolean | undefined;
  let terminal: number | undefined;
  return () => {
    if (shared === false || (terminal !== undefined && isAlive(terminal))) return true;
    const lines = commandLines();
    shared ??= CODEX_DAEMON.test(lines.get(program) ?? "");
    terminal = [...lines].find(([, line]) => CODEX_TERMINAL.test(line))?.[0];
    return !shared || terminal !== undefined;
  };
}
