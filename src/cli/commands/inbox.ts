import { deathNotice } from "../../client/death-notice.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { UNREACHABLE, whyUnreachable } from "../../ui/unreachable.ts";
import { clip, visibleLine } from "../../util/text.ts";
import { userName } from "../../util/user-name.ts";
import { fateOf, formatDuration, offers } from "../../views/format.ts";
import { consequencesOf, summaryOf } from "../../views/grants.ts";
import { ownFirst, whyNotAllow } from "../../views/terms.ts";
import { formatTally } from "../../views/terms-text.ts";
import type { CommonFlags } from "../input/flags.ts";
import { hint, note, printJson, printRaw, printTable, shellQuote, usage } from "../output/print.ts";
import { describeRequest } from "../output/request.ts";
import { candidates, findAgent, findRow, handleOf } from "../workspace/ids.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";

const ageOf = (at: number): string => formatDuration(Date.now() - at);

function hintFor(request: InboxRequest | undefined): void {
  if (request?.status !== "pending") hint("sealbox ls");
  else
    hint(
      `sealbox inbox ${request.id} to read it, then sealbox ${request.questions ? `answer ${request.id} ANSWER` : `allow ${request.id}${request.revision ? ` --revision ${request.revision}` : ""}`} or sealbox deny ${request.id}`,
    );
}

function listRequests(requests: readonly InboxRequest[]): void {
  const ifTerms = (cell: string): string[] => (withTerms ? [cell] : []);
  const withTerms = requests.some(({ terms }) => terms);
  printTable(
    ["REQUEST", "AGE", "KIND", "STATUS", ...ifTerms("ALLOWS"), "AGENT", "WHAT"],
    requests.map((request) => [
      request.id,
      ageOf(request.created_at),
      request.kind,
      request.status,
      ...ifTerms(request.terms ? formatTally(request, Date.now()) : "-"),
      handleOf({ session: request.session, agent: request.agent_id }),
      summaryOf(request),
    ]),
  );
}

/** For the sessions of these requests whose process died: says how to resume them, and which requests no answer can reach. */
async function noteDeaths({ host }: Workspace, requests: readonly InboxRequest[]): Promise<void> {
  for (const summary of await host.sessions({ status: "died" })) {
    const own = requests.filter(({ session }) => session === summary.session);
    const pending = own.filter(({ status }) => status === "pending");
    if (own.length > 0) note(`${summary.session}: ${deathNotice(summary)}`);
    for (const [id, why] of await whyUnreachable(host, pending)) note(`${id}: ${UNREACHABLE} ${why}`);
  }
}

export async function requestOf(workspace: Workspace, given: string): Promise<InboxRequest> {
  return (await workspace.host.inbox.get((await findRow(workspace, "request", given)).key)) as InboxRequest;
}

export function inbox(
  given: string | undefined,
  flags: CommonFlags & { readonly reveal?: boolean },
): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const { client } = workspace;
    const person = { by: userName(flags) };
    const noteBarrier = (request: InboxRequest): void => {
      const barrier = request.status === "pending" && whyNotAllow(request, person, Date.now());
      if (barrier) note(`${request.id}: ${visibleLine(barrier)}`);
    };
    const isRequest =
      given !== undefined &&
      (await candidates(workspace, "agent", given)).length === 0 &&
      (await candidates(workspace, "request", given)).length > 0;
    if (flags.reveal && !isRequest)
      usage("--reveal shows one request. Give its id, as in sealbox inbox req_8k2 --reveal.");
    if (given === undefined) {
      const pending = ownFirst(await client.inbox.list({ status: "pending" }), person, Date.now());
      if (flags.json) printJson(pending);
      else if (pending.length === 0) note("No request is pending.");
      else listRequests(pending);
      for (const request of pending) noteBarrier(request);
      await noteDeaths(workspace, pending);
      hintFor(pending[0]);
    } else if (isRequest) {
      const found = await requestOf(workspace, given);
      const request = flags.reveal ? await client.inbox.reveal(found.id) : found;
      if (!request)
        usage(`Request ${found.id} is not yours to answer, so it cannot be revealed. Leave out --reveal.`);
      if (flags.json) printJson(request);
      else
        printRaw([
          ...(await describeRequest(request)),
          visibleLine(fateOf(request)),
          ...consequencesOf(request),
        ]);
      noteBarrier(request);
      await noteDeaths(workspace, [request]);
      if (request.masked && request.status === "pending")
        note(`To see the masked values: sealbox inbox ${request.id} --reveal`);
      else if (request.masked && flags.reveal) note("Only a pending request can be revealed.");
      hintFor(request);
      const rule =
        request.status === "pending" && offers(request, "always") && request.saves?.suggested?.rule;
      if (request.status === "pending" && offers(request, "schedule"))
        note(`To allow it in every run of its schedule: sealbox allow ${request.id} --schedule`);
      if (rule)
        note(`To save the suggested rule: sealbox allow ${request.id} --always --rule ${shellQuote(rule)}`);
    } else {
      const { session, agent } = await findAgent(workspace, given);
      const [requests, mail] = await Promise.all([
        client.inbox.list({ session, under: agent }),
        client.session(session).mail(agent),
      ]);
      if (flags.json) printJson({ requests, mail });
      else if (requests.length + mail.length === 0) note(`${agent} has no requests and no mail.`);
      else {
        listRequests(requests);
        printTable(
          ["MAIL", "AGE", "STATE", "FROM", "TEXT", "REPLY"],
          mail.map(({ id, at, state, from, text, reply = "" }) => [
            id,
            ageOf(at),
            state,
            from,
            clip(text, 60),
            clip(reply, 60),
          ]),
        );
      }
      hintFor(requests.find(({ status }) => status === "pending"));
    }
    return 0;
  });
}
