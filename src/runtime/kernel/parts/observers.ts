import { Waiters } from "../../../util/wait.ts";

/** Those who wait for one agent: callbacks for when it parks or ends, and the waits that deadlock detection follows. */
export class Observers<Edge> {
  readonly #waiters = new Waiters();
  readonly #edges = new Set<Edge>();

  get edges(): ReadonlySet<Edge> {
    return this.#edges;
  }

  addEdge(edge: Edge): () => void {
    this.#edges.add(edge);
    return () => this.#edges.delete(edge);
  }

  onParkedOrEnded(listener: () => void): () => void {
    return this.#waiters.add(listener);
  }

  notify(): void {
    this.#waiters.wake();
  }
}
