import type { Principal } from "../../inbox/request-manager.ts";
import type { Tags } from "../../mailbox/schema.ts";
import type { LogTurn } from "../../mailbox/turn.ts";
import type { PolicyLayer } from "../../policy/layer.ts";
import { PromptHistory } from "../../record/prompt-history.ts";
import { SealboxError } from "../../util/errors.ts";
import { joinNames } from "../../util/names.ts";
import { weigh } from "../../util/weigh.ts";
import type { Edge } from "./deadlock.ts";
import type { Attempts } from "./parts/attempts.ts";
import { Body } from "./parts/body.ts";
import { BudgetAccount } from "./parts/budget-account.ts";
import { Group } from "./parts/group.ts";
import { type MailEntry, MailQueue } from "./parts/mail-queue.ts";
import { Observers } from "./parts/observers.ts";
import { OutcomeQueue } from "./parts/outcome-queue.ts";
import type { Restart } from "./parts/restart.ts";
import { Status } from "./parts/status.ts";
import { TextBuffer } from "./parts/text-buffer.ts";
import type { Timers } from "./parts/timers.ts";
import type { Budget } from "./parts/types.ts";
import { WaitState } from "./parts/wait-state.ts";
import type { Session } from "./session.ts";
import type { SpawnOptions } from "./types.ts";

/** A turn, as its agents see it. */
export interface TurnScope {
  readonly log: LogTurn;
  /** The attached agents that the turn itself spawned, until they end. */
  readonly agents: Group<Agent>;
  /** Called when none of them is at work any more. */
  onIdle(): void;
}

/** An agent's journal, as far as the kernel knows it. */
export interface AgentJournal {
  /** Why a replay would not bring the agent back to where it is, if it would not. */
  readonly needsProcess: string | undefined;
  /** The body has returned or thrown, so no further call is waited for. */
  bodyLeft(): void;
  /** Frees what it holds in memory. */
  release(): void;
}

/** What an agent starts with, beside its spawn options. */
export interface AgentSetup {
  /** The name that its body is registered under. */
  readonly name?: string | undefined;
  /** Its definition or function was given to `spawn` and is not in `agents`, so it is resumed by being spawned again. */
  readonly inline?: boolean | undefined;
  /** A framework runs it inside the body of an agent above it, whose journal has its calls. */
  readonly nested?: boolean | undefined;
  /** Its name in its parent's team. */
  readonly member?: string | undefined;
  /** For the retry of another agent: the `origin` of that one. */
  readonly origin?: string | undefined;
  readonly attempts?: Attempts | undefined;
  /** Another program runs it, so it has no body and takes no slot. */
  readonly external?: boolean | undefined;
  readonly turn?: TurnScope | undefined;
  readonly timers?: Timers | undefined;
  /** The rest is for an agent that is read back from a store. */
  readonly account?: BudgetAccount | undefined;
  readonly spawnedFor?: string | undefined;
  readonly startedBy?: readonly string[] | undefined;
  readonly step?: number | undefined;
  readonly restart?: Restart | undefined;
}

const NO_AGENTS: readonly Agent[] = [];
const NO_EDGES: ReadonlySet<Edge> = new Set();

/**
 * One agent: who it is, where it is in the tree, and the parts that each keep one side of its state.
 * Most parts are made on first use, which keeps a short agent cheap.
 */
export class Agent implements Principal {
  readonly session: Session;
  readonly id: string;
  /** Only the root, which stands for the host, has none. */
  readonly parent: Agent | undefined;
  readonly depth: number;
  readonly layer: PolicyLayer;
  readonly approver: boolean;
  readonly inboxName: string;
  readonly type: string;
  /** Its own and those that it inherits. */
  readonly tags: Tags | undefined;
  /** The id of the mail that its parent was handling when it was spawned. Its model calls are charged to that. */
  readonly spawnedFor: string | undefined;
  readonly name: string | undefined;
  readonly inline: boolean;
  /** The id that its journal is kept under: its own, or that of the first agent which it is a retry of. */
  readonly origin: string;
  readonly attempts: Attempts | undefined;
  readonly external: boolean;
  readonly nested: boolean;
  readonly member: string | undefined;
  /** Whether its body may run again, so that it needs a journal. Without a store, only an agent with `retry` or a runtime with `record` has one. */
  readonly replayable: boolean;
  readonly status = new Status();
  readonly waits = new WaitState();
  readonly body: Body;
  readonly timers: Timers | undefined;
  /** The call in which it is awaited together with other agents. */
  awaitedIn: "map" | "race" | undefined;
  #startedBy: readonly string[] | undefined;
  #leads = false;
  #detached: boolean;
  #turn: TurnScope | undefined;
  #step: number;
  #restart: Restart | undefined;
  #account: BudgetAccount | undefined;
  #children: Group<Agent> | undefined;
  #outcomes: OutcomeQueue<Agent> | undefined;
  #observers: Observers<Edge> | undefined;
  #journal: AgentJournal | undefined;
  #mail: MailQueue | undefined;
  #text: TextBuffer | undefined;
  #prompts: PromptHistory | undefined;

