import type { Draft } from "../../inbox/draft.ts";
import { draftOf } from "../../inbox/draft.ts";
import type { RequestSpec } from "../../inbox/types.ts";
import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { answerToOwn, ask, denyStopped, earlierRequest, openNotice, withdrawn } from "../journal/asking.ts";
import type { Call } from "../journal/call.ts";
import { perform, performNow } from "../journal/perform.ts";
import type { Agent } from "../kernel/agent.ts";
import { restartStall } from "../kernel/timing.ts";
import { underWay } from "../kernel/waits.ts";
import { withMailSignal } from "./cancel-mail.ts";

/** Opens a question whose answer comes as mail. */
async function askByMail(agent: Agent, draft: Draft, spec: RequestSpec): Promise<InboxRequest> {
  const { session } = agent;
  const open = (): InboxRequest => {
    if (!agent.active) throw agent.inactiveError;
    return session.atomically(() => session.requestManager.open(agent, draft, spec));
  };
  const opened = performNow<InboxRequest | string>(agent, { kind: "request", input: draft }, open);
  // Format 2 recorded only the id.
  return typeof opened === "string"
    ? ((await underWay(agent, session.findRequest(opened))) as InboxRequest)
    : opened;
}

async function askAndWait(
  agent: Agent,
  draft: Draft,
  limits: WaitOptions,
  call: Call | undefined,
): Promise<Answer> {
  const earlier = call?.resumed ? await earlierRequest(agent, call.entry.request_id, true) : undefined;
  const refused = withdrawn(agent, limits);
  if (refused) return refused;
  const answer = await (earlier
    ? answerToOwn(agent, earlier, limits)
    : ask(agent, draft, limits, (request_id) => call?.save({ request_id })).answer);
  return answer.behavior === "allow" ? (withdrawn(agent, limits) ?? answer) : answer;
}

export async function request(agent: Agent, spec: RequestSpec): Promise<Answer | InboxRequest> {
  const kind = reading("The request", () => spec?.kind);
  if (kind === "approval" || kind === "notification") {
    throw new SealboxError(
      "invalid",
      `Use ctx.${kind === "approval" ? "permit" : "notify"} for that kind of request.`,
    );
  }
  const draft = draftOf(spec, agent.session.limits);
  if (draft.response_capability === "message") return askByMail(agent, draft, spec);
  const op = { kind: "request", input: draft, durable: true };
  const { signal, timeoutMs } = spec as WaitOptions;
  const limits = { signal: withMailSignal(agent, signal), timeoutMs };
  const answer = await perform(agent, op, (call) => askAndWait(agent, draft, limits, call));
  return answer.behavior === "allow" && !agent.active ? denyStopped(agent) : answer;
}

export function notify(agent: Agent, title: string, body?: string): void {
  const draft = draftOf({ kind: "notification", title, body }, agent.session.limits);
  performNow(agent, { kind: "notice", name: draft.title, input: body }, () => openNotice(agent, title, body));
  if (!agent.ended) restartStall(agent);
}
