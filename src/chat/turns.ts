import { messageOf, noop } from "../util/errors.ts";
import { clip, plainText } from "../util/text.ts";
import { onAbort } from "../util/wait.ts";
import { say } from "./outbox.ts";
import type { Typed } from "./pointing.ts";
import type { Thread } from "./thread.ts";

const MAX_TURNS = 20;
const STOPPED = "The host stopped before this was done. Send your unanswered messages again when it is back.";

/** Queues a message for the host's handler, and posts what comes of it. */
export function startTurn(thread: Thread, { text, from }: Typed): void {
  const { ledger, onMessage, report, signal } = thread.shared;
  if (!onMessage) return;
  if (thread.turns.size >= MAX_TURNS) {
    say(thread, `${MAX_TURNS} messages are waiting already, so that one was dropped. Send it again later.`);
    return;
  }
  const run = async (): Promise<string> => {
    try {
      const reply = await onMessage({
        thread: thread.id,
        text,
        from,
        binding: thread.record.binding,
        signal,
      });
      return plainText(reply ?? "");
    } catch (error) {
      if (!signal.aborted) report(error);
      return `That failed: ${plainText(clip(messageOf(error), 900))}`;
    }
  };
  void thread.turns.run(async () => {
    if (signal.aborted) return;
    let release = noop;
    // A handler that ignores its signal must not hold up `close`.
    const stopped = new Promise<string>((resolve) => {
      release = onAbort(signal, () => resolve(STOPPED));
    });
    const reply = await Promise.race([stopped, run()]);
    release();
    if (reply.trim() === "") return;
    say(thread, reply);
    thread.record.subject = undefined;
    await ledger.save(thread.record).catch(report);
  });
}
