// The process that hosts one session of a coding agent. The session's first hook starts it, and it ends with the session.
import { appendFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import type { HostJob } from "../adapters/hooks/channel.ts";
import { hostSession, sessionName } from "../adapters/hooks/host/serve.ts";
import { messageOf } from "../util/errors.ts";
import { withoutPasswords } from "./output/print.ts";
import { logFileOf, makeLogFolder, openStore, storeLocationOf } from "./workspace/store-location.ts";

async function host(job: HostJob): Promise<void> {
  process.chdir(job.cwd);
  const location = storeLocationOf(job);
  const onError = (error: unknown): void => {
    makeLogFolder(location);
    const line = `${withoutPasswords(messageOf(error))}\n`;
    appendFileSync(logFileOf(location, sessionName(job)), line, { mode: 0o600 });
  };
  const store = await openStore(location);
  await hostSession(job, { store, scope: location.scope, onError }).finally(() => store.close());
}

try {
  await host((await json(process.stdin)) as HostJob);
  process.exit(0);
} catch (error) {
  // The hook that started this process shows the error to the user, if it is still waiting.
  process.stdout.on("error", () => {}).write(messageOf(error), () => process.exit(1));
}
