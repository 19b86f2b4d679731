import type { RunnableConfig } from "@langchain/core/runnables";
import { BaseCheckpointSaver, type CheckpointTuple, MemorySaver } from "@langchain/langgraph";

type Serde = BaseCheckpointSaver["serde"];

/** Checkpoints as `MemorySaver` holds them. With `asText` the journal can keep them. */
export type SavedCheckpoints = Pick<MemorySaver, "storage" | "writes">;

/** Has `MemorySaver` keep text where it would keep bytes. */
function asText(serde: Serde): Serde {
  const encodingOf = (type: string): BufferEncoding => (type === "json" ? "utf8" : "base64");
  return {
    async dumpsTyped(value) {
      const [type, bytes] = await serde.dumpsTyped(value);
      return ["json", [type, Buffer.from(bytes).toString(encodingOf(type))] as never];
    },
    loadsTyped(_, kept) {
      const [type, text] = kept as unknown as [string, string];
      return serde.loadsTyped(type, new Uint8Array(Buffer.from(text, encodingOf(type))));
    },
  };
}

/**
 * The checkpointer that a graph runs on. It holds the run's latest checkpoints, for the journal to store, and passes
 * every write on to the graph's own checkpointer if there is one.
 */
export class RunCheckpointer extends BaseCheckpointSaver {
  readonly #own: MemorySaver;
  readonly #users: BaseCheckpointSaver | undefined;
  /** Where the thread stood when the run began. After a crash the graph's own checkpointer is further on. */
  readonly #head: string | undefined;

  /** Without a `head` the thread is new, and with `"latest"` it goes on from wherever it is. */
  constructor(users: BaseCheckpointSaver | undefined, head: string | undefined) {
    super(users?.serde);
    this.#own = new MemorySaver(asText(this.serde));
    this.#users = users;
    this.#head = head;
  }

  override getNextVersion(current: number | undefined): number {
    return (this.#users ?? this.#own).getNextVersion(current);
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const own = await this.#own.getTuple(config);
    const { checkpoint_id, checkpoint_ns } = config.configurable ?? {};
    if (own || (this.#head === undefined && !checkpoint_id)) return own;
    if (checkpoint_id || checkpoint_ns || this.#head === "latest") return this.#users?.getTuple(config);
    return this.#users?.getTuple({ configurable: { ...config.configurable, checkpoint_id: this.#head } });
  }

  list(...args: Parameters<MemorySaver["list"]>): AsyncGenerator<CheckpointTuple> {
    return (this.#users ?? this.#own).list(...args);
  }

  async put(...args: Parameters<BaseCheckpointSaver["put"]>): Promise<RunnableConfig> {
    const [config, checkpoint, metadata] = args;
    const saved = await this.#own.put(config, checkpoint, metadata);
    // The value of a delta channel is worked out from the checkpoints before it.
    if (!("counters_since_delta_snapshot" in metadata)) this.#dropBefore(saved);
    return (await this.#users?.put(...args)) ?? saved;
  }

  async putWrites(...args: Parameters<MemorySaver["putWrites"]>): Promise<void> {
    await Promise.all([this.#own.putWrites(...args), this.#users?.putWrites(...args)]);
  }

  async deleteThread(id: string): Promise<void> {
    await Promise.all([this.#own.deleteThread(id), this.#users?.deleteThread(id)]);
  }

  /** What a resume needs: the checkpoints of the top graph's last step, and of the subgraphs that it called. */
  async save(): Promise<SavedCheckpoints> {
    for await (const { config, metadata } of this.#own.list({})) {
      const { thread_id, checkpoint_ns } = config.configurable ?? {};
      const [namespaces, step] = [this.#own.storage[thread_id] ?? {}, metadata?.parents?.[""]];
      // A subgraph with a memory of its own has no task's id in its namespace.
      const over =
        step && checkpoint_ns.includes(":") && Object.keys(namespaces[""] ?? {}).some((id) => id > step);
      if (over) delete namespaces[checkpoint_ns];
    }
    for (const key of Object.keys(this.#own.writes)) {
      const [thread, namespace, id] = JSON.parse(key) as [string, string, string];
      if (!this.#own.storage[thread]?.[namespace]?.[id]) delete this.#own.writes[key];
    }
    return structuredClone({ storage: this.#own.storage, writes: this.#own.writes });
  }

  /** Also gives the graph's own checkpointer what it lacks, as one in memory does after a restart. */
  async restore(saved: SavedCheckpoints): Promise<void> {
    Object.assign(this.#own, structuredClone(saved));
    const users = this.#users;
    if (!users) return;
    for await (const { config, parentConfig, checkpoint, metadata, pendingWrites = [] } of this.#own.list(
      {},
    )) {
      if (!metadata || (await users.getTuple(config))) continue;
      const parent = parentConfig ?? { configurable: { ...config.configurable, checkpoint_id: undefined } };
      await users.put(parent, checkpoint, metadata, checkpoint.channel_versions);
      for (const task of new Set(pendingWrites.map(([id]) => id))) {
        const writes = pendingWrites.flatMap(([id, ...write]) => (id === task ? [write] : []));
        await users.putWrites(config, writes, task);
      }
    }
  }

  #dropBefore({ configurable }: RunnableConfig): void {
    const { thread_id, checkpoint_ns, checkpoint_id } = configurable ?? {};
    const checkpoints = this.#own.storage[thread_id]?.[checkpoint_ns] ?? {};
    for (const id of Object.keys(checkpoints)) if (id < checkpoint_id) delete checkpoints[id];
  }
}
