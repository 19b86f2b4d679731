import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { TreeView } from "../views/card.ts";
import { isUnfinished } from "../views/executions.ts";
import { lineageOf } from "../views/format.ts";
import { createViews } from "../views/views.ts";
import type { OutboundMessage } from "./channel.ts";
import { formatHeading, formatStanding, lines, tagOf } from "./format.ts";
import { bindingCovers, type Prompt } from "./gateway-store.ts";
import { post, queueReply, sendWithRetry } from "./outbox.ts";
import { type Rendering, renderClosedPrompt, renderPrompt } from "./prompt.ts";
import { jobCount } from "./queue.ts";
import type { GatewayContext, Thread } from "./thread.ts";
import { postUnaskedReplies } from "./unasked-replies.ts";

const MAX_CLOSED_PROMPTS = 200;
const MAX_DELIVERIES = 5;
/** How long a prompt waits to hear of an allowed call that nobody has reported on. After a bare `ctx.permit`, nobody may. */
const UNREPORTED_MS = 600_000;
const UNREPORTED = "unreported";

/** The snapshot only supplies agents' labels. If it fails, the prompt shows their ids. */
async function loadTree({ client, report }: GatewayContext, session: string): Promise<TreeView | undefined> {
  const snapshot = await client.session(session).snapshot().catch(report);
  return snapshot ? createViews(snapshot).tree : undefined;
}

function render(
  { channel, clock, listening }: GatewayContext,
  request: InboxRequest,
  tree: TreeView | undefined,
  requested?: "more" | "show",
): Rendering {
  const lineage = lineageOf(request, tree);
  return renderPrompt(request, {
    lineage,
    answerable: listening,
    maxLength: channel.maxLength,
    requested,
    now: clock.now(),
  });
}

/** Resolves with false if it has to be tried again. The buttons come last, so they never stand under half a request. */
async function postPrompt(
  thread: Thread,
  request: InboxRequest,
  tree: TreeView | undefined,
): Promise<boolean> {
  const { channel, client, clock, store, report, signal } = thread.context;
  const standing = formatStanding(request, clock.now()) || undefined;
  const parts = render(thread.context, request, tree).messages;
  const messages: string[] = [];
  try {
    for (const [i, part] of parts.entries()) {
      const sent = await sendWithRetry(thread, async () => {
        // The request may have been settled while this post waited out a rate limit.
        const { status } = (await client.inbox.get(request.id)) ?? {};
        if (status !== "pending" || !bindingCovers(thread.record.binding, request, clock.now())) return;
        if (signal.aborted && i === 0) return;
        thread.posting = request;
        // Last first: the message with the buttons is the one to edit later.
        messages.unshift(await channel.post(thread.id, part));
      });
      if (!sent) return false;
      if (messages.length <= i) return true;
    }
    const prompt = {
      thread: thread.id,
      request: request.id,
      messages,
      posted_at: clock.now(),
      revision: request.revision,
      standing,
    };
    thread.prompts.set(request.id, prompt);
    thread.posting = undefined;
    if (request.kind !== "notification") thread.record.subject = request.id;
    // A failed write must not count as a failed post, which would be repeated.
    await Promise.all([store.save(prompt), store.save(thread.record)]).catch(report);
    return true;
  } finally {
    thread.posting = undefined;
  }
}

/** Takes the buttons off a prompt whose call someone has edited, and forgets it, so that the edited call gets a prompt of its own. */
async function retirePrompt(thread: Thread, prompt: Prompt): Promise<void> {
  const { channel, store } = thread.context;
  const text = `${tagOf(prompt.request)} was edited, which voids the allows so far. It is posted again as it now stands.`;
  thread.prompts.delete(prompt.request);
  thread.shownInFull.delete(prompt.request);
  store.remove(prompt);
  if (channel.edit)
    await sendWithRetry(thread, async () =>
      channel.edit?.(thread.id, prompt.messages[0] as string, { text }),
    );
}

/** Tells the thread of the allows and escalations since its prompt was posted, by editing that where it can. */
async function updatePrompt(thread: Thread, prompt: Prompt, tree: TreeView | undefined): Promise<void> {
  const { channel, client, clock, store } = thread.context;
  const request = await client.inbox.get(prompt.request);
  if (request?.status !== "pending" || request.revision !== prompt.revision) return;
  const standing = formatStanding(request, clock.now());
  if (standing === prompt.standing) return;
  const { messages, complete } = render(thread.context, request, tree);
  if (channel.edit && complete && messages.length === 1) {
    await sendWithRetry(thread, async () =>
      channel.edit?.(thread.id, prompt.messages[0] as string, messages[0] as OutboundMessage),
    );
  } else queueReply(thread, lines(formatHeading(request), standing), prompt);
  prompt.standing = standing;
  await store.save(prompt);
}

