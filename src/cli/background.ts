// The process that is the worker of one spawned or resumed session. It gets one job from its parent, and ends with its agents.

import { localClient } from "../client/local.ts";
import { hostAccess } from "../runtime/api/host-access.ts";
import { messageOf, noop, SealboxError } from "../util/errors.ts";
import { checkPlace, chooseAgent, loadAgentFile } from "./hosting/agent-file.ts";
import { type HostedRuntime, host, type Launch, whenIdle } from "./hosting/hosting.ts";
import type { Job, Report } from "./hosting/launch.ts";
import { onStrayError } from "./hosting/stray-errors.ts";
import { applyApprove } from "./hosting/unattended.ts";
import { openStore } from "./workspace/store-location.ts";

/** The parent may be gone already, and the work goes on regardless. */
const report = (message: Report): Promise<unknown> => new Promise((sent) => process.send?.(message, sent));

function attend(runtime: HostedRuntime, { approve }: Launch): void {
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => void runtime.suspend?.().catch(noop));
  onStrayError((reason, error) => {
    console.error(error);
    hostAccess(runtime).cancelAgents(reason);
  });
  applyApprove(runtime, approve);
}

async function work({ launch, location, session, start }: Job): Promise<void> {
  const main = await loadAgentFile(launch.file);
  const name = start ? chooseAgent(main, start.name) : "";
  if (start) checkPlace(main, location.scope);
  const store = await openStore(location);
  try {
    const runtime = await host({
      launch,
      main,
      session,
      onOpen: (opened) => attend(opened, launch),
      stored: { store, location },
      onError: console.error,
    });
    try {
      if (start) {
        const options = { ...start.options, id: session, label: start.options.label ?? name };
        await localClient(runtime).session(session).spawn(name, options);
      }
      await report({});
      await whenIdle(runtime, true);
    } finally {
      await runtime.suspend?.();
    }
  } finally {
    await store.close();
  }
}

process.once("message", (job: Job) => {
  work(job).then(
    () => process.exit(0),
    async (error: unknown) => {
      console.error(messageOf(error));
      await report({
        error: {
          code: error instanceof SealboxError ? error.code : "agent_failed",
          message: messageOf(error),
        },
      });
      process.exit(1);
    },
  );
});
