import type { InboxRequest } from "../mailbox/request-schema.ts";
import { readOptions } from "../util/arguments.ts";
import { csvLine } from "../util/csv.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import { safeJson } from "../util/text.ts";
import {
  APPROVAL_COLUMNS,
  type ApprovalRecord,
  approvalRecord,
  approvalRow,
} from "../views/approval-record.ts";
import { withoutOwner } from "../views/executions.ts";
import type { Client, RequestQuery } from "./types.ts";

export type ApprovalQuery = Pick<RequestQuery, "since" | "until" | "session" | "inbox">;

const FIELDS = { since: "number", until: "number", session: "string", inbox: "string" } as const;
const PAGE = 100;

async function asItStands(client: Client, request: InboxRequest): Promise<InboxRequest> {
  if (request.execution?.status !== "running") return request;
  const summary = await client
    .session(request.session)
    .summary()
    .catch((error: unknown) => (hasCode(error, "not_found") ? undefined : Promise.reject(error)));
  if (summary?.status !== "died") return request;
  return withoutOwner((await client.inbox.get(request.id)) ?? request);
}

/** The approvals that were asked for from `since` to before `until`, oldest first. It reads a page at a time. */
export async function* approvalHistory(
  client: Client,
  given?: ApprovalQuery,
): AsyncGenerator<ApprovalRecord> {
  const query = readOptions(given, FIELDS, "The query");
  if ((query.since ?? -Infinity) >= (query.until ?? Infinity))
    throw new SealboxError("invalid", "since must lie before until.");
  let after: string | undefined;
  do {
    const page = await client.inbox.list({ ...query, after, limit: PAGE });
    for (const request of page)
      if (request.kind === "approval") yield approvalRecord(await asItStands(client, request));
    after = page[PAGE - 1]?.id;
  } while (after !== undefined);
}

/** The text of a JSON array, or of a CSV file, in pieces. The first comes once the records have begun to be read. */
export async function* formatApprovals(
  records: AsyncIterable<ApprovalRecord>,
  format: "json" | "csv",
): AsyncGenerator<string> {
  const json = format === "json";
  let start = json ? "[" : `${csvLine(APPROVAL_COLUMNS)}\r\n`;
  let separator = "";
  for await (const record of records) {
    yield start + (json ? `${separator}\n${safeJson(record)}` : `${csvLine(approvalRow(record))}\r\n`);
    [start, separator] = ["", ","];
  }
  yield start + (json ? "\n]\n" : "");
}
