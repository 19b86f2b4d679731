// An answer concerns one request and the agents above it. A session with no owner is therefore opened in part
// for it, so that its cost does not grow with the session. The rules that apply it are the usual ones.

import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { ROOT } from "../../mailbox/subject.ts";
import type { Lease, Row, Store } from "../../store/store.ts";
import { isRecord } from "../../util/json.ts";
import { budgetAskedAbout } from "../../views/budget.ts";
import { blocks } from "../../views/requests.ts";
import type { StoredSummary } from "../../views/summary.ts";
import { Folds } from "../../views/views.ts";
import type { AgentRecord } from "./agent-record.ts";
import type { Command } from "./commands.ts";

/** What the posted commands need of a session. */
export interface SessionPart {
  readonly commands: readonly Row[];
  readonly host: AgentRecord | undefined;
  /** They stand at the session's `seq`, and hold nothing but the commands' pending requests. */
  readonly folds: Folds;
  /** The rows of the askers and their ancestors, parents first. */
  readonly agents: readonly Row[];
  /** The commands' requests, as they were while pending. */
  readonly requests: readonly InboxRequest[];
  /** All the pending requests that the askers wait for. */
  readonly blocking: readonly InboxRequest[];
  readonly summary: StoredSummary;
}

/** The one request that a command concerns. A remembered rule settles others too, and a cancel stops a subtree. */
function requestOf(command: Command): string | undefined {
  if (command.as || (command.op !== "answer" && command.op !== "dismiss")) return undefined;
  const answer = command.op === "answer" && isRecord(command.answer) ? command.answer : {};
  return answer.remember || answer.cancel_agent ? undefined : command.id;
}

/** `undefined` if the whole session is needed: a command reaches further, the last owner's death is not yet recorded, or it has no summary. */
export async function readPart(store: Store, { ref, seq }: Lease): Promise<SessionPart | undefined> {
  const { scope, session } = ref;
  const [commands, live, [{ summary } = {}]] = await Promise.all([
    store.find(scope, { session, kind: "command", state: "posted" }),
    store.find(scope, { session, kind: "agent", state: "live", limit: 1 }),
    store.summaries(scope, { session }),
  ]);
  const ids = commands.flatMap(({ data }) => requestOf(data as Command) ?? []);
  if (!summary || live.length > 0 || ids.length === 0 || ids.length < commands.length) return undefined;
  const read = (kind: "request" | "agent", key: readonly string[]): Promise<Row[]> =>
    store.find(scope, { session, kind, key });
  const pending = (await read("request", ids))
    .filter(({ state }) => state === "pending")
    .map(({ data }) => data as InboxRequest);
  // An answer about a budget needs the meter, and a denial stops a subtree.
  if (pending.some(budgetAskedAbout)) return undefined;
  const keys = new Set(pending.flatMap(({ ancestors, agent_id }) => [...ancestors, agent_id]));
  keys.delete(ROOT);
  const askers = new Set(pending.filter(blocks).map(({ agent_id }) => agent_id));
  const [rows, ...asked] = await Promise.all([
    read("agent", [ROOT, ...keys]),
    ...Array.from(askers, (agent) =>
      store.find(scope, { session, kind: "request", agent, state: "pending" }),
    ),
  ]);
  const host = rows.find(({ key }) => key === ROOT)?.data as AgentRecord | undefined;
  const byId = new Map(rows.map((row) => [row.key, row]));
  const agents = [...keys].flatMap((key) => byId.get(key) ?? []);
  if (agents.length < keys.size) return undefined;
  const folds = new Folds();
  folds.seq = seq;
  for (const request of pending) folds.requests.open(request);
  const blocking = asked
    .flat()
    .map(({ data }) => data as InboxRequest)
    .filter(blocks);
  return { commands, host, folds, agents, requests: pending, blocking, summary };
}
