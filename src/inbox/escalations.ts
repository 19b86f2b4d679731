import type { InboxRequest } from "../mailbox/request-schema.ts";
import { setAlarm } from "../util/clock.ts";
import { matches, type RequestFilter } from "../views/requests.ts";
import type { RequestManager } from "./request-manager.ts";

/** Tells a reader of one inbox when a request escalates to it. No event marks an escalation, so this sets a timer for each. */
export class Escalations {
  readonly #manager: RequestManager;
  readonly #filter: RequestFilter;
  readonly #onArrival: () => void;
  readonly #watched = new Map<string, () => void>();
  readonly #arrived = new Set<string>();

  constructor(manager: RequestManager, filter: RequestFilter, onArrival: () => void) {
    this.#manager = manager;
    this.#filter = filter;
    this.#onArrival = onArrival;
  }

  /** For a pending request that does not match the filter now. */
  watch(request: InboxRequest): void {
    const { id, terms = [] } = request;
    const times = terms.flatMap(({ escalations }) => escalations.map(({ at }) => at));
    const at = Math.min(...times.filter((time) => matches(request, this.#filter, time)));
    if (at === Infinity) return;
    const stopAlarm = setAlarm(this.#manager.context.clock, at, () => {
      this.#arrived.add(id);
      this.#onArrival();
    });
    const forget = (): void => {
      stopAlarm();
      unlisten();
      this.#watched.delete(id);
      this.#arrived.delete(id);
    };
    const unlisten = this.#manager.onSettled(id, forget);
    this.#watched.set(id, forget);
  }

  /** The next that has escalated and is still pending. */
  take(): InboxRequest | undefined {
    const [id] = this.#arrived;
    if (id === undefined) return undefined;
    this.#watched.get(id)?.();
    return this.#manager.context.requests.pending.get(id);
  }

  close(): void {
    for (const forget of this.#watched.values()) forget();
  }
}
