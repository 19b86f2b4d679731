import { sleep } from "../util/clock.ts";
import { messageOf, SealboxError } from "../util/errors.ts";
import type { Prompt } from "./ledger.ts";
import type { Thread } from "./thread.ts";
import { partsOf } from "./wording.ts";

const ATTEMPTS = 5;
const FIRST_PAUSE_MS = 1000;
const MAX_WAITING = 100;
const KEPT_MESSAGES = 20;

function retryAfterOf(error: unknown): number | undefined {
  const ms = (error as { retryAfterMs?: unknown } | null | undefined)?.retryAfterMs;
  return typeof ms === "number" && Number.isFinite(ms) ? Math.max(ms, FIRST_PAUSE_MS) : undefined;
}

/**
 * Makes one call to the channel in the thread's order, and resolves with whether it got through. A rate limit
 * is waited out however often it comes; other failures are reported after five attempts. Closing ends the retries.
 */
export function send({ shared, id, outgoing }: Thread, call: () => Promise<void>): Promise<boolean> {
  return outgoing.run(async () => {
    for (let failures = 0; ; ) {
      try {
        await call();
        return true;
      } catch (cause) {
        const pause = retryAfterOf(cause) ?? FIRST_PAUSE_MS * 2 ** failures++;
        if (failures === ATTEMPTS) {
          const message = `Cannot post to thread "${id}": ${messageOf(cause)}. Check the id, and that the bot may write there.`;
          shared.report(new SealboxError("unreachable", message, { cause }));
          return false;
        }
        if (!shared.signal.aborted) await sleep(shared.clock, pause, shared.signal);
        if (shared.signal.aborted) return false;
      }
    }
  });
}

/** Queues a text, in parts if the channel cannot take it whole. */
export function say(thread: Thread, text: string, about?: Prompt): void {
  const { channel, ledger, report } = thread.shared;
  if (thread.outgoing.size >= MAX_WAITING) {
    const message = `Thread "${thread.id}" has ${MAX_WAITING} messages waiting, so a reply was dropped. Check the channel, or write more slowly.`;
    report(new SealboxError("lagged", message));
    return;
  }
  for (const part of partsOf(text, channel.maxLength)) {
    void send(thread, async () => {
      const id = await channel.post(thread.id, { text: part });
      if (!about || !thread.prompts.has(about.request)) return;
      if (about.messages.push(id) > KEPT_MESSAGES) about.messages.splice(1, 1);
      await ledger.save(about).catch(report);
    });
  }
}
