import { type Draft, draftOf } from "../../inbox/draft.ts";
import type { RequestSpec } from "../../inbox/types.ts";
import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import type { Agent } from "../kernel/agent.ts";
import { awaitStore, inRecordedOrder, takeTurn } from "../kernel/ordering.ts";
import { CachedCall } from "../kernel/parts/call-cache.ts";
import { restartStall } from "../kernel/timing.ts";
import { answerTo, ask, earlierRequest, expiredBeforeRestart, openNotice, withdrawn } from "./asking.ts";
import { findCall, saveCall } from "./calls.ts";
import { nextOccurrence } from "./occurrences.ts";
import { mustRecall, recall } from "./replay.ts";

/** Opens a question whose answer comes as mail. A resumed agent gets the one that it had opened. */
async function askByMail(agent: Agent, draft: Draft, spec: RequestSpec): Promise<InboxRequest> {
  const { session } = agent;
  const occurrence = nextOccurrence<string>(agent, [draft]);
  const earlier =
    occurrence?.earlier && (await awaitStore(agent, session.findRequest(occurrence.earlier.value)));
  if (!agent.active) throw agent.inactiveError;
  if (earlier) return earlier;
  return session.atomically(() => {
    const opened = session.requestManager.open(agent, draft, spec);
    occurrence?.save(opened.id);
    return opened;
  });
}

/** A question, a plan or a directory has no call id, so after a restart it is found again by what it asks. */
async function askAndWait(agent: Agent, draft: Draft, spec: RequestSpec): Promise<Answer> {
  const { session } = agent;
  const occurrence = nextOccurrence<Answer>(agent, [draft]);
  if (occurrence?.earlier) return inRecordedOrder(agent, occurrence.earlier.seq, occurrence.earlier.value);
  const call = session.persistence && agent.active ? findCall(agent, [draft]) : undefined;
  if (mustRecall(agent, call)) await recall(agent, call);
  const refused = withdrawn(agent, spec);
  if (refused) return refused;
  const earlier = call?.claim()
    ? (expiredBeforeRestart(agent, call) ?? earlierRequest(agent, call))
    : undefined;
  // The new request is stored under the call's key, but the next asker in this process must not join it.
  const answer = await (earlier
    ? answerTo(agent, earlier, spec)
    : ask(agent, draft, spec, call && new CachedCall(call.key)).answer);
  if (call) saveCall(agent, call, {});
  occurrence?.save(answer);
  await takeTurn(agent, true);
  return answer;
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
  const answer = await askAndWait(agent, draft, spec);
  return answer.behavior === "allow" ? (withdrawn(agent, spec) ?? answer) : answer;
}

export function notify(agent: Agent, title: string, body?: string): void {
  const occurrence =
    typeof title === "string" && typeof (body ?? "") === "string"
      ? nextOccurrence<true>(agent, ["notice", title, body])
      : undefined;
  if (occurrence?.earlier) return;
  openNotice(agent, title, body);
  occurrence?.save(true);
  if (!agent.ended) restartStall(agent);
}