  constructor(
    session: Session,
    id: string,
    parent: Agent | undefined,
    layer: PolicyLayer,
    options: SpawnOptions,
    setup: AgentSetup,
  ) {
    this.session = session;
    this.id = id;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.layer = layer;
    this.approver = options.approver === true;
    this.inboxName = options.inbox ?? parent?.inboxName ?? "default";
    this.type = options.type ?? "agent";
    this.tags = options.tags ? Object.freeze({ ...parent?.tags, ...options.tags }) : parent?.tags;
    this.spawnedFor = setup.spawnedFor ?? parent?.workingFor;
    this.#startedBy = setup.startedBy ?? joinNames(parent?.requesters, options.by);
    this.name = setup.name;
    this.inline = setup.inline === true;
    this.origin = setup.origin ?? id;
    this.attempts = setup.attempts;
    this.nested = setup.nested === true;
    this.member = setup.member;
    if (parent && this.member !== undefined) parent.#leads = session.hasTeams = true;
    this.external = setup.external === true || this.nested;
    const mayRunAgain = this.resumable || this.attempts !== undefined || session.recorder !== undefined;
    this.replayable = !this.external && parent !== undefined && (mayRunAgain || parent.replayable);
    this.body = new Body(options.input);
    this.timers = setup.timers;
    this.#detached = options.detached === true;
    this.#turn = this.#detached ? undefined : (setup.turn ?? parent?.turn);
    this.#step = setup.step ?? 0;
    this.#restart = setup.restart;
    this.#account = setup.account ?? (options.budget && new BudgetAccount(options.budget));
  }

  get ended(): boolean {
    return this.status.state.tag === "ended";
  }

  /** Whether it can still begin something: it has neither been stopped nor ended. */
  get active(): boolean {
    return !this.status.stopReason && !this.ended;
  }

  /** Why it is not `active`. */
  get inactiveError(): Error {
    return (
      this.status.stopReason?.error ??
      new SealboxError("agent_ended", `Agent "${this.id}" has ended. Await its work before its body returns.`)
    );
  }

  /** Whether it has started a member. */
  get leads(): boolean {
    return this.#leads;
  }

  /** The agent whose body runs its code: itself, unless it is `nested`. */
  get runner(): Agent {
    return this.nested ? (this.parent as Agent).runner : this;
  }

  get detached(): boolean {
    return this.#detached;
  }

  get turn(): TurnScope | undefined {
    return this.#turn;
  }

  /** The number of its last tool call. */
  get step(): number {
    return this.#step;
  }

  /** Set once it has lost its body to a restart or a `suspend`. */
  get restart(): Restart | undefined {
    return this.#restart;
  }

  /** Whether a later process can run its body again: it has a store, and a name or a parent that spawns it again. */
  get resumable(): boolean {
    return (this.name !== undefined || this.inline) && this.session.persistence !== undefined;
  }

  /** Whether it has ended in such a way that its journal is kept, for a retry of itself or of an agent above it. */
  get retryable(): boolean {
    const { state, stopReason } = this.status;
    if (state.tag !== "ended" || !this.replayable) return false;
    return (
      state.outcome.status === "failed" || (this.depth > 1 && (stopReason !== undefined || this.body.unkept))
    );
  }

  get journal(): AgentJournal | undefined {
    return this.#journal;
  }

