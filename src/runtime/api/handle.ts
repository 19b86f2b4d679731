import type { MailOptions } from "../../mailbox/attachment-schema.ts";
import { requireText } from "../../util/arguments.ts";
import { handled, hasCode, SealboxError } from "../../util/errors.ts";
import { readWaitOptions, WAIT_FIELDS, type WaitOptions } from "../../util/wait.ts";
import { setBudget } from "../budgets/change.ts";
import { checkMayControl, checkMayWait } from "../kernel/access.ts";
import type { Agent } from "../kernel/agent.ts";
import { addEdge, checkCycle, type Need } from "../kernel/deadlock.ts";
import { revealChild } from "../kernel/lifecycle.ts";
import { type MailEntry, replyOf } from "../kernel/parts/mail-queue.ts";
import type { Budget, MailRecord, Outcome, OutcomeOf, Reply } from "../kernel/parts/types.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { wait } from "../kernel/waits.ts";
import { checkMailText, MAIL_FIELDS, replyInOrder, sendOnce } from "../verbs/mail.ts";
import { outcomeFor, outcomeOf, resultOf } from "../verbs/outcomes.ts";
import { resume } from "../verbs/resume.ts";
import type { AgentHandle } from "./types.ts";

const ASK_FIELDS = { ...WAIT_FIELDS, ...MAIL_FIELDS };

/** `target` as `actor` sees it. The actor is who waits, and whose rights apply. */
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
    return handled(this.#outcome(false, options) as Promise<OutcomeOf<T>>);
  }

  result(options?: WaitOptions): Promise<T> {
    return handled(this.#outcome(true, options).then((outcome) => resultOf(this.#target, outcome) as T));
  }

  cancel(reason?: string): void {
    checkMayControl(this.#actor, this.#target, "cancel");
    cancelAgent(this.#target, reason);
  }

  resume(input?: unknown): boolean {
    checkMayControl(this.#actor, this.#target, "resume");
    return resume(this.#target, { input });
  }

  setBudget(change: Budget): void {
    setBudget(this.#actor, this.#target, change);
  }

  send(text: string, options?: MailOptions): string {
    return sendOnce(this.#actor, this.#target, text, false, options);
  }

  waitReply(id: string, options?: WaitOptions): Promise<Reply> {
    try {
      requireText(id, "A mail's id");
      const limits = readWaitOptions(options, WAIT_FIELDS);
      const entry = this.#target.mail.get(id);
      return handled(entry ? this.#reply(entry, limits) : this.#storedReply(id, limits));
    } catch (error) {
      return handled(Promise.reject(error));
    }
  }

  ask(text: string, given?: WaitOptions & MailOptions): Promise<Reply> {
    const ask = async (): Promise<Reply> => {
      const target = this.#target;
      const { attachments, ...options } = readWaitOptions(given, ASK_FIELDS);
      checkMailText(target, text);
      if (!target.ended) this.#checkWait("reply", options);
      try {
        return target.session.atomically(() => {
          const id = sendOnce(this.#actor, target, text, true, { attachments });
          return replyInOrder(this.#actor, id, this.waitReply(id, options));
        });
      } catch (error) {
        // An agent that has ended takes no mail. Only a resumed sender gets this far with one: its reply is recorded.
        if (!target.ended || !hasCode(error, "agent_ended")) throw error;
        return { outcome: await outcomeFor(this.#actor, target) };
      }
    };
    return handled(ask());
  }

  mail(): MailRecord[] {
    return this.#target.mail.records();
  }

  async #outcome(untilEnded: boolean, given: WaitOptions | undefined): Promise<Outcome<T>> {
    const options = given === undefined ? given : readWaitOptions(given, WAIT_FIELDS);
    const target = this.#target;
    checkMayWait(this.#actor, target);
    const read = (): Outcome | Promise<Outcome> | undefined =>
      (untilEnded ? target.ended : !target.status.atWork) ? outcomeFor(this.#actor, target) : undefined;
    return (read() ?? this.#until("end", read, options)) as Outcome<T> | Promise<Outcome<T>>;
  }

  async #reply(entry: MailEntry, options: WaitOptions | undefined): Promise<Reply> {
    const target = this.#target;
    const read = (): Reply | Promise<Reply> | undefined => {
      if (entry.record.reply !== undefined) return replyOf(entry.record);
      if (!target.ended) return undefined;
      return Promise.resolve(outcomeOf(target) as Outcome).then((outcome) => ({ outcome }));
    };
    return read() ?? this.#until("reply", read, options, entry);
  }

  /** For mail that is no longer in memory, which nobody can answer any more. */
  async #storedReply(id: string, options: WaitOptions | undefined): Promise<Reply> {
    const { restart, session, mail } = this.#target;
    const stored = restart?.endedEarlier || !mail.complete;
    const record = stored ? await session.persistence?.loadMail(id) : undefined;
    if (record?.to !== this.id) {
      throw new SealboxError(
        "not_found",
        `Agent "${this.id}" has no mail "${id}". Use the id that send returned.`,
      );
    }
    const target = this.#target;
    // The caller gives the answer its place in the recorded order, so this must not wait for one too.
    const read = (): Outcome | Promise<Outcome> | undefined => (target.ended ? outcomeOf(target) : undefined);
    return replyOf(record) ?? { outcome: await (read() ?? this.#until("end", read, options)) };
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
  #until<V>(need: Need, read: () => V | undefined, options?: WaitOptions, mail?: MailEntry): Promise<V> {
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

export function handleFor<T>(actor: Agent, id: string): AgentHandle<T> | undefined {
  const target = actor.session.agents.get(id);
  if (target) revealChild(actor, target);
  return target && new Handle(actor, target);
}
