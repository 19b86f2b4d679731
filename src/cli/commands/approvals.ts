import { once } from "node:events";
import { type ApprovalQuery, approvalHistory, formatApprovals } from "../../client/approval-history.ts";
import { clip } from "../../util/text.ts";
import type { ApprovalRecord } from "../../views/approval-record.ts";
import { previewOf } from "../../views/preview.ts";
import type { CommonFlags } from "../input/flags.ts";
import { checkPeriod } from "../input/period.ts";
import { hint, note, printPiece, printTable } from "../output/print.ts";
import { findSession } from "../workspace/ids.ts";
import { inWorkspace } from "../workspace/workspace.ts";

interface ApprovalFlags extends CommonFlags, Omit<ApprovalQuery, "session"> {
  readonly csv?: boolean;
}

function rowOf({
  asked_at,
  id,
  outcome,
  decisions,
  execution,
  tool,
  input,
  allowed_input = input,
}: ApprovalRecord): string[] {
  const deciding = decisions.filter(({ action, voided }) =>
    outcome === "denied" ? action === "denied" : !voided,
  );
  return [
    new Date(asked_at).toISOString().replace(/\.\d+/, ""),
    id,
    outcome,
    deciding.map(({ by = "(no name)" }) => by).join(", ") || "-",
    execution?.status ?? "-",
    `${clip(tool, 80)}  ${previewOf(allowed_input)}`,
  ];
}

/** `sealbox approvals`: the approvals of a period, across the sessions. */
export function approvals(given: string | undefined, flags: ApprovalFlags): Promise<number> {
  const { since, until, inbox, json, csv } = flags;
  checkPeriod(flags);
  return inWorkspace(flags, async (workspace) => {
    const session = given === undefined ? undefined : (await findSession(workspace, given)).session;
    const records = approvalHistory(workspace.client, { since, until, inbox, session });
    if (json || csv) {
      for await (const piece of formatApprovals(records, json ? "json" : "csv"))
        if (!printPiece(piece)) await once(process.stdout, "drain");
      return 0;
    }
    const rows: string[][] = [];
    for await (const record of records) rows.push(rowOf(record));
    if (rows.length === 0) note("No approval was asked for in that time.");
    printTable(["ASKED", "REQUEST", "OUTCOME", "BY", "CALL", "WHAT"], rows);
    hint("the same with --csv or --json, which have every allow and edit");
    return 0;
  });
}
