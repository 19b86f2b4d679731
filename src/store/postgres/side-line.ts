import pg from "pg";
import { noop } from "../../util/errors.ts";
import type { Database } from "./database.ts";
import type { Fields } from "./schema.ts";

/** pg's types leave these out. */
type Client = pg.Client & { readonly processID: number; ref(): void; unref(): void };

/** One connection beside the pool, for heartbeats and wake-ups, so that a busy pool delays neither. */
export class SideLine {
  onNotice: (payload: string) => void = noop;
  readonly #database: Database;
  readonly #timeoutMs: number;
  #client: Client | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #ended = false;

  constructor(database: Database, timeoutMs: number) {
    this.#database = database;
    this.#timeoutMs = timeoutMs;
  }

  /** One try, behind those before it. A failure drops the connection, and the next call makes another. */
  query(sql: string, values?: readonly unknown[]): Promise<Fields[]> {
    const result = this.#last.then(async () => {
      const database = this.#database;
      if (this.#ended) return [];
      const known = this.#client;
      const client = known ?? this.#create();
      try {
        client.ref();
        if (!known) {
          await client.connect();
          // A pooler gives out ids of its own. It would hand a listening connection on to its other clients.
          const [[pid] = []] = await database.send(
            client,
            "SELECT pg_backend_pid()",
            undefined,
            this.#timeoutMs,
          );
          if (Number(pid) === client.processID)
            await database.send(client, "LISTEN $schema", undefined, this.#timeoutMs);
        }
        return await database.send(client, sql, values, this.#timeoutMs);
      } catch (error) {
        database.failed(error);
        this.#drop(client);
        throw error;
      } finally {
        // Only a statement under way keeps the process alive.
        client.unref();
      }
    });
    this.#last = result.catch(noop);
    return result;
  }

  async end(): Promise<void> {
    await this.#last;
    this.#ended = true;
    if (this.#client) this.#drop(this.#client);
  }

  #create(): Client {
    const client = new pg.Client(this.#database.address.config) as Client;
    client.on("error", () => this.#drop(client));
    client.on("notification", ({ payload = "" }) => this.onNotice(payload));
    this.#client = client;
    return client;
  }

  #drop(client: Client): void {
    if (this.#client === client) this.#client = undefined;
    client.end().catch(noop);
  }
}
