import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { MessageOf } from "../../mailbox/schema.ts";
import { visibleLine } from "../../util/text.ts";
import { withoutOwner } from "../../views/executions.ts";
import { fateOf } from "../../views/format.ts";
import { consequencesOf, summaryOf } from "../../views/grants.ts";
import type { CommonFlags } from "../input/flags.ts";
import { hint, note, printJson, printRaw } from "../output/print.ts";
import { findSession, handleOf } from "../workspace/ids.ts";
import { subtreeOf, viewsOf } from "../workspace/views.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";

/** A settled request, or a call that the policy denied without asking. */
type Entry = { readonly at: number; readonly seq: number; readonly session: string } & (
  | { readonly request: InboxRequest }
  | { readonly denied: MessageOf<"tool_call_denied"> }
);

async function entriesOf(workspace: Workspace, session: string, agent: string | undefined): Promise<Entry[]> {
  const [{ seq: last = 0, owned = false } = {}] = await workspace.store.sessions(workspace.scope, session);
  const entries: Entry[] = (await workspace.client.inbox.list({ session, under: agent }))
    .filter(({ status, kind }) => status !== "pending" && kind !== "notification")
    .map((request) => ({
      at: request.settled_at ?? request.created_at,
      seq: request.settled_seq ?? request.seq,
      session,
      request: owned ? request : withoutOwner(request),
    }));
  const agents =
    agent === undefined ? undefined : new Set(subtreeOf(await viewsOf(workspace, session), agent));
  for await (const { at, seq, message } of last === 0 ? [] : workspace.host.session(session).events()) {
    // A denial that names a request shows on that request.
    if (message.kind === "tool_call_denied" && !message.request_id && (agents?.has(message.agent_id) ?? true))
      entries.push({ at, seq, session, denied: message });
    if (seq === last) break;
  }
  return entries.sort((a, b) => a.at - b.at || a.seq - b.seq);
}

function linesOf(entry: Entry): string[] {
  const [agent, what, details] =
    "request" in entry
      ? [
          entry.request.agent_id,
          `${entry.request.id}  ${summaryOf(entry.request)}`,
          [fateOf(entry.request), ...consequencesOf(entry.request)],
        ]
      : [entry.denied.agent_id, entry.denied.tool_name, [`denied by the policy: ${entry.denied.why}`]];
  const time = new Date(entry.at).toISOString().replace(/\.\d+/, "");
  return [
    `${time}  ${handleOf({ session: entry.session, agent })}  ${what}`,
    ...details.map((detail) => `  ${detail}`),
  ].map(visibleLine);
}

/** `sealbox history`: what was asked, what was granted, and whether it ran. */
export function history(given: string | undefined, flags: CommonFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const target: { session: string; agent?: string } | undefined =
      given === undefined
        ? (await workspace.host.sessions({ order: "newest", limit: 1 }))[0]
        : await findSession(workspace, given);
    const entries = target ? await entriesOf(workspace, target.session, target.agent) : [];
    if (flags.json) printJson(entries);
    else if (entries.length === 0) note("No request has been settled, and no call denied.");
    else printRaw(entries.flatMap(linesOf));
    hint(entries.some((entry) => "request" in entry) ? "sealbox inbox REQUEST" : "sealbox ls");
    return 0;
  });
}
