import type { SendOptions } from "../../mailbox/attachment-schema.ts";
import { readOptions, requireText } from "../../util/arguments.ts";
import { handled, hasCode, SealboxError } from "../../util/errors.ts";
import { readWaitOptions, WAIT_FIELDS, type WaitOptions } from "../../util/wait.ts";
import { setBudget } from "../budgets/change.ts";
import type { Operation } from "../journal/entry.ts";
import { ifFailed, limitsOf } from "../journal/entry.ts";
import { perform, performNow } from "../journal/perform.ts";
import { checkMayControl, checkMayWait } from "../kernel/access.ts";
import type { Agent } from "../kernel/agent.ts";
import { addEdge, checkCycle, type Need } from "../kernel/deadlock.ts";
import { type MailEntry, replyOf } from "../kernel/parts/mail-queue.ts";
import type { Budget, MailRecord, Outcome, OutcomeOf, Reply } from "../kernel/parts/types.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import type { WaitLimits } from "../kernel/waits.ts";
import { underWay, wait } from "../kernel/waits.ts";
import { cancelMail } from "../verbs/cancel-mail.ts";
import { lastTry, ownChild, recordedAgent } from "../verbs/children.ts";
import { SEND_FIELDS, send } from "../verbs/mail.ts";
import { ifIncomplete, outcomeOf, resultOf } from "../verbs/outcomes.ts";
import { resumeSubtree } from "../verbs/resume.ts";
import type { AgentHandle } from "./types.ts";

const NO_LIMITS: WaitOptions = {};
const ASK_FIELDS = { ...WAIT_FIELDS, ...SEND_FIELDS };

/** A handle on the agent `target`, in the hands of the agent `actor`: it is the actor that waits, and whose rights apply. */
export class Handle<T> implements AgentHandle<T> {
  readonly id: string;
  readonly #actor: Agent;
  readonly #target: Agent;

  constructor(actor: Agent, target: Agent) {
    this.id = target.id;
    this.#actor = actor;
    this.#target = target;
  }

