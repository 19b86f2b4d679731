import { abortable } from "abort-controller-x";
import { withErrorId } from "../util/error-ids.ts";
import { plainText } from "../util/text.ts";
import type { TextMessage } from "./channel.ts";
import { queueReply } from "./outbox.ts";
import { nameOf } from "./people.ts";
import { jobCount } from "./queue.ts";
import type { Thread } from "./thread.ts";

const MAX_TURNS = 20;
const STOPPED = "The host stopped before this was done. Send your unanswered messages again when it is back.";

/** Queues a message for the host's handler, and posts what comes of it. `bound` is `thread`, or the channel above it. */
export function startTurn(thread: Thread, { text, from }: TextMessage, bound: Thread): void {
  const { store, people, onMessage, report, reportWithId, signal } = thread.context;
  if (!onMessage) return;
  if (jobCount(thread.turns) >= MAX_TURNS) {
    queueReply(
      thread,
      `${MAX_TURNS} messages are waiting already, so that one was dropped. Send it again later.`,
    );
    return;
  }
  const run = async (): Promise<string> => {
    try {
      const reply = await onMessage({
        thread: thread.id,
        text,
        from,
        by: nameOf(people, from.id),
        binding: bound.record.binding,
        signal,
      });
      return plainText(reply ?? "");
    } catch (error) {
      return signal.aborted ? STOPPED : withErrorId("That failed.", reportWithId(error));
    }
  };
  void thread.turns.add(async () => {
    if (signal.aborted) return;
    // A handler that ignores its signal must not hold up `close`.
    const reply = await abortable(signal, run()).catch(() => STOPPED);
    if (reply.trim() === "") return;
    queueReply(thread, reply);
    bound.record.subject = undefined;
    await store.save(bound.record).catch(report);
  });
}
