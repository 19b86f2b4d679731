import { settleCovered } from "../../inbox/answering.ts";
import type { RememberedRule } from "../../mailbox/request-schema.ts";
import {
  type CommandResult,
  changesRules,
  RULES_VERSION,
  readRow,
  SCHEDULE_NOTE,
  WHOLE_SCOPE,
} from "../../store/rows.ts";
import type { Row } from "../../store/store.ts";
import { messageOf, SealboxError } from "../../util/errors.ts";
import type { Session } from "../kernel/session.ts";
import { type Command, holdWait, type Owner, prepareCommand } from "./commands.ts";
import type { Committer } from "./committer.ts";

function failureOf(error: unknown): CommandResult {
  return {
    error: { code: error instanceof SealboxError ? error.code : "invalid", message: messageOf(error) },
  };
}

/** Applies the commands that other processes post to a session, each once, and keeps its remembered rules in step with the store. */
export class CommandConsumer {
  readonly #session: Session;
  readonly #committer: Committer;
  readonly #owner: Owner;
  readonly #waits = new Map<string, AbortController>();
  /** Unset until the rules have been read. */
  #rules: { readonly version: unknown } | undefined;
  #round: Promise<void> | undefined;
  #again = false;

  constructor(session: Session, committer: Committer, owner: Owner) {
    this.#session = session;
    this.#committer = committer;
    this.#owner = owner;
  }

  /** Whether a client waits in an agent's name, which lasts only as long as this owner. */
  get holdsWaits(): boolean {
    return this.#waits.size > 0;
  }

  /** Whether the session is known to have no command and no rule, which then counts as the first round. */
  startsEmpty(): boolean {
    const isEmpty = (["command", "rule", "note"] as const).every((kind) => this.#committer.lacks(kind));
    if (isEmpty) this.#rules ??= { version: undefined };
    return isEmpty;
  }

  /** Applies commands that were already read. */
  async apply(posted: readonly Row[]): Promise<void> {
    for (const row of posted) if (!this.#waits.has(row.key)) await this.#apply(row);
  }

  /** Rounds never overlap, and each that applies a command ends with a commit, so no round sees a command that an earlier one applied. */
  run(): Promise<void> {
    this.#again = true;
    this.#round ??= (async () => {
      // Lets `#round` be set before the `finally` below clears it.
      await undefined;
      try {
        while (this.#again && this.#session.phase !== "closed") {
          this.#again = false;
          if (await this.#applyCommands()) await this.#committer.committed();
        }
      } finally {
        this.#round = undefined;
      }
    })();
    return this.#round;
  }

  /** Gives whether there were any. */
  async #applyCommands(): Promise<boolean> {
    const { reader, ref } = this.#committer;
    const [posted] = await Promise.all([
      reader.find(ref.scope, { session: ref.session, kind: "command", state: "posted" }),
      this.#followRules(),
    ]);
    // A client that stops waiting deletes its command.
    for (const [key, wait] of this.#waits) {
      if (posted.some((row) => row.key === key)) continue;
      this.#waits.delete(key);
      wait.abort();
    }
    await this.apply(posted);
    return posted.length > 0;
  }

  async #apply({ key, at, data }: Row): Promise<void> {
    const session = this.#session;
    const command = data as Command;
    const finish = (result: CommandResult): void =>
      this.#committer.put("command", key, () => ({ state: "done", at, data: result }));
    const apply = await prepareCommand(session, this.#owner, command).catch((error: unknown) => () => {
      throw error;
    });
    // The client applies a command itself if the owner closes first.
    if (session.phase === "closed") return;
    session.atomically(() => {
      try {
        const value = apply();
        if (command.op !== "wait" || this.#owner.temporary) return finish({ value });
        const controller = new AbortController();
        const { signal } = controller;
        this.#waits.set(key, controller);
        holdWait(session, command, { signal, timeoutMs: command.timeout_ms }).then(
          () => signal.aborted || finish({}),
          (error: unknown) => signal.aborted || finish(failureOf(error)),
        );
      } catch (error) {
        finish(failureOf(error));
      }
    });
  }

  async #followRules(): Promise<void> {
    const { reader, ref } = this.#committer;
    const { requestManager, host } = this.#session;
    const readVersion = (): Promise<unknown> =>
      readRow(reader, { ...ref, session: WHOLE_SCOPE }, "note", RULES_VERSION);
    if (this.#rules && this.#rules.version === (await readVersion())) return;
    // A rule that the read below lacks counts as revoked, so those remembered here must be committed first.
    const gone = new Set(requestManager.remembered.list().map(({ id }) => id));
    if (this.#rules || gone.size > 0) await this.#committer.committed();
    const query = { session: [WHOLE_SCOPE, ref.session], kind: ["rule", "note"], state: "" };
    const rows = await reader.find(ref.scope, query);
    this.#rules = { version: rows.find(changesRules)?.data };
    const note = rows.find(({ kind, key }) => kind === "note" && key === SCHEDULE_NOTE);
    requestManager.schedule = note?.data as RememberedRule["schedule"];
    const holdsHere = ({ schedule }: RememberedRule): boolean =>
      !schedule || schedule.id === requestManager.schedule?.id;
    const added = rows.filter(
      ({ kind, key, data }) =>
        kind === "rule" &&
        holdsHere(data as RememberedRule) &&
        !gone.delete(key) &&
        !requestManager.remembered.get(key),
    );
    for (const id of gone) requestManager.remembered.remove(id);
    for (const { data } of added)
      requestManager.remembered.add(data as RememberedRule, host.layer.pathContext);
    const newest = added.at(-1);
    if (newest) this.#session.atomically(() => settleCovered(requestManager, newest.key));
  }
}
