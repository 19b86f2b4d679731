import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { exchange, type HookMessage, type HostJob } from "../../adapters/hooks/channel.ts";
import type { HookOutcome } from "../../adapters/hooks/programs/types.ts";

/** What may stand between a program and its hook, and ends with the hook. */
const LAUNCHER =
  /^-?((ba|da|z|k|fi|t?c|a)?sh|pwsh|env|timeout|np[mx]( .*)?|pnp[mx]|yarn|bunx|volta(-shim)?)$/;
const RETRY_MS = 20;

function describeProcess(pid: number): { name: string; parent: number } {
  if (process.platform === "linux") {
    const [, name = "", parent] = /\((.*)\) \S (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, "utf8")) ?? [];
    return { name, parent: Number(parent) };
  }
  const listed = execFileSync("/bin/ps", ["-o", "ppid=", "-o", "comm=", "-p", `${pid}`], {
    encoding: "utf8",
  });
  const [, parent, name = ""] = /(\d+)\s+(.*)/.exec(listed) ?? [];
  return { name: path.basename(name.trim()), parent: Number(parent) };
}

/** The coding agent's process: the nearest ancestor that is no shell or package runner. */
function programPid(): number {
  for (let pid = process.ppid; ; ) {
    const { name, parent } = describeProcess(pid);
    if (!LAUNCHER.test(name) || !(parent > 1)) return pid;
    pid = parent;
  }
}

/**
 * Starts the session's host, and gives it the message. Parallel hooks may each start one: the store lets one
 * of them own the session, and the others end. A session's start or end decides nothing, so it is not waited for.
 */
export async function startHost(job: Omit<HostJob, "pid">, message: HookMessage): Promise<HookOutcome> {
  const waits = message.kind !== "start" && message.kind !== "end";
  const whole: HostJob = { ...job, pid: programPid(), message: waits ? undefined : message };
  // It must not hold the hook's own pipes, or the program would wait for it.
  const host = spawn(process.execPath, [path.join(import.meta.dirname, "../cli/hook-host.js")], {
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  let said = "";
  let failure: string | undefined;
  host.stdout.setEncoding("utf8").on("data", (piece: string) => {
    said += piece;
  });
  host.on("error", (error) => {
    failure = error.message;
  });
  host.on("close", (code, signal) => {
    if (code !== 0) failure ??= said.trim() || `The session's host ended with ${signal ?? `code ${code}`}.`;
  });
  await new Promise((sent) => host.stdin.on("error", sent).end(JSON.stringify(whole), () => sent(undefined)));
  if (!waits) return { decision: "none" };
  for (; failure === undefined; await sleep(RETRY_MS)) {
    const outcome = await exchange(job.address, message);
    if (outcome) return outcome;
  }
  throw new Error(failure);
}
