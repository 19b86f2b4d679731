import { type RequestContext, RequestManager } from "../../inbox/request-manager.ts";
import { Log } from "../../mailbox/log.ts";
import { LogMailbox } from "../../mailbox/mailbox.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { Message } from "../../mailbox/schema.ts";
import { ROOT } from "../../mailbox/subject.ts";
import { PolicyLayer } from "../../policy/layer.ts";
import { Recorder } from "../../record/recorder.ts";
import type { Clock } from "../../util/clock.ts";
import { type Report, reporter, SealboxError } from "../../util/errors.ts";
import type { IdSource } from "../../util/ids.ts";
import { Kept } from "../../util/kept.ts";
import { maskMessage } from "../../views/masking.ts";
import type { RequestsFold } from "../../views/requests.ts";
import { Folds } from "../../views/views.ts";
import { Agent } from "./agent.ts";
import { KeptEnvelopes } from "./kept-envelopes.ts";
import { startRoot } from "./lifecycle.ts";
import { defaultKeptBytes, type Settings } from "./options.ts";
import { Overdue } from "./overdue.ts";
import { Activity } from "./parts/activity.ts";
import { type Attachments, memoryAttachments } from "./parts/attachments.ts";
import type { BudgetAccount } from "./parts/budget-account.ts";
import { EventQueue } from "./parts/event-queue.ts";
import { Registry } from "./parts/registry.ts";
import type { ScopeAccount } from "./parts/scope-account.ts";
import { Slots } from "./parts/slots.ts";
import type { Limits } from "./parts/types.ts";
import type { Persistence } from "./persistence.ts";
import { WaitingForReporter } from "./waiting-for.ts";

type Phase = "open" | "suspending" | "closing" | "closed";

/** What the layers above give a session, so that it need not import them. */
export interface SessionHooks {
  /** The `ctx` that the agent's body is called with. */
  createContext(agent: Agent): unknown;
  /** Called in the same step in which a request opens or settles. */
  requestChanged(session: Session, request: InboxRequest): void;
  /** Called in the same step in which a lead or a member ends. */
  teammateEnded(agent: Agent): void;
  /** Something has changed in a lead or a member, or below it. */
  reviewTeam(agent: Agent): void;
}

/** What a store gives a session to start from. */
export interface StoredSession {
  readonly persistence: Persistence;
  readonly folds: Folds;
  readonly rootAccount: BudgetAccount;
  readonly scopeAccount: ScopeAccount | undefined;
}

/**
 * What the parts of one runtime share.
 *
 * Every change runs inside `atomically`, where none of the host's code runs: abort listeners, view
 * listeners and subscribers are all called when the outermost change is complete. So a handler may
 * call back into the runtime, and never meets it halfway through a transition.
 */
export class Session implements RequestContext {
  readonly settings: Settings;
  readonly name: string;
  readonly clock: Clock;
  readonly ids: IdSource;
  readonly limits: Limits;
  readonly report: Report;
  readonly log: Log;
  readonly mailbox: LogMailbox;
  readonly folds: Folds;
  readonly requestManager: RequestManager;
  readonly slots: Slots;
  readonly kept: Kept;
  readonly registry: Registry;
  readonly activity = new Activity();
  readonly overdue = new Overdue(this);
  readonly waitingFor = new WaitingForReporter(this);
  /** The root agent, which stands for the host. */
  readonly host: Agent;
  /** Only with a store. */
  readonly persistence: Persistence | undefined;
  /** Only with `scopeBudget`. */
  readonly scopeAccount: ScopeAccount | undefined;
  /** Only with `record`. */
  readonly recorder: Recorder | undefined;
  readonly hooks: SessionHooks;
  readonly #agents = new Map<string, Agent>();
  /** Set by a worker, which passes the session on once it meets a run that is newer than its own `version` of the agent. */
  onNewerRun: ((agent: Agent, version: number) => void) | undefined;
  /** Set once an agent has started a member of a team. */
  hasTeams = false;
  #phase: Phase = "open";
  #attended: boolean;
  #attachments: Attachments | undefined;
  #events: EventQueue | undefined;
  #depth = 0;
  #toAbort: (() => void)[] = [];

