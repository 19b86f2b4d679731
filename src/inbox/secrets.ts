import type { InboxRequest, RememberedRule } from "../mailbox/request-schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import { SealboxError } from "../util/errors.ts";
import { defined, extended } from "../util/json.ts";
import { maskText } from "../util/mask-text.ts";
import { maskRule } from "../views/masking.ts";
import { type Hidden, hide, maskAnswer, maskedChanges, unhide } from "./hiding.ts";
import type { RequestContext, Settlement } from "./request-manager.ts";

/** Stores the real values of what is masked in the log. A `save` is committed with the events around it. */
export interface SecretStore {
  /** Without `hidden`, it removes the values. Those of a settled request are removed when its asker has ended. */
  save(request: Pick<InboxRequest, "id" | "agent_id" | "status">, hidden: Hidden | undefined): void;
  /** Call it after `rule_remembered`, whose rule is masked. */
  saveRule(rule: RememberedRule): void;
}

export interface Kept {
  readonly agentId: string;
  readonly hidden: Hidden;
}

const FIRST_SWEEP = 1024;

/** The real values of a session's requests, for as long as someone may answer them or an asker may need them again. */
export class Secrets {
  readonly #context: RequestContext;
  #kept = new Map<string, Kept>();
  #store: SecretStore | undefined;
  #sweepAt = FIRST_SWEEP;

  constructor(context: RequestContext) {
    this.#context = context;
  }

  /** `kept` is what the store holds, by the request's id. */
  connect(store: SecretStore, kept: Map<string, Kept>): void {
    this.#store = store;
    this.#kept = kept;
  }

  /** The request as its asker made it, with the answer as it was meant. It must not reach the log or a view. */
  reveal(request: InboxRequest): InboxRequest {
    return unhide(request, this.#kept.get(request.id)?.hidden);
  }

  /** The same for a pending request that is about to be allowed, which must never be judged by its masks. */
  mustReveal(request: InboxRequest): InboxRequest {
    const real = this.reveal(request);
    if (!real.masked) return real;
    throw new SealboxError(
      "store_format",
      `The store has lost the masked values of request "${request.id}". Deny it, so that it is asked anew.`,
    );
  }

  /** Gives a request that is new, or has a new vote, as the log gets it. */
  showing(request: InboxRequest): InboxRequest {
    const [shown, hidden] = hide(request);
    if (hidden || this.#kept.has(request.id)) this.#keep(shown, hidden);
    return shown;
  }

  /** Gives the settlement of a pending request as the log gets it. */
  settling(request: InboxRequest, settlement: Settlement): Settlement {
    const { answer, remembered, reason, execution, status } = settlement;
    const real = this.reveal(request);
    const shown = answer && maskAnswer(real, answer);
    const edit = answer?.behavior === "allow" ? answer.updatedInput : undefined;
    const hidden = this.#kept.get(request.id)?.hidden;
    // An agent still has the input that it asked with, so the real one is kept only to describe an edit.
    // The host reads the input of its own request back from `wait`, so it is kept for any allow.
    const needed = edit !== undefined || (request.agent_id === ROOT && answer?.behavior === "allow");
    if (shown !== answer) this.#keep({ ...request, status }, { ...hidden, answer });
    else if (hidden) this.#keep({ ...request, status }, needed ? hidden : undefined);
    return defined(
      extended(settlement, {
        answer: shown,
        masked_changes: edit === undefined ? undefined : maskedChanges(real.input, edit),
        remembered: remembered && maskRule(remembered),
        reason: reason && maskText(reason),
        execution: execution?.why ? { ...execution, why: maskText(execution.why) } : execution,
      }),
    );
  }

  /** Logs that a rule was remembered. The store gets the real one. */
  remember(rule: RememberedRule): void {
    const shown = maskRule(rule);
    this.#context.send(ROOT, { kind: "rule_remembered", agent_id: ROOT, rule: shown });
    if (shown !== rule) this.#store?.saveRule(rule);
  }

  #keep(request: InboxRequest, hidden: Hidden | undefined): void {
    if (this.#kept.size >= this.#sweepAt) this.#sweep();
    if (hidden) this.#kept.set(request.id, { agentId: request.agent_id, hidden });
    else this.#kept.delete(request.id);
    this.#store?.save(request, hidden);
  }

  /** Bounds memory: forgets a request that the session has forgotten, unless the agent that asked is still known. */
  #sweep(): void {
    const context = this.#context;
    for (const [id, { agentId }] of this.#kept)
      if (!context.requests.view.get(id) && (agentId === ROOT || !context.principal(agentId)))
        this.#kept.delete(id);
    this.#sweepAt = Math.max(FIRST_SWEEP, 2 * this.#kept.size);
  }
}
