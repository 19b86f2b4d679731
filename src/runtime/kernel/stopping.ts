import { messageOf } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import type { Agent } from "./agent.ts";
import { leaveBody, stopAgent, tryToEnd } from "./lifecycle.ts";
import { type Ending, StopReason } from "./parts/status.ts";

const MAX_REASON_LENGTH = 2000;

export function cancellation(reason: unknown): Ending {
  return reason === undefined
    ? { status: "cancelled" }
    : { status: "cancelled", reason: clip(messageOf(reason), MAX_REASON_LENGTH) };
}

export function cancelAgent(agent: Agent, given?: unknown): void {
  const ending = cancellation(given);
  const reason = new StopReason(
    `Agent "${agent.id}" was cancelled${"reason" in ending ? `: ${ending.reason}` : "."}`,
  );
  stopAgents([agent], { ending, reason });
}

export interface StopOptions {
  /** How the topmost live agents end. */
  readonly ending: Ending;
  /** How those below them end. The same by default. */
  readonly below?: Ending;
  readonly reason: StopReason;
  readonly detachedToo?: boolean;
  /** These are not stopped, though the agents below them are. */
  readonly spared?: ReadonlySet<Agent>;
}

/** Stops agents and their descendants in one step. Each ends once its body returns or `graceMs` is over. */
export function stopAgents(
  tops: Iterable<Agent>,
  { ending, below = ending, reason, detachedToo, spared }: StopOptions,
): void {
  const agents = [...tops];
  const session = agents[0]?.session;
  session?.atomically(() => {
    const endings = agents.map(() => ending);
    let bodiesRunning = 0;
    let stopTimer: (() => void) | undefined;
    const returned = (): void => {
      if (--bodiesRunning === 0) stopTimer?.();
    };
    for (let i = 0; i < agents.length; i++) {
      const agent = agents[i] as Agent;
      const own = endings[i] as Ending;
      if (agent.hasChildren) {
        for (const child of agent.children) {
          if (child.detached && !detachedToo) continue;
          agents.push(child);
          endings.push(agent.ended ? own : below);
        }
      }
      if (!agent.active || spared?.has(agent)) continue;
      const running = agent.status.inBody && !agent.external;
      if (running) bodiesRunning++;
      stopAgent(agent, reason, own, running ? returned : undefined);
    }
    if (bodiesRunning > 0) {
      const giveUp = (): void => {
        for (const agent of agents.toReversed()) {
          const { state } = agent.status;
          if (state.tag === "stopping" && state.returned === returned) leaveBody(agent, state.ending);
        }
      };
      stopTimer = session.clock.setTimer(session.settings.graceMs, () => session.atomically(giveUp));
    }
    for (let i = agents.length - 1; i >= 0; i--) tryToEnd(agents[i] as Agent);
  });
}
