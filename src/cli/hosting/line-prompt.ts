import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import PQueue from "p-queue";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { Runtime } from "../../runtime/api/types.ts";
import { QUIET_MS } from "../../ui/quiet.ts";
import { noop } from "../../util/errors.ts";
import { visibleLine } from "../../util/text.ts";
import { fateOf, offers } from "../../views/format.ts";
import { readReply } from "../../views/reply.ts";
import { forShown, waitsFor } from "../../views/terms.ts";
import { note } from "../output/print.ts";
import { describeRequest } from "../output/request.ts";

/** The lines of stdin, which is first read when one is wanted. */
class Lines {
  #lines: AsyncIterator<string> | undefined;
  #reading: Promise<IteratorResult<string>> | undefined;

  /** The next line, or `undefined` if `giveUp` comes first. Then the line is left for the next call. */
  async next(giveUp?: Promise<undefined>): Promise<IteratorResult<string> | undefined> {
    this.#lines ??= createInterface({ input: process.stdin })[Symbol.asyncIterator]();
    this.#reading ??= this.#lines.next();
    const line = await (giveUp ? Promise.race([giveUp, this.#reading]) : this.#reading);
    if (line && !line.done) this.#reading = undefined;
    return line;
  }

  /** Drops lines until none has come for `ms`. */
  async discard(ms: number): Promise<void> {
    while ((await this.next(sleep(ms, undefined)))?.done === false)
      note("That line was not for a pending request, so it did nothing.");
  }
}

/** Asks on stderr and reads replies from stdin, one request at a time. Once stdin has ended, `otherwise` takes over. */
export function askByLines(
  runtime: Runtime,
  by: string,
  otherwise: (request: InboxRequest) => unknown,
): (request: InboxRequest) => Promise<unknown> {
  const lines = new Lines();
  const queue = new PQueue({ concurrency: 1 });
  /** Whether the last request was settled elsewhere while it was being asked. Its reply may still be on the way. */
  let cutOff = false;
  const dropStaleLines = async (): Promise<void> => {
    const { isTTY } = process.stdin;
    // Half a line may wait in the terminal, where it cannot be seen until Enter is pressed.
    if (cutOff && isTTY) {
      note("Press Enter for the next request.");
      await lines.next();
    }
    // A script may pipe all its replies at the start, but a person cannot reply before reading.
    if (cutOff || isTTY) await lines.discard(QUIET_MS);
  };
  const ask = async (request: InboxRequest): Promise<unknown> => {
    const isPending = (): boolean => runtime.inbox.get(request.id)?.status === "pending";
    const settled = runtime.inbox.wait(request.id);
    const gone = settled.then(noop, noop) as Promise<undefined>;
    const typed: string[] = [];
    let shown = request;
    if (!isPending()) return undefined;
    await dropStaleLines();
    cutOff = !isPending();
    while (isPending()) {
      const current = runtime.inbox.get(request.id) as InboxRequest;
      if (current.terms && !waitsFor(current, { by }, Date.now())) return otherwise(current);
      if (current.revision !== shown.revision) shown = current;
      if (typed.length === 0)
        note(
          `${(await describeRequest(shown)).join("\n")}\n${shown.masked ? "Type show to see the masked values. " : ""}${request.questions ? "Type each answer on a line." : `Allow? Type yes, ${offers(request, "schedule") ? "schedule, " : ""}${request.terms ? "" : "always, "}or no and why.`}`,
        );
      const line = await lines.next(gone);
      if (!line) {
        cutOff = true;
        note(`${request.id} needs no reply: ${visibleLine(fateOf(await settled))}`);
        break;
      }
      if (line.done) return otherwise(request);
      if (shown.masked && typed.length === 0 && line.value.trim().toLowerCase() === "show") {
        shown = runtime.inbox.reveal(request.id) ?? request;
        continue;
      }
      if (typed.push(line.value) < (request.questions?.length ?? 1)) continue;
      const answer = readReply(request, typed.splice(0).join("\n"));
      const result = answer && (await runtime.inbox.answer(request.id, forShown(shown, answer), { by }));
      if (result?.ok === false) note(result.message);
    }
    return undefined;
  };
  return (request) => queue.add(() => ask(request)).catch(noop);
}
