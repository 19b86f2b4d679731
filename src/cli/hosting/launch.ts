import { fork } from "node:child_process";
import { closeSync, existsSync, openSync } from "node:fs";
import type { SpawnOptions } from "../../runtime/kernel/types.ts";
import type { CommandResult } from "../../store/rows.ts";
import { SealboxError } from "../../util/errors.ts";
import { logFileOf, makeLogFolder, type StoreLocation } from "../workspace/store-location.ts";
import type { Launch } from "./hosting.ts";

export interface Job {
  readonly location: StoreLocation;
  readonly session: string;
  readonly launch: Launch;
  /** An agent to spawn. Without one, the process goes on with what the session holds. */
  readonly start?: { readonly name: string | undefined; readonly options: SpawnOptions };
}

export type Report = Pick<CommandResult, "error">;

/** Starts a background process, and resolves once what it was asked to do is committed. */
export function launch(job: Job): Promise<void> {
  const { cwd } = job.launch;
  if (!existsSync(cwd))
    throw new SealboxError(
      "not_found",
      `The session ran in ${cwd}, which is gone. Restore that folder, or cancel the agent.`,
    );
  const logFile = logFileOf(job.location, job.session);
  makeLogFolder(job.location);
  const log = openSync(logFile, "a", 0o600);
  const env = { ...process.env, SEALBOX_AGENT: undefined };
  const child = fork(new URL("../cli/background.js", import.meta.url), {
    cwd,
    env,
    detached: true,
    execArgv: [],
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  return new Promise<void>((resolve, reject) => {
    child.on("message", ({ error }: Report) =>
      error ? reject(new SealboxError(error.code, error.message)) : resolve(),
    );
    child.on("error", reject);
    child.on("disconnect", () =>
      reject(
        new SealboxError(
          "agent_failed",
          `The background process ended before the agent began. See ${logFile}.`,
        ),
      ),
    );
    child.send(job);
  }).finally(() => {
    if (child.connected) child.disconnect();
    child.unref();
  });
}