  /** The agent behind a handle. Throws `invalid` for anything else. */
  static targetOf(handle: unknown): Agent {
    if (typeof handle === "object" && handle !== null && #target in handle) return handle.#target;
    throw new SealboxError("invalid", "That is not an agent's handle. Pass what ctx.spawn gave you.");
  }

  get signal(): AbortSignal {
    return this.#target.status.signal;
  }

  wait(options?: WaitOptions): Promise<OutcomeOf<T>> {
    const read = (limits: WaitLimits): Promise<Outcome> => this.#outcome(false, limits);
    return this.#perform({ kind: "wait", name: this.id, again: ifIncomplete }, options, read) as Promise<
      OutcomeOf<T>
    >;
  }

  result(options?: WaitOptions): Promise<T> {
    const read = (limits: WaitLimits): Promise<T> =>
      this.#outcome(true, limits).then((outcome) => resultOf(this.#target, outcome) as T);
    return this.#perform({ kind: "result", name: this.id, again: ifFailed }, options, read);
  }

  cancel(reason?: string): void {
    checkMayControl(this.#actor, this.#target, "cancel");
    cancelAgent(this.#target, reason);
  }

  resume(input?: unknown): boolean {
    checkMayControl(this.#actor, this.#target, "resume");
    return performNow(this.#actor, { kind: "resume", name: this.id }, () =>
      resumeSubtree(this.#target, { input }),
    );
  }

  setBudget(change: Budget): void {
    performNow(this.#actor, { kind: "set budget", name: this.id, again: ifFailed }, () =>
      setBudget(this.#actor, this.#target, change),
    );
  }

  send(text: string, options?: SendOptions): string {
    return send(this.#actor, this.#target, text, readOptions(options, SEND_FIELDS));
  }

  cancelMail(id: string): boolean {
    requireText(id, "A mail's id");
    const op = { kind: "cancel mail", name: this.#target.id, input: id };
    return performNow(this.#actor, op, () => cancelMail(this.#actor, this.#target, id));
  }

  waitReply(id: string, options?: WaitOptions): Promise<Reply> {
    const op: Operation = {
      kind: "answer",
      name: typeof id === "string" ? id : "",
      again: (ending) => "value" in ending && (ending.value as Reply).outcome !== undefined,
    };
    return this.#perform(op, options, (limits) => {
      requireText(id, "A mail's id");
      const entry = this.#target.mail.get(id);
      return entry ? this.#reply(entry, limits) : this.#storedReply(id, limits);
    });
  }

  ask(text: string, given?: WaitOptions & SendOptions): Promise<Reply> {
    const ask = async (): Promise<Reply> => {
      const target = this.#target;
      const { attachments, by, key, replaces, tools, ...options } = readWaitOptions(given, ASK_FIELDS);
      const check = (): unknown => target.ended || this.#checkWait("reply", options);
      try {
        // Atomically, so that a subscriber which replies at once finds the asker already waiting.
        return target.session.atomically(() =>
          this.waitReply(
            send(this.#actor, target, text, { attachments, by, key, replaces, tools }, check),
            options,
          ),
        );
      } catch (error) {
        if (!target.ended || !hasCode(error, "agent_ended")) throw error;
        return { outcome: await this.wait() };
      }
    };
    return handled(ask());
  }

  mail(): MailRecord[] {
    return performNow(this.#actor, { kind: "mail list", name: this.id }, () => this.#target.mail.records());
  }

  #perform<V>(
    op: Operation,
    given: WaitOptions | undefined,
    read: (limits: WaitLimits) => Promise<V>,
  ): Promise<V> {
    try {
      const options = given === undefined ? NO_LIMITS : readWaitOptions(given, WAIT_FIELDS);
      const limited = given === undefined ? op : { ...op, ...limitsOf(options) };
      return handled(perform<V>(this.#actor, limited, (call) => read(call?.limit(options) ?? options)));
    } catch (error) {
      return handled(Promise.reject(error));
    }
  }

  async #outcome(untilEnded: boolean, limits: WaitLimits): Promise<Outcome> {
    const target = this.#target;
    const { folds, overdue } = target.session;
    checkMayWait(this.#actor, target);
    if (limits.resumed && target.ended)
      await overdue.turn(folds.tree.view.get(this.id)?.ended_at, limits, target.endSeq);
    const read = (): Outcome | Promise<Outcome> | undefined =>
      (untilEnded ? target.ended : !target.status.atWork) ? outcomeOf(target) : undefined;
    return read() ?? this.#until("end", read, limits);
  }

  async #reply(entry: MailEntry, limits: WaitLimits): Promise<Reply> {
    const target = this.#target;
    const read = (): Reply | Promise<Reply> | undefined => {
      if (entry.record.reply !== undefined) return replyOf(entry.record);
      if (!target.ended) return undefined;
      return Promise.resolve(outcomeOf(target) as Outcome).then((outcome) => ({ outcome }));
    };
    return read() ?? this.#until("reply", read, limits, entry);
  }

  /** For mail that is no longer in memory, which nobody can answer any more. */
  async #storedReply(id: string, limits: WaitLimits): Promise<Reply> {
    const target = this.#target;
    const { restart, session, mail } = target;
    const stored = restart?.endedEarlier || !mail.complete ? session.persistence?.loadMail(id) : undefined;
    const record = stored && (await underWay(this.#actor, stored));
    if (record?.to !== this.id) {
      throw new SealboxError(
        "not_found",
        `Agent "${this.id}" has no mail "${id}". Use the id that send returned.`,
      );
    }
    const read = (): Outcome | Promise<Outcome> | undefined => (target.ended ? outcomeOf(target) : undefined);
    return replyOf(record) ?? { outcome: await (read() ?? this.#until("end", read, limits)) };
  }

  #checkWait(need: Need, options: WaitOptions = {}): void {
    const actor = this.#actor;
    options.signal?.throwIfAborted();
    // A stopped agent may still wait for agents that are stopping too, as its `finally` block would.
    if (actor.ended || (actor.status.stopReason && !this.#target.status.stopReason))
      throw actor.inactiveError;
    checkCycle(actor, this.#target, need);
  }

  /** Waits until `read` gives a value. It looks again when the target parks or ends, or `mail` gets its reply. */
  #until<V>(need: Need, read: () => V | undefined, options: WaitLimits, mail?: MailEntry): Promise<V> {
    const target = this.#target;
    this.#checkWait(need, options);
    const listen = (done: (value: V) => void, fail: (error: unknown) => void): (() => void) => {
      const check = (): void => {
        const value = read();
        if (value !== undefined) done(value);
      };
      const unwatch = target.observers.onParkedOrEnded(check);
      const removeEdge = addEdge(this.#actor, target, need, fail);
      const unwatchMail = mail?.onReply(check);
      return () => {
        unwatch();
        removeEdge();
        unwatchMail?.();
      };
    };
    const what = need === "end" ? `agent "${this.id}"` : `a reply from "${this.id}"`;
    return wait(this.#actor, { what, waitingFor: "agent", dueAt: Infinity, listen }, options);
  }
}

/** The actor's own child of this id, or else any agent of it. */
export function handleFor<T>(actor: Agent, id: string): AgentHandle<T> | undefined {
  if (typeof id !== "string") return undefined;
  const find = (): string | undefined =>
    ((actor.parent && ownChild(actor, id)) ?? actor.session.agents.get(id))?.id;
  const found = performNow(actor, { kind: "agent", name: id }, find);
  return found === undefined ? undefined : new Handle(actor, lastTry(actor, recordedAgent(actor, found)));
}
