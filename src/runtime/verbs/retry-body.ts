import { messageOf } from "../../util/errors.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Attempts } from "../kernel/parts/attempts.ts";
import type { BodyFunction } from "../kernel/parts/body.ts";
import { Restart } from "../kernel/parts/restart.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { wait } from "../kernel/waits.ts";
import { recordFailure } from "./record.ts";
import { reload } from "./reload.ts";
import { progress } from "./reports.ts";
import { nextTryAt, pauseUntil } from "./retries.ts";

async function prepareNextTry(agent: Agent, attempts: Attempts, retryAt: number): Promise<void> {
  const { session } = agent;
  const listen = (done: () => void): (() => void) => agent.outcomes.onPush(done);
  while (agent.activeAttachedChildren > 0 && agent.active)
    await wait<void>(agent, { what: "its children to stop", waitingFor: "agent", listen });
  await pauseUntil(agent, retryAt, true);
  attempts.begin(session.seq + 1);
  session.persistence?.saveAgent(agent);
  const restart = new Restart(undefined);
  // After a restart, its parent may have yet to come to its spawn again.
  if (!agent.restart?.respawnable) restart.markRespawned();
  agent.beginNextTry(restart);
  agent.mail.beginRun();
  await reload(agent, restart, agent.name === undefined ? undefined : session.registry.find(agent.name));
  if (!agent.active) throw agent.inactiveError;
}

/** Runs the body again after it throws, as a resume would: what completed is reused, and what failed runs again. */
export function withRetries(agent: Agent, attempts: Attempts, run: BodyFunction): BodyFunction {
  const { session } = agent;
  return async () => {
    for (;;) {
      const { retry, failures = 0, retry_at } = attempts.state;
      if (retry_at !== undefined) await prepareNextTry(agent, attempts, retry_at);
      try {
        return await run(session.createContext(agent) as never);
      } catch (error) {
        const retryAt = nextTryAt(agent, retry, failures + 1, error);
        if (retryAt === undefined) throw error;
        recordFailure(agent, error);
        session.atomically(() => {
          attempts.fail(retryAt);
          session.persistence?.saveAgent(agent);
          progress(agent, `Try ${failures + 1} of ${retry?.attempts} failed: ${messageOf(error)}`);
          for (const child of [...agent.children])
            if (!child.detached) cancelAgent(child, `A try of agent "${agent.id}" failed.`);
        });
      }
    }
  };
}
