import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { visibleLine } from "../../util/text.ts";
import { offers } from "../../views/format.ts";
import { formatCoverage } from "../../views/grants.ts";

/** What "always" would save, and the rule that could be saved in its place. */
function describeSaves(request: InboxRequest): string[] {
  const { status, saves } = request;
  if (status !== "pending" || !saves || !offers(request, "always")) return [];
  return [
    `always would allow ${formatCoverage(saves.exact)}`,
    ...(offers(request, "schedule")
      ? [`schedule would allow the same in the runs of "${visibleLine(request.schedule ?? "")}" alone`]
      : []),
    ...(saves.suggested ? [`suggested rule: ${formatCoverage(saves.suggested)}`] : []),
  ];
}

/** The whole request as plain lines, with its questions and their options, and what "always" would save. */
export async function describeRequest(request: InboxRequest): Promise<string[]> {
  const { renderRequest } = await import("../../ui/terminal/request.ts");
  return [...renderRequest(request, { width: process.stdout.columns || 120 }), ...describeSaves(request)];
}
