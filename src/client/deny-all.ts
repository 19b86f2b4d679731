import { visibleLine } from "../util/text.ts";
import { fateOf } from "../views/format.ts";
import { formatExecution, summaryOf } from "../views/grants.ts";
import type { ClientInbox } from "./types.ts";

/** Denies these requests. Resolves with a sentence for each that this did not stop, as when it was allowed elsewhere first. */
export async function denyEach(
  inbox: ClientInbox,
  ids: readonly string[],
  { message, by }: { readonly message?: string | undefined; readonly by?: string | undefined },
): Promise<string[]> {
  const missed: string[] = [];
  for (const id of ids) {
    const result = await inbox.answer(id, { behavior: "deny", message }, { by });
    if (result.ok) continue;
    const { request } = result;
    if (!request || request.status === "pending") missed.push(visibleLine(result.message));
    else if (request.answer?.behavior === "allow")
      missed.push(
        `${summaryOf(request)} was not denied: it was already ${visibleLine(fateOf(request))}. ${formatExecution(request)}`.trim(),
      );
  }
  return missed;
}
