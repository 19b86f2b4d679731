import type { Agent } from "../kernel/agent.ts";
import { keyOf } from "./calls.ts";
import { replaysEverything } from "./replay.ts";

/** Something that a body does without an id, such as asking a question or sending a mail. */
export interface Occurrence<T> {
  /** What came of it, if the body has been here before a restart. */
  readonly earlier: { readonly value: T; readonly seq: number } | undefined;
  /** Records what came of it, which must be JSON. */
  save(value: T): void;
}

/**
 * Knows it by its content, the mail that the agent took last, and how often the same has come up since the last
 * checkpoint. One that came up while a tool or step ran may have been part of that call, which a replay skips. So it
 * is found again only until the body has that call's result.
 */
export function nextOccurrence<T>(agent: Agent, content: readonly unknown[]): Occurrence<T> | undefined {
  if (!agent.resumable || !agent.active) return undefined;
  const { session, sinceCheckpoint } = agent;
  const index = agent.restart?.index;
  const same = keyOf(agent, [content, sinceCheckpoint.mailId]);
  const { running } = sinceCheckpoint;
  let key: string;
  do key = `${same}.${sinceCheckpoint.count(same)}`;
  while (index?.get(key)?.outcome?.during?.some((call) => !index.isOpen(call)));
  return {
    earlier: replaysEverything(agent) ? (index?.get(key)?.outcome as Occurrence<T>["earlier"]) : undefined,
    save(value) {
      if (!agent.active) return;
      const outcome = {
        value,
        seq: agent.order.placeAfter(session.seq),
        ...(running.length > 0 && { during: running }),
      };
      session.persistence?.saveScratch(agent, "call", key, { outcome });
    },
  };
}
