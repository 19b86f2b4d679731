import { noop, SealboxError } from "../util/errors.ts";
import { clip } from "../util/text.ts";
import { checkWaitOptions, type WaitOptions } from "../util/wait.ts";
import type { Agent, Restored } from "./agent.ts";
import { markStarted, queueBody } from "./body.ts";
import { enforceSpend } from "./budget.ts";
import type { Core } from "./core.ts";
import { announce, tryToEnd } from "./ending.ts";
import { loadScratch } from "./records.ts";
import { requireText } from "./reports.ts";
import { registeredBody } from "./spawn.ts";
import { QUEUED } from "./state.ts";
import { transition } from "./transition.ts";
import { wait } from "./waits.ts";

const REASON = 1000;

export function park(agent: Agent, reason: string, wake?: (input: unknown) => void): void {
  transition(agent, { tag: "parked", reason, wake });
  agent.core.emit(agent, { kind: "interrupted", agent_id: agent.id, reason });
  announce(agent);
  tryToEnd(agent.parent as Agent);
}

export async function interrupt(agent: Agent, given: string, options: WaitOptions = {}): Promise<unknown> {
  requireText(given, "The reason for an interrupt");
  checkWaitOptions(options);
  options.signal?.throwIfAborted();
  const reason = clip(given, REASON);
  const { restored } = agent;
  if (!agent.active) throw agent.inactiveError;
  if (agent.state.tag !== "running") {
    throw new SealboxError(
      "invalid",
      `Agent "${agent.id}" is already parked, or its body has returned. Await one interrupt at a time.`,
    );
  }
  if (restored?.resumedWith && restored.parkedFor === reason) {
    const { input } = restored.resumedWith;
    restored.resumedWith = restored.parkedFor = undefined;
    return input;
  }
  try {
    return await agent.core.atomically(() => {
      let wake: (input: unknown) => void = noop;
      const listen = (done: typeof wake): (() => void) => {
        wake = done;
        return noop;
      };
      const resumed = wait(agent, { what: `agent "${agent.id}" to be resumed`, listen }, options);
      park(agent, reason, wake);
      return resumed;
    });
  } finally {
    const { tag } = agent.state as Agent["state"];
    if (tag === "waking" || (tag === "parked" && agent.active)) markStarted(agent);
    // Stopped between its resume and this point, or by a handler that saw it start.
    if (!agent.active) await Promise.reject(agent.inactiveError);
  }
}

/** Whether only the end of its process parked it, and not its own `interrupt`. */
export function awaitsRestart({ state, restored }: Agent): boolean {
  return state.tag === "parked" && !state.wake && restored?.parkedFor === undefined;
}

/** Resumes all of them, or none if a name is not registered. */
export function resumeAll(core: Core): string[] {
  core.requireOpen();
  const agents = [...core.agents.values()].filter(awaitsRestart);
  for (const { name } of agents) registeredBody(core, name as string);
  return core.atomically(() => agents.filter((agent) => resume(agent)).map(({ id }) => id));
}

/** Without `given`, an agent that had parked itself before a restart parks again when it gets there. */
export function resume(agent: Agent, given?: { readonly input: unknown }): boolean {
  return agent.core.atomically(() => {
    const { state, core } = agent;
    if (state.tag !== "parked") return false;
    if (state.wake) {
      transition(agent, { tag: "waking" });
      state.wake(given?.input);
      return true;
    }
    agent.body = registeredBody(core, agent.name as string);
    const restored = agent.restored as Restored;
    restored.resumedWith = given;
    // An approval without a call id cannot be found again by the new run of the body.
    for (const { id, kind, call_id } of core.desk.blocking(agent.id)) {
      if (kind === "approval" && call_id === undefined)
        core.desk.withdraw(id, "Its agent was restarted, and the call had no callId.");
    }
    transition(agent, QUEUED);
    queueBody(agent, reload(agent, restored));
    enforceSpend(agent);
    return true;
  });
}

async function reload(agent: Agent, restored: Restored): Promise<void> {
  agent.input = (await loadScratch<{ data: unknown }>(agent, "input", agent.id))?.data;
  restored.checkpoint = (await loadScratch<{ data: unknown }>(agent, "checkpoint", agent.id))?.data;
}
