import { messageOf } from "../../util/errors.ts";
import { forgetFatalFailure } from "../journal/failures.ts";
import { outsideJournal } from "../journal/frame.ts";
import { journalOf } from "../journal/journal.ts";
import { nextTryAt, pauseUntil } from "../journal/retries.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Attempts } from "../kernel/parts/attempts.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { underWay, wait } from "../kernel/waits.ts";
import { recordFailure } from "./record.ts";
import { reload } from "./reload.ts";
import { progress } from "./reports.ts";

async function prepareNextTry(agent: Agent, attempts: Attempts, retryAt: number): Promise<void> {
  const { session } = agent;
  const listen = (done: () => void): (() => void) => agent.outcomes.onPush(done);
  while (agent.activeAttachedChildren > 0 && agent.active)
    await wait<void>(agent, { what: "its children to stop", waitingFor: "agent", dueAt: Infinity, listen });
  await pauseUntil(agent, retryAt, true);
  attempts.begin(session.seq + 1);
  session.persistence?.saveAgent(agent);
  agent.mail.beginRun();
  await underWay(agent, reload(agent));
  if (!agent.active) throw agent.inactiveError;
}

/** Runs the body again after it throws, as a resume would: what completed is reused, and what failed runs again. */
export async function withRetries(agent: Agent, attempts: Attempts, run: () => unknown): Promise<unknown> {
  const { session } = agent;
  for (;;) {
    const { retry, failures = 0, retry_at } = attempts.state;
    if (retry_at !== undefined) await prepareNextTry(agent, attempts, retry_at);
    try {
      return await run();
    } catch (error) {
      const retryAt = nextTryAt(agent, retry, failures + 1, error);
      if (retryAt === undefined) throw error;
      recordFailure(agent, error);
      session.atomically(() => {
        forgetFatalFailure(agent, error);
        journalOf(agent).body?.end();
        attempts.fail(retryAt);
        session.persistence?.saveAgent(agent);
        outsideJournal(agent, () =>
          progress(agent, `Try ${failures + 1} of ${retry?.attempts} failed: ${messageOf(error)}`),
        );
        for (const child of [...agent.children])
          if (!child.detached) cancelAgent(child, `A try of agent "${agent.id}" failed.`);
      });
    }
  }
}
