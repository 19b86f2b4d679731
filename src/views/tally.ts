import { type AgentStatus, STATUSES, type StatusCounts } from "./card.ts";

/** Counts agents by status, in an array because that is quicker to change than an object with a varying key. */
export class Tally {
  readonly #counts: number[];
  #read: StatusCounts | undefined;

  constructor(from?: StatusCounts) {
    this.#counts = STATUSES.map((status) => from?.[status] ?? 0);
  }

  /** Counts one agent's change of status. `from` is `undefined` for a new agent. */
  move(from: AgentStatus | undefined, to: AgentStatus): void {
    if (from) this.#add(from, -1);
    this.#add(to, 1);
    this.#read = undefined;
  }

  /** The counts, as the same object until one of them changes. */
  read(): StatusCounts {
    if (this.#read) return this.#read;
    const counts = {} as Record<AgentStatus, number>;
    for (let i = 0; i < STATUSES.length; i++) counts[STATUSES[i] as AgentStatus] = this.#counts[i] as number;
    this.#read = counts;
    return counts;
  }

  #add(status: AgentStatus, change: number): void {
    const i = STATUSES.indexOf(status);
    this.#counts[i] = (this.#counts[i] as number) + change;
  }
}