  /** The highest `seq` such that `ctx.outcomes()` has given every child that had ended by then. */
  get outcomesReadThrough(): number {
    return Math.min((this.#outcomes?.firstEnd(({ endSeq }) => endSeq) ?? Infinity) - 1, this.session.seq);
  }

  /** The `seq` at which its current try began, or 0 in the first. */
  get tryBeganSeq(): number {
    return this.attempts?.state.began_seq ?? 0;
  }

  /** The `seq` of its end: `Infinity` while it is live, and 0 if that is not known any more. */
  get endSeq(): number {
    return this.ended ? (this.session.folds.tree.node(this.id)?.endedSeq ?? 0) : Infinity;
  }

  /** The highest `seq` of the mail that it had read at its last checkpoint. `undefined` if it never had mail. */
  get checkpointedMailSeq(): number | undefined {
    return this.#mail?.checkpointedSeq;
  }

  /** The id of the mail that its model calls are charged to. */
  get workingFor(): string | undefined {
    return this.#mail?.beingHandled ?? this.spawnedFor;
  }

  /** The mail that it has taken last, until that has a reply or the agent waits for the next. */
  get handledMail(): MailEntry | undefined {
    const id = this.#mail?.beingHandled;
    return id === undefined ? undefined : this.#mail?.get(id);
  }

  /** The people who started it, or whom its parent worked for when it was spawned. */
  get startedBy(): readonly string[] | undefined {
    return this.#startedBy;
  }

  /** Those people, and the ones whose mail it is acting on. */
  get requesters(): readonly string[] | undefined {
    return joinNames(this.#startedBy, this.#mail?.senders.names);
  }

  get budget(): Budget | undefined {
    return this.#account?.budget;
  }

  get account(): BudgetAccount {
    this.#account ??= new BudgetAccount(undefined);
    return this.#account;
  }

  /** Its children that are live or have a live descendant. */
  get children(): Iterable<Agent> {
    return this.#children ?? NO_AGENTS;
  }

  /** Whether it has had any child, live or not, that this process knows of. */
  get hasSpawned(): boolean {
    return this.#children !== undefined;
  }

  get hasChildren(): boolean {
    return this.#children !== undefined && this.#children.size > 0;
  }

  /** How many children are at work, which is live and not parked. */
  get activeChildren(): number {
    return this.#children?.active ?? 0;
  }

  /** How many of those are attached. It cannot end before this is 0. */
  get activeAttachedChildren(): number {
    return this.#children?.activeAttached ?? 0;
  }

  get outcomes(): OutcomeQueue<Agent> {
    this.#outcomes ??= new OutcomeQueue();
    return this.#outcomes;
  }

  get observers(): Observers<Edge> {
    this.#observers ??= new Observers();
    return this.#observers;
  }

  /** The open waits of other agents for this one. */
  get waitedOnBy(): ReadonlySet<Edge> {
    return this.#observers?.edges ?? NO_EDGES;
  }

  get mail(): MailQueue {
    this.#mail ??= new MailQueue(this.session.kept);
    return this.#mail;
  }

  get text(): TextBuffer {
    this.#text ??= new TextBuffer(this.session.clock, this.id, (message) => this.session.emit(this, message));
    return this.#text;
  }

  get prompts(): PromptHistory {
    this.#prompts ??= new PromptHistory();
    return this.#prompts;
  }

  flushText(): void {
    this.#text?.flush();
  }

  isBelow(other: Agent): boolean {
    let above = this.parent;
    while (above && above !== other) above = above.parent;
    return above === other;
  }

  addChild(child: Agent): void {
    this.#children ??= new Group();
    this.#children.add(child);
  }

  removeChild(child: Agent): void {
    this.#children?.delete(child);
  }

  countActiveChild(change: number, attached: boolean): void {
    this.#children?.countActive(change, attached);
  }

  /** For an agent that is not at work. Its attached descendants come along. */
  joinTurn(turn: TurnScope): void {
    turn.agents.add(this);
    this.#setTurn(turn);
  }

  /** For an agent that is not at work. It leaves its turn, with its attached descendants. */
  detach(): void {
    this.#turn?.agents.delete(this);
    this.#detached = true;
    this.#setTurn(undefined);
  }

  /** For a person who resumes it with an input. */
  addStarter(by: string): void {
    this.#startedBy = joinNames(this.#startedBy, by);
  }

  nextStep(): number {
    return ++this.#step;
  }

  prepareRestart(restart: Restart): void {
    this.#restart = restart;
  }

  setJournal(journal: AgentJournal | undefined): void {
    this.#journal = journal;
  }

  notifyObservers(): void {
    this.#observers?.notify();
  }

  /** Frees what an ended agent no longer needs. */
  release(): void {
    if (this.resumable || !this.retryable) this.#releaseJournal();
    const { state } = this.status;
    const { thrown, input } = this.body;
    const value = state.tag === "ended" ? state.outcome.value : undefined;
    if ((value ?? thrown ?? input) !== undefined)
      this.session.kept.add(
        this,
        weigh(value) + weigh(thrown?.error) + (input === value ? 0 : weigh(input)),
        () => this.#dropValues(),
      );
    this.#mail?.close();
    this.#outcomes = this.#observers = this.#prompts = undefined;
  }

  /** The tree has dropped its card to bound memory, so it no longer counts against `keptBytes`. */
  forget(): void {
    this.session.kept.remove(this);
    this.#releaseJournal();
    this.#mail?.forget();
  }

  #releaseJournal(): void {
    this.body.release();
    this.#journal?.release();
    this.#journal = undefined;
  }

  #dropValues(): void {
    this.status.dropValue();
    this.body.forgetThrown();
    this.#releaseJournal();
  }

  #setTurn(turn: TurnScope | undefined): void {
    const below: Agent[] = [this];
    for (const each of below) {
      each.#turn = turn;
      for (const child of each.children) if (!child.detached) below.push(child);
    }
  }
}
