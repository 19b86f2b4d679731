import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { safeJson } from "../../util/text.ts";
import { applyBudgetAnswer } from "../budgets/change.ts";
import type { Session } from "../kernel/session.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { deliver } from "./deliver.ts";

/** What the runtime does in the same step in which a request opens or settles. */
export function requestChanged(session: Session, request: InboxRequest): void {
  const { id, answer, by } = session.requestManager.secrets.reveal(request);
  const agent = session.agents.get(request.agent_id);
  session.persistence?.saveRequest(request);
  applyBudgetAnswer(session, request);
  if (!answer || !agent?.active) return;
  if (request.response_capability === "message")
    deliver(agent, by ?? session.host.id, safeJson(answer), {
      request_id: id,
      by: by === undefined ? undefined : (session.agents.get(by)?.requesters ?? [by]),
      attachments: answer.attachments,
    });
  if (answer.behavior === "deny" && answer.cancel_agent)
    cancelAgent(agent, answer.message ?? "Its request was denied.");
}
