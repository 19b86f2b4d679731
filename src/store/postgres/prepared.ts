import type pg from "pg";
import { withClient } from "./clients.ts";

/** A plan suits its tables as they were when it was made, so a connection in use drops its plans this often. */
const REPLAN_MS = 2000;

/**
 * Whether a pooler stands between the client and the server. It then makes up the process id that the client is told
 * on connecting, and may give each statement to another connection.
 */
export function isPooled(client: pg.ClientBase, serverPid: unknown): boolean {
  return Number(serverPid) !== (client as pg.ClientBase & { readonly processID: number }).processID;
}

/**
 * Runs statements by name, so that the server plans each once for a connection. Planning a commit takes longer
 * than running it. Behind a pooler, where a name would not last, they go unnamed.
 */
export class PreparedStatements {
  readonly #pool: pg.Pool;
  readonly #names = new Map<string, string>();
  /** When each connection last dropped its plans, or `pooled`. */
  readonly #plannedAt = new WeakMap<pg.PoolClient, number | "pooled">();

  constructor(pool: pg.Pool) {
    this.#pool = pool;
  }

  query(statement: pg.QueryArrayConfig): Promise<pg.QueryArrayResult> {
    return withClient(this.#pool, async (client) => {
      const plannedAt = this.#plannedAt.get(client) ?? -Infinity;
      if (plannedAt !== "pooled" && performance.now() - plannedAt > REPLAN_MS)
        await this.#renew(client, statement);
      const named = this.#plannedAt.get(client) !== "pooled";
      return client.query(named ? { ...statement, name: this.#nameOf(statement.text) } : statement);
    });
  }

  /** It is sent with the settings of `like`, which hold the time-out. */
  async #renew(client: pg.PoolClient, like: pg.QueryArrayConfig): Promise<void> {
    const known = this.#plannedAt.has(client);
    const { rows } = await client.query({
      ...like,
      text: known ? "DISCARD PLANS" : "SELECT pg_backend_pid()",
      values: [],
    });
    this.#plannedAt.set(client, !known && isPooled(client, rows[0]?.[0]) ? "pooled" : performance.now());
  }

  #nameOf(text: string): string {
    const name = this.#names.get(text) ?? `sealbox_${this.#names.size}`;
    this.#names.set(text, name);
    return name;
  }
}
