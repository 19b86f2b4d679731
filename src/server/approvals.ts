import { type ApprovalQuery, approvalHistory, formatApprovals } from "../client/approval-history.ts";
import type { Client } from "../client/types.ts";
import type { Explain } from "./failures.ts";

const TYPES = { json: "application/json", csv: "text/csv; charset=utf-8" } as const;

/** The history as a download, read as it is sent. A failure after the first page breaks the response off, so that it cannot pass for whole. */
export async function approvalsResponse(
  client: Client,
  query: ApprovalQuery,
  format: keyof typeof TYPES,
  explain: Explain,
): Promise<Response> {
  const pieces = formatApprovals(approvalHistory(client, query), format);
  const first = await pieces.next();
  const encoder = new TextEncoder();
  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(encoder.encode(first.value)),
    async pull(controller) {
      const { done, value } = await pieces
        .next()
        .catch((error: unknown) => Promise.reject(new Error(explain(error).error.message)));
      if (done) controller.close();
      else controller.enqueue(encoder.encode(value));
    },
    cancel: async () => void (await pieces.return(undefined)),
  });
  const disposition = `attachment; filename="approvals.${format}"`;
  return new Response(body, {
    headers: { "content-type": TYPES[format], "content-disposition": disposition },
  });
}
