import type { Agent } from "../../kernel/agent.ts";
import { cannotComeBack } from "../next-due.ts";
import type { Ownership } from "../ownership.ts";

function waits({ status: { state }, waits }: Agent): boolean {
  return state.tag === "joining" || (waits.blocked && state.tag !== "queued" && state.tag !== "waking");
}

/** `undefined` at a limiter, which the card names already. */
function whyKept(agent: Agent): string | undefined {
  if (!agent.resumable) return "It has no name, so no other process could run it. Register it in agents.";
  if (agent.journal?.needsProcess) return agent.journal.needsProcess;
  if (cannotComeBack(agent))
    return "Only its parent has its code, and a replay would not spawn it again. Register it in agents.";
  for (const { waitingFor } of agent.waits.open) if (waitingFor === "limiter") return undefined;
  return "A replay would not find its wait again.";
}

/** The waits for which a worker must keep a session in memory. */
export class KeptWaits {
  #shown: readonly Agent[] = [];

  /** Whether the session only waits, although it is not idle. The cards then say why. Call it after `isIdle`. */
  check({ session, nextDue }: Ownership): boolean {
    const { activity, overdue, waitingFor } = session;
    if (!activity.onlyWaits || overdue.busy) return false;
    for (const agent of nextDue.busy) if (!waits(agent)) return false;
    waitingFor.flush();
    for (const agent of this.#shown) if (!nextDue.busy.has(agent)) waitingFor.showKept(agent, undefined);
    this.#shown = [...nextDue.busy];
    for (const agent of this.#shown) waitingFor.showKept(agent, whyKept(agent));
    return true;
  }

  /** For a session that can be let go after all. */
  clear({ session }: Ownership): void {
    for (const agent of this.#shown) session.waitingFor.showKept(agent, undefined);
    this.#shown = [];
  }
}
