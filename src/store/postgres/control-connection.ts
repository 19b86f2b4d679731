import PQueue from "p-queue";
import pg from "pg";
import { noop } from "../../util/errors.ts";
import type { MaybeBinary } from "./clients.ts";
import type { Database } from "./database.ts";
import { isPooled } from "./prepared.ts";
import type { Fields } from "./schema.ts";

/** pg's types leave these out. */
type Client = pg.Client & MaybeBinary & { ref(): void; unref(): void };

/** One connection beside the pool, for heartbeats and wake-ups, so that a busy pool delays neither. */
export class ControlConnection {
  onNotification: (payload: string) => void = noop;
  readonly #database: Database;
  readonly #timeoutMs: number;
  readonly #queue = new PQueue({ concurrency: 1 });
  #client: Client | undefined;
  #ended = false;
  #pooled = false;

  constructor(database: Database, timeoutMs: number) {
    this.#database = database;
    this.#timeoutMs = timeoutMs;
  }

  /** Whether it has found itself behind a pooler, where it hears no notifications. */
  get pooled(): boolean {
    return this.#pooled;
  }

  /** Runs statements one at a time, with no retry. A failure drops the connection, and the next call reconnects. */
  query(sql: string, values?: readonly unknown[]): Promise<Fields[]> {
    return this.#queue.add(() => this.#run(sql, values));
  }

  /** Disconnects after the statements that are already queued. Later ones do nothing. */
  end(): Promise<void> {
    return this.#queue.add(async () => {
      this.#ended = true;
      if (this.#client) this.#drop(this.#client);
    });
  }

  async #run(sql: string, values: readonly unknown[] | undefined): Promise<Fields[]> {
    if (this.#ended) return [];
    const connected = this.#client;
    const client = connected ?? this.#create();
    try {
      client.ref();
      if (!connected) await this.#connect(client);
      return await this.#database.send(client, sql, values, this.#timeoutMs);
    } catch (error) {
      this.#database.recordFailure(error);
      this.#drop(client);
      throw error;
    } finally {
      // Only a statement under way keeps the process alive.
      client.unref();
    }
  }

  async #connect(client: Client): Promise<void> {
    const send = (sql: string, values?: readonly unknown[]): Promise<Fields[]> =>
      this.#database.send(client, sql, values, this.#timeoutMs);
    await client.connect();
    const [[pid, user] = []] = await send("SELECT pg_backend_pid(), current_user");
    const { role } = this.#database;
    if (role && role !== user) await send("SELECT set_config('role', $1, false)", [role]);
    // A pooler would hand a listening connection on to its other clients.
    this.#pooled = isPooled(client, pid);
    if (!this.#pooled) await send("LISTEN $schema");
  }

  #create(): Client {
    const client = new pg.Client(this.#database.address.config) as Client;
    client.binary = false;
    client.on("error", () => this.#drop(client));
    client.on("notification", ({ payload = "" }) => this.onNotification(payload));
    this.#client = client;
    return client;
  }

  #drop(client: Client): void {
    if (this.#client === client) this.#client = undefined;
    client.end().catch(noop);
  }
}
