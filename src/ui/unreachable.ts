import type { Client, SessionSummary } from "../client/types.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";

export const UNREACHABLE = "No answer can reach its agent.";

/** Whether the session has unfinished agents and no process. Only then can a request have lost its agent. */
export const isStopped = (summary: SessionSummary | undefined): boolean =>
  summary?.status === "died" || summary?.status === "interrupted";

/** By the id of a request, why no answer would reach its agent. A request whose agent can go on is left out. */
export async function whyUnreachable(
  client: Client,
  requests: readonly InboxRequest[],
): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  for (const { id, kind, session, agent_id } of requests) {
    if (kind === "notification") continue;
    const { answer } = await client.session(session).actions(agent_id);
    if (!answer.possible) found.set(id, answer.why);
  }
  return found;
}
