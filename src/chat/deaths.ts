import { deathNotice } from "../client/death-notice.ts";
import type { SessionSummary } from "../client/types.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import { visibleLine } from "../util/text.ts";
import { bindingCovers } from "./gateway-store.ts";
import { queueReply } from "./outbox.ts";
import type { Thread } from "./thread.ts";

const keyOf = ({ log_id, seq }: SessionSummary): string => `${log_id} ${seq}`;

/** Tells each thread once that the process has died of its session, or of one whose request it shows. */
export function announceDeaths(
  threads: Iterable<Thread>,
  died: readonly SessionSummary[],
  pending: readonly InboxRequest[],
): void {
  for (const thread of threads) {
    const { record, context } = thread;
    const { binding, deaths: told = [] } = record;
    if (!binding || died.length === 0) continue;
    const sessions = new Set(
      "session" in binding
        ? [binding.session]
        : pending
            .filter((request) => bindingCovers(binding, request, context.clock.now()))
            .map(({ session }) => session),
    );
    const concerning = died.filter(
      (summary) => sessions.has(summary.session) || told.includes(keyOf(summary)),
    );
    const news = concerning.filter((summary) => !told.includes(keyOf(summary)));
    if (news.length === 0) continue;
    for (const summary of news)
      queueReply(thread, visibleLine(`Session "${summary.session}": ${deathNotice(summary)}`));
    record.deaths = concerning.map(keyOf);
    context.store.save(record).catch(context.report);
  }
}
