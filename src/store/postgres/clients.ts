import type pg from "pg";
import { noop } from "../../util/errors.ts";

/** pg's types leave this out. Where it is set, results come in binary form whatever a statement asks for. */
export interface MaybeBinary {
  binary?: boolean | undefined;
}

/**
 * Runs `work` on one connection of the pool, with its results as text. After a failure the connection is dropped,
 * which rolls back any transaction.
 */
export async function withClient<T>(pool: pg.Pool, work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
  const client: pg.PoolClient & MaybeBinary = await pool.connect();
  const { binary } = client;
  client.binary = false;
  // A connection that breaks fails its statement. It also emits the error, which would end the process if nothing listened.
  client.on("error", noop);
  try {
    const result = await work(client);
    client.binary = binary;
    client.off("error", noop).release();
    return result;
  } catch (error) {
    client.release(true);
    throw error;
  }
}
