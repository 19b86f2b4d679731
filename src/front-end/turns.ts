import type { Item, UserItem } from "./items.ts";
import type { Thread } from "./thread.ts";

/** A user's message and what follows it. What an agent did before any message is a turn without one. */
export interface Turn {
  readonly mail: UserItem | undefined;
  readonly items: Item[];
}

/** Some turns of a conversation, and where the turns before them end, if there are any. */
export interface Page {
  readonly turns: readonly Turn[];
  readonly before: number | undefined;
}

export const PAGE_TURNS = 50;

/** The turns that the thread holds from their start. The last also has the agent itself, for its to-do list. */
export function turnsOf(thread: Thread): Turn[] {
  const own = thread.agentItem(thread.agentId);
  if (!own) return [];
  const turns: Turn[] = [{ mail: undefined, items: [] }];
  for (const item of thread.items.values()) {
    if (item.kind === "user") turns.push({ mail: item, items: [] });
    else if (item !== own) turns.at(-1)?.items.push(item);
  }
  turns.at(-1)?.items.unshift(own);
  return thread.from > 0 ? turns.slice(1) : turns;
}

/** The last `limit` turns of those whose messages came before a `seq`. The thread must hold one more, if there is one. */
export function pageOf(thread: Thread, limit: number, before = Infinity): Page {
  const all = turnsOf(thread).filter(({ mail }) => (mail?.since ?? 0) < before);
  if (all.filter(({ mail }) => mail).length <= limit) return { turns: all, before: undefined };
  const turns = all.slice(-limit);
  return { turns, before: turns[0]?.mail?.since };
}
