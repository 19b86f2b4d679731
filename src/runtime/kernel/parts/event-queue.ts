import type { PostedEvent } from "../../../mailbox/posted-event.ts";

/** Without a store, this many of the events that were set aside can still be seen. */
const KEPT_ASIDE = 1000;

/** An event with the `seq` of its `event_posted` message. */
export interface EventEntry {
  readonly event: PostedEvent;
  readonly seq: number;
}

/** The events of a session that wait for an agent, by topic and oldest first. */
export class EventQueue {
  readonly #byTopic = new Map<string, Set<EventEntry>>();
  readonly #listeners = new Map<string, Set<() => void>>();
  readonly #keyed = new Set<string>();
  readonly #setAside: EventEntry[] = [];

  next(topic: string): EventEntry | undefined {
    return this.#byTopic.get(topic)?.values().next().value;
  }

  count(topic: string): number {
    return this.#byTopic.get(topic)?.size ?? 0;
  }

  /** Whether this process has had the event with this id, which was posted with a key. */
  hasHad(id: string): boolean {
    return this.#keyed.has(id);
  }

  /** Those that are kept or set aside, oldest first. */
  untaken(): PostedEvent[] {
    const all = [...this.#byTopic.values(), this.#setAside].flatMap((entries) => [...entries]);
    return all.sort((a, b) => a.seq - b.seq).map(({ event }) => event);
  }

  push(entry: EventEntry): void {
    const { id, topic, key } = entry.event;
    if (key !== undefined) this.#keyed.add(id);
    this.#byTopic.set(topic, (this.#byTopic.get(topic) ?? new Set()).add(entry));
    for (const listener of [...(this.#listeners.get(topic) ?? [])]) listener();
  }

  remove(entry: EventEntry): void {
    const { topic } = entry.event;
    this.#byTopic.get(topic)?.delete(entry);
    if (this.count(topic) === 0) this.#byTopic.delete(topic);
  }

  keepAside(entry: EventEntry): void {
    if (this.#setAside.push(entry) > KEPT_ASIDE) this.#setAside.shift();
  }

  onPush(topic: string, listener: () => void): () => void {
    const listeners = (this.#listeners.get(topic) ?? new Set()).add(listener);
    this.#listeners.set(topic, listeners);
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(topic);
    };
  }
}