/** Queues all of a request, for someone who replied `more` or `show`. */
export function postInFull(thread: Thread, request: InboxRequest, requested: "more" | "show"): void {
  const { context } = thread;
  const prompt = thread.prompts.get(request.id);
  if (jobCount(thread.deliveries) >= MAX_DELIVERIES) {
    queueReply(thread, "Too much is waiting to be posted here. Ask again when it has arrived.", prompt);
    return;
  }
  const postParts = async (): Promise<void> => {
    const revealed = requested === "show" ? await context.client.inbox.reveal(request.id) : undefined;
    const { messages, complete } = render(
      context,
      revealed ?? request,
      await loadTree(context, request.session),
      requested,
    );
    for (const message of messages) {
      if (context.signal.aborted || !(await post(thread, message, prompt))) return;
    }
    if (complete && prompt && prompt.closed_at === undefined) thread.shownInFull.add(request.id);
  };
  thread.deliveries.add(postParts).catch(context.report);
}

/** How the request's allowed call stands, if more may be heard of it. */
function progressOf(request: InboxRequest | undefined): string | undefined {
  if (request?.kind !== "approval" || request.answer?.behavior !== "allow") return undefined;
  if (!request.execution) return UNREPORTED;
  return isUnfinished(request) ? request.execution.status : undefined;
}

/** Updates a closed prompt when its call starts or ends. A channel that cannot edit is told only of the end. */
async function followCall(thread: Thread, prompt: Prompt): Promise<void> {
  const { channel, client, clock, store, signal } = thread.context;
  const request = await client.inbox.get(prompt.request);
  const progress = progressOf(request);
  if (progress === prompt.following) {
    if (progress !== UNREPORTED || clock.now() < (prompt.closed_at as number) + UNREPORTED_MS) return;
    prompt.following = undefined;
    return store.save(prompt);
  }
  // A request that is no longer kept leaves its prompt as it stands.
  if (request && (channel.edit || progress === undefined)) {
    const message = renderClosedPrompt(prompt.request, request, channel.maxLength);
    const sent = await sendWithRetry(thread, async () => {
      if (channel.edit) await channel.edit(thread.id, prompt.messages[0] as string, message);
      else prompt.messages.push(await channel.post(thread.id, message));
    });
    if (!sent && signal.aborted) return;
  }
  prompt.following = progress;
  await store.save(prompt);
}

/** Tells the thread the outcome of a settled request, by editing its prompt where the channel can. */
async function closePrompt(thread: Thread, prompt: Prompt): Promise<void> {
  const { channel, client, clock, store, signal } = thread.context;
  const request = await client.inbox.get(prompt.request);
  if (request?.status === "pending") return;
  const progress = progressOf(request);
  // Whoever answered here was told the outcome then, but not how the call went.
  const callEnded = request?.answer?.behavior === "allow" && request.execution && progress === undefined;
  const message = renderClosedPrompt(prompt.request, request, channel.maxLength);
  const sent = await sendWithRetry(thread, async () => {
    if (channel.edit) await channel.edit(thread.id, prompt.messages[0] as string, message);
    else if (!prompt.answered_by || callEnded) prompt.messages.push(await channel.post(thread.id, message));
  });
  // A failed edit is given up, since the message may have been deleted. One that `close()` cut short is left for the next start.
  if (!sent && signal.aborted) return;
  prompt.closed_at = clock.now();
  prompt.following = progress;
  thread.shownInFull.delete(prompt.request);
  const closed = [...thread.prompts.values()].filter(
    (each) => each !== prompt && each.closed_at !== undefined,
  );
  for (const old of closed.slice(0, 1 - MAX_CLOSED_PROMPTS)) {
    thread.prompts.delete(old.request);
    store.remove(old);
  }
  await store.save(prompt);
}

/**
 * Brings a thread up to date: posts the new requests, marks the settled ones, and posts what an agent has said unasked.
 * It queues one message at a time, so that replies to people get in between. Never rejects.
 */
export function deliver(thread: Thread, pending: readonly InboxRequest[]): Promise<void> {
  const { clock, report, signal } = thread.context;
  const trees = new Map<string, TreeView | undefined>();
  const treeOf = async (session: string): Promise<TreeView | undefined> => {
    if (!trees.has(session)) trees.set(session, await loadTree(thread.context, session));
    return trees.get(session);
  };
  return thread.deliveries.add(async () => {
    thread.needsDelivery = false;
    try {
      for (const request of pending) {
        if (signal.aborted) return;
        if (!bindingCovers(thread.record.binding, request, clock.now())) continue;
        const prompt = thread.prompts.get(request.id);
        if (prompt && (request.revision ?? 0) <= (prompt.revision ?? 0)) {
          if (request.terms && formatStanding(request, clock.now()) !== prompt.standing)
            await updatePrompt(thread, prompt, await treeOf(request.session));
          continue;
        }
        if (prompt) await retirePrompt(thread, prompt);
        if (!(await postPrompt(thread, request, await treeOf(request.session)))) thread.needsDelivery = true;
      }
      const ids = new Set(pending.map(({ id }) => id));
      for (const prompt of [...thread.prompts.values()]) {
        if (signal.aborted) return;
        if (prompt.following !== undefined) await followCall(thread, prompt);
        else if (prompt.closed_at === undefined && !ids.has(prompt.request))
          await closePrompt(thread, prompt);
      }
      if (!(await postUnaskedReplies(thread))) thread.needsDelivery = true;
    } catch (error) {
      thread.needsDelivery = true;
      report(error);
    }
  });
}
