import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { TreeView } from "../views/card.ts";
import { lineageOf } from "../views/format.ts";
import { createViews } from "../views/views.ts";
import { covers, type Prompt } from "./ledger.ts";
import { send } from "./outbox.ts";
import type { Thread } from "./thread.ts";
import { outcomeOf, promptOf } from "./wording.ts";

const KEPT_CLOSED = 200;

function post(thread: Thread, request: InboxRequest, tree: TreeView | undefined): Promise<boolean> {
  const { channel, client, clock, ledger, listening, report, signal } = thread.shared;
  const message = promptOf(request, lineageOf(request, tree), listening, channel.maxLength);
  return send(thread, async () => {
    // It may have waited behind a rate limit for minutes.
    const { status } = (await client.inbox.get(request.id)) ?? {};
    if (status !== "pending" || signal.aborted || !covers(thread.record.binding, request)) return;
    const messages = [await channel.post(thread.id, message)];
    const prompt = { thread: thread.id, request: request.id, messages, posted_at: clock.now() };
    thread.prompts.set(request.id, prompt);
    if (request.kind !== "notification") thread.record.subject = request.id;
    // A failed write must not count as a failed post, which would be repeated.
    await Promise.all([ledger.save(prompt), ledger.save(thread.record)]).catch(report);
  });
}

async function close(thread: Thread, prompt: Prompt): Promise<void> {
  const { channel, client, clock, ledger, signal } = thread.shared;
  const request = await client.inbox.get(prompt.request);
  if (request?.status === "pending") return;
  const message = { text: outcomeOf(prompt.request, request) };
  const sent = await send(thread, async () => {
    if (channel.edit) await channel.edit(thread.id, prompt.messages[0] as string, message);
    else if (!prompt.answered_by) prompt.messages.push(await channel.post(thread.id, message));
  });
  // A message that someone deleted can never be edited, so only closing leaves this for later.
  if (!sent && signal.aborted) return;
  prompt.closed_at = clock.now();
  const closed = [...thread.prompts.values()].filter(
    (each) => each !== prompt && each.closed_at !== undefined,
  );
  for (const old of closed.slice(0, 1 - KEPT_CLOSED)) {
    thread.prompts.delete(old.request);
    ledger.forget(old);
  }
  await ledger.save(prompt);
}

/**
 * Brings a thread up to date with the pending requests: posts the new ones, then marks the settled ones.
 * It queues one message at a time, so that replies to people get in between. Never rejects.
 */
export function deliver(thread: Thread, pending: readonly InboxRequest[]): Promise<void> {
  const { client, report, signal } = thread.shared;
  const trees = new Map<string, TreeView | undefined>();
  const treeOf = async (session: string): Promise<TreeView | undefined> => {
    if (!trees.has(session)) {
      // Only labels come from it, and ids will do in their place.
      const snapshot = await client.session(session).snapshot().catch(report);
      trees.set(session, snapshot ? createViews(snapshot).tree : undefined);
    }
    return trees.get(session);
  };
  return thread.deliveries.run(async () => {
    thread.behind = false;
    try {
      for (const request of pending) {
        if (signal.aborted) return;
        if (thread.prompts.has(request.id) || !covers(thread.record.binding, request)) continue;
        if (!(await post(thread, request, await treeOf(request.session)))) thread.behind = true;
      }
      const ids = new Set(pending.map(({ id }) => id));
      for (const prompt of [...thread.prompts.values()]) {
        if (signal.aborted) return;
        if (prompt.closed_at === undefined && !ids.has(prompt.request)) await close(thread, prompt);
      }
    } catch (error) {
      thread.behind = true;
      report(error);
    }
  });
}
