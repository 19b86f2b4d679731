import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { Limits } from "../kernel/parts/types.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { sessionOf } from "./runtime.ts";
import type { Runtime } from "./types.ts";

/** What a process that hosts a runtime, such as the command line, needs beyond the public API. */
export interface HostAccess {
  readonly limits: Limits;
  /** Whether its store has failed for good, which `onError` has been told. */
  readonly storeFailed: boolean;
  /** Whether any agent is live and not parked. */
  hasAgentAtWork(): boolean;
  /** Whether any agent is in the middle of its body, as one in `ctx.interrupt` is. It would lose that place with this process. */
  hasAgentInBody(): boolean;
  /** Whether an ancestor of the asker is reading its `inbox.pending()`. */
  isSupervised(request: InboxRequest): boolean;
  /** Cancels the host's agents, and leaves the runtime open. */
  cancelAgents(reason: string): void;
}

export function hostAccess(runtime: Runtime): HostAccess {
  const session = sessionOf(runtime);
  const { agents } = session;
  return {
    limits: session.limits,
    get storeFailed() {
      return session.persistence?.failure !== undefined;
    },
    hasAgentAtWork: () => [...agents.values()].some(({ status }) => status.atWork),
    hasAgentInBody: () => [...agents.values()].some(({ status }) => status.inBody),
    isSupervised: ({ ancestors }) => ancestors.some((id) => session.requestManager.isWatched(agents.get(id))),
    cancelAgents(reason) {
      for (const agent of session.host.children) cancelAgent(agent, reason);
    },
  };
}
