import { spawn } from "node:child_process";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { exchange, type HookMessage, type HostJob } from "../../adapters/hooks/channel.ts";
import { programPid } from "../../adapters/hooks/processes.ts";
import type { HookOutcome } from "../../adapters/hooks/programs/types.ts";

const RETRY_MS = 20;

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
