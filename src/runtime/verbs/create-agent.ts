import { PolicyLayer } from "../../policy/layer.ts";
import type { CountdownState } from "../../util/countdown.ts";
import { Countdown, endOf } from "../../util/countdown.ts";
import { extended } from "../../util/json.ts";
import { stopAtLimit } from "../budgets/enforce.ts";
import { Agent, type AgentSetup } from "../kernel/agent.ts";
import { Timers } from "../kernel/parts/timers.ts";
import type { SpawnOptions } from "../kernel/types.ts";

interface Setup extends Omit<AgentSetup, "timers"> {
  /** How `deadlineMs` stands, for an agent that is read back from a store. */
  readonly deadline?: CountdownState | undefined;
}

/** Makes an agent and links it into the tree. It has no status yet, and nothing is sent. */
export function createAgent(parent: Agent, id: string, options: SpawnOptions, setup: Setup): Agent {
  const { session } = parent;
  const { policy, deadlineMs, stallMs } = options;
  const layer = policy === undefined ? parent.layer : new PolicyLayer(policy, parent.layer, parent.approver);
  let deadline: Countdown | undefined;
  let stall: Countdown | undefined;
  if (deadlineMs !== undefined) {
    const why = `Agent "${id}" passed its deadline of ${deadlineMs} ms. Raise deadlineMs, or give it less to do.`;
    const stop = (): void => stopAtLimit(agent, "deadline", why);
    // Mail or an answer that was stored in time comes first, however late the process is.
    const fire = (): void => {
      const due = endOf((deadline as Countdown).state);
      const turn = session.overdue.turn(due, { resumed: setup.deadline !== undefined });
      if (turn) void turn.then(() => endOf((deadline as Countdown).state) <= due && agent.active && stop());
      else stop();
    };
    deadline = new Countdown(session.clock, setup.deadline ?? { total: deadlineMs, left: deadlineMs }, fire);
  }
  if (stallMs !== undefined) {
    const why = `Agent "${id}" sent nothing for ${stallMs} ms. Have it report progress, or raise stallMs.`;
    stall = new Countdown(session.clock, { total: stallMs, left: stallMs }, () =>
      stopAtLimit(agent, "stall", why),
    );
  }
  const timed = deadline || stall ? extended(setup, { timers: new Timers(deadline, stall) }) : setup;
  const agent: Agent = new Agent(session, id, parent, layer, options, timed);
  if (!agent.detached) setup.turn?.agents.add(agent);
  parent.addChild(agent);
  session.addAgent(agent);
  return agent;
}