  constructor(settings: Settings, hooks: SessionHooks, stored?: StoredSession) {
    const { persistence, folds = new Folds() } = stored ?? {};
    this.settings = settings;
    this.name = settings.session;
    this.clock = settings.clock;
    this.ids = settings.ids;
    this.limits = settings.limits;
    this.report = reporter(settings.onError);
    this.persistence = persistence;
    this.scopeAccount = stored?.scopeAccount;
    this.folds = folds;
    const { record } = settings;
    this.recorder = record ? new Recorder(record === true ? {} : record, this.report) : undefined;
    this.registry = new Registry(settings.agents);
    this.hooks = hooks;
    this.#attended = settings.attended;
    this.log = new Log({
      capacity: settings.capacity,
      clock: this.clock,
      report: this.report,
      history: persistence?.log,
      seq: folds.seq,
    });
    this.kept = folds.requests.kept = new Kept(settings.keptBytes ?? defaultKeptBytes);
    folds.requests.clock = this.clock;
    const envelopes = new KeptEnvelopes(this.log.ring, this.kept);
    this.log.sinks = persistence ? [folds, persistence.log, envelopes] : [folds, envelopes];
    persistence?.onCommit(() => this.log.progress.wake());
    folds.onDrop = this.#dropAgent.bind(this);
    if (persistence) folds.requests.onExecution = persistence.saveRequest.bind(persistence);
    this.mailbox = new LogMailbox(this.log, this.ids);
    this.requestManager = new RequestManager(this);
    this.slots = new Slots(settings.concurrency, settings.maxAgents);
    const options = { budget: settings.budget, inbox: settings.inbox, approver: true };
    const setup = { account: stored?.rootAccount };
    this.host = new Agent(this, ROOT, undefined, new PolicyLayer(settings.policy), options, setup);
    startRoot(this.host);
  }

  /** Every agent whose card is in memory. The root has no card. */
  get agents(): ReadonlyMap<string, Agent> {
    return this.#agents;
  }

  get attachments(): Attachments {
    this.#attachments ??= this.persistence?.attachments ?? memoryAttachments(this.name);
    return this.#attachments;
  }

  get events(): EventQueue {
    this.#events ??= new EventQueue();
    return this.#events;
  }

  get phase(): Phase {
    return this.#phase;
  }

  get attended(): boolean {
    return this.#attended;
  }

  get requests(): RequestsFold {
    return this.folds.requests;
  }

  get seq(): number {
    return this.log.seq;
  }

  addAgent(agent: Agent): void {
    this.#agents.set(agent.id, agent);
  }

  principal(id: string): Agent | undefined {
    return id === ROOT ? this.host : this.#agents.get(id);
  }

  enterPhase(phase: Exclude<Phase, "open">): void {
    this.#phase = phase;
  }

  setAttended(attended: boolean): void {
    this.#attended = attended;
  }

  createContext(agent: Agent): unknown {
    return this.hooks.createContext(agent);
  }

  requestChanged(request: InboxRequest): void {
    this.hooks.requestChanged(this, request);
  }

  /** The request from memory, or else from the store, which knows those that were settled long ago. */
  async findRequest(id: string): Promise<InboxRequest | undefined> {
    return this.requests.view.get(id) ?? this.persistence?.loadRequest(id);
  }

  send(agentId: string, message: Message): void {
    this.emit(this.principal(agentId), message);
  }

  /**
   * Appends a message to the log, behind the text that the agent has streamed, and within its turn while that is open.
   * Outside `atomically` it is a change of its own.
   */
  emit(agent: Agent | undefined, message: Message): void {
    this.#beginChange();
    try {
      agent?.flushText();
      const shown = maskMessage(message);
      if (agent?.turn?.log.send(shown) === undefined) this.log.append(shown);
    } finally {
      this.#endChange();
    }
  }

  atomically<T>(change: () => T): T {
    this.#beginChange();
    try {
      return change();
    } finally {
      this.#endChange();
    }
  }

  /** Aborts a signal once the current change is complete, since its listeners are the host's code. */
  abortAfterwards(abort: () => void): void {
    this.#toAbort.push(abort);
  }

  requireOpen(): void {
    if (this.#phase === "closing" || this.#phase === "closed") {
      throw new SealboxError("closed", "The runtime is closed. Create or open another.");
    }
  }

  /** The tree has dropped an ended agent's card to bound memory, and the agent goes with it. */
  #dropAgent(id: string): void {
    const agent = this.#agents.get(id);
    this.#agents.delete(id);
    agent?.forget();
    if (agent?.parent?.parent && !agent.parent.ended) agent.parent.outcomes.drop(agent);
  }

  #beginChange(): void {
    if (this.#depth++ === 0) this.log.hold();
  }

  #endChange(): void {
    if (--this.#depth > 0) return;
    if (this.#toAbort.length > 0) {
      const due = this.#toAbort;
      this.#toAbort = [];
      for (const abort of due) abort();
    }
    this.folds.notify(this.report);
    this.log.release();
  }
}
