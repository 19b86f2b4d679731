import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { eventsContaining } from "../../store/events-containing.ts";
import { moveIn } from "../../store/large-values.ts";
import type { RowKind } from "../../store/rows.ts";
import type { Row, Store } from "../../store/store.ts";
import { noop } from "../../util/errors.ts";
import { isRecord, withDefined } from "../../util/json.ts";
import { weigh } from "../../util/weigh.ts";
import { blocks } from "../../views/requests.ts";
import type { Agent } from "../kernel/agent.ts";
import { type Attachments, storedAttachments } from "../kernel/parts/attachments.ts";
import type { EventEntry } from "../kernel/parts/event-queue.ts";
import { type MailEntry, RECENT_MAILS } from "../kernel/parts/mail-queue.ts";
import type { MailRecord, Outcome } from "../kernel/parts/types.ts";
import type { Persistence, ScratchKind, ScratchOptions } from "../kernel/persistence.ts";
import { didNotComplete, latestTry } from "../verbs/children.ts";
import { type AgentRecord, recordOf, rowStateOf } from "./agent-record.ts";
import { Aliases } from "./aliases.ts";
import type { Committer } from "./committer.ts";
import { inputHashes } from "./enqueued-inputs.ts";
import { type ExactOutcome, outcomeRows, restoreOutcome } from "./exact-outcome.ts";
import type { NextDue } from "./next-due.ts";
import type { SessionLimits } from "./session-limits.ts";

/** The time and `seq` of an agent's spawn, by which its row is listed. */
interface SpawnPosition {
  readonly at: number;
  readonly seq: number;
}

const ROOT_POSITION: SpawnPosition = { at: 0, seq: 0 };

/** Whether a resume would get further for it: a call has its result, or there is a new checkpoint. */
function isProgress(kind: ScratchKind, data: unknown): boolean {
  return kind === "checkpoint" || (isRecord(data) && data.result !== undefined);
}

/** Turns a session's agents, outcomes, mail and requests into rows of its commits, and reads them back. */
export class Records implements Persistence {
  readonly log: Committer;
  readonly nextDue: NextDue;
  readonly aliases = new Aliases();
  readonly #limits: SessionLimits;
  readonly #positions = new WeakMap<Agent, SpawnPosition>();
  /** The agents whose rows lack some of their subtree's tool calls. */
  readonly #outdated = new Set<Agent>();
  /** The ids of the agents that hold a conversation, whose snapshot must not grow with their turns. */
  readonly #conversations = new Set<string>();
  #openedSeq: number | undefined;

  constructor(committer: Committer, nextDue: NextDue, limits: SessionLimits) {
    this.#limits = limits;
    this.nextDue = nextDue;
    this.log = committer;
    committer.onSnapshot = this.#beforeSnapshot.bind(this);
  }

  get store(): Store {
    return this.log.store;
  }

  get scope(): string {
    return this.log.ref.scope;
  }

  get attachments(): Attachments {
    return storedAttachments(this.log.store, this.log.ref);
  }

  get failure(): Error | undefined {
    return this.log.failure;
  }

  get leftToWorkers(): boolean {
    return this.nextDue.workers !== undefined;
  }

  committed(): Promise<void> {
    return this.log.committed();
  }

  get backlog(): Promise<void> | undefined {
    return this.log.behind ? this.log.committed().catch(noop) : undefined;
  }

  onCommit(listener: () => void): void {
    this.log.onCommit = listener;
  }

  close(): void {
    this.log.close();
  }

  /** For an agent that is read back, whose row keeps its place. */
  restorePosition(agent: Agent, { at, seq }: SpawnPosition): void {
    this.#positions.set(agent, { at, seq });
  }

  saveSpawn(agent: Agent): void {
    const { session } = agent;
    this.#positions.set(agent, { at: session.clock.now(), seq: session.seq });
    this.nextDue.wakeDormant(session.clock.now());
  }

  /** The rows above it get their counts too, so all are up to date once no agent is at work. */
  saveAgent(agent: Agent): void {
    this.#putAgent(agent);
    for (let above = agent.parent; above && this.#outdated.size > 0; above = above.parent)
      if (this.#outdated.has(above)) this.#putAgent(above);
    this.nextDue.agentChanged(agent);
  }

  /** For a session that has just been opened. A run's first worker mostly finds the row as it would write it. */
  saveHostIfChanged(host: Agent, stored: AgentRecord | undefined): void {
    this.#openedSeq ??= host.session.seq;
    if (!stored || JSON.stringify(stored) !== JSON.stringify(this.#recordOf(host))) this.saveAgent(host);
  }

  saveToolCall(agent: Agent): void {
    for (let each: Agent | undefined = agent; each; each = each.parent) this.markOutdated(each);
    if (agent.status.atWork) this.nextDue.agentChanged(agent);
    else this.saveAgent(agent);
  }

  markOutdated(agent: Agent): void {
    this.#outdated.add(agent);
  }

  waitsChanged(agent: Agent): void {
    this.nextDue.agentChanged(agent);
  }

  saveOutcome(agent: Agent, outcome: Outcome): void {
    const [data, exact] = outcomeRows(agent, outcome, (file) => this.log.attach(file));
    this.log.put("outcome", agent.id, () => ({ agent: agent.id, data }), weigh([data, exact]));
    if (exact) this.log.put("value", agent.id, () => exact);
    if (exact?.data.unavailable) agent.body.markUnkept();
    if (!agent.retryable) this.#purge(agent);
    this.nextDue.wakeDormant(agent.session.clock.now());
    // An agent that was spawned anew in this process may be spawned anew in the next.
    if (agent.restart) this.nextDue.deaths.noteProgress(agent);
  }

  async loadOutcome(agent: Agent): Promise<Outcome | undefined> {
    const { store, ref } = this.log;
    const [outcome, exact] = await this.log.mustRead(() =>
      Promise.all([
        this.log.get<Outcome>("outcome", agent.id).then((data) => moveIn(store, ref, data)),
        this.log.get<ExactOutcome>("value", agent.id).then((data) => moveIn(store, ref, data)),
      ]),
    );
    return outcome && exact ? restoreOutcome(agent, outcome, exact) : outcome;
  }

  saveScratch(agent: Agent, kind: ScratchKind, key: string, data: unknown, how?: ScratchOptions): void {
    const { at = 0, seq = agent.session.seq, lazily } = how ?? {};
    const kept = (): unknown => (!agent.ended || agent.retryable ? data : undefined);
    this.log.put(
      kind,
      key,
      () => ({ state: "scratch", agent: agent.origin, at, seq, data: kept() }),
      weigh(data),
      lazily,
    );
    if (isProgress(kind, data)) this.nextDue.deaths.noteProgress(agent);
    this.nextDue.agentChanged(agent);
  }

  lacks(kind: ScratchKind): boolean {
    return this.log.lacks(kind);
  }

  loadScratch<T>(kind: ScratchKind, key: string): Promise<T | undefined> {
    return this.#load(kind, key);
  }

  async restorePrompts(agent: Agent): Promise<void> {
    const { store, ref } = this.log;
    const start = JSON.stringify({ kind: "model_call_started", agent_id: agent.id }).slice(0, -1);
    await this.log.mustRead(async () => {
      for await (const page of eventsContaining(store, ref, start, this.#positions.get(agent)?.seq ?? 0)) {
        for (const { message } of page)
          if (message.kind === "model_call_started" && message.agent_id === agent.id)
            agent.prompts.restore(message.prompt);
      }
    });
  }

  loadPage(
    { origin: agent }: Agent,
    kind: ScratchKind,
    after: Pick<Row, "at" | "seq" | "key">,
    limit: number,
  ): Promise<Row[]> {
    const { reader, ref } = this.log;
    const { session } = ref;
    const query = {
      session,
      kind,
      state: "scratch",
      agent,
      after: { at: after.at, seq: after.seq, session, key: after.key },
      limit,
    };
    return this.log.mustRead(() => reader.find(ref.scope, query));
  }

  saveMail(agent: Agent, entry: MailEntry): void {
    // Its text may go from memory before the commit.
    const { text } = entry.record;
    this.log.put("mail", entry.record.id, () => {
      const { seq } = entry;
      const record = { ...entry.record, text };
      return { state: record.state, agent: agent.id, at: record.at, seq, data: record };
    });
    this.nextDue.wakeDormant(agent.session.clock.now());
  }

  loadMail(id: string): Promise<MailRecord | undefined> {
    return this.#load("mail", id);
  }

  /** Of an event that was taken, only the key has to be remembered. */
  saveEvent({ event, seq }: EventEntry): void {
    const { id, state, key, at } = event;
    const data = state === "taken" && key === undefined ? undefined : event;
    this.log.put("event", id, () => ({ state, seq, data }), weigh(data));
    if (state === "kept") this.nextDue.wakeDormant(at);
  }

  async hasEvent(id: string): Promise<boolean> {
    return (await this.#load("event", id)) !== undefined;
  }

  saveRequest(request: InboxRequest): void {
    const { id, status: state, agent_id: agent, created_at: at, seq } = request;
    this.log.put("request", id, () => ({ state, agent, at, seq, data: request }));
    this.nextDue.requestChanged(request);
    if (request.settled_at !== undefined && blocks(request)) this.nextDue.wakeDormant(request.settled_at);
  }

  loadRequest(id: string): Promise<InboxRequest | undefined> {
    return this.#load("request", id);
  }

  /** Deletes the agent's journal, and those below it that were kept for a retry of it. */
  #purge(top: Agent): void {
    const { agents, folds } = top.session;
    const unwanted = [top];
    for (const agent of unwanted) {
      this.log.purge(agent.origin);
      for (const id of folds.tree.view.children(agent.id)) {
        const child = agents.get(id);
        // A retry that outlives its parent goes on with the journal of the child that failed.
        if (child?.ended && (child.retryable || didNotComplete(child)) && latestTry(child).ended)
          unwanted.push(child);
      }
    }
  }

  #beforeSnapshot(): void {
    for (const id of this.#conversations) this.log.folds.meter.forgetMail(id, RECENT_MAILS);
    for (const agent of this.#outdated) this.#putAgent(agent);
  }

  #putAgent(agent: Agent): void {
    this.#outdated.delete(agent);
    if (agent.account.marks.converses) {
      this.#conversations.add(agent.id);
      this.log.isReadOften = true;
    }
    this.#openedSeq ??= agent.session.seq;
    this.log.put("agent", agent.id, () => {
      const { at, seq } = this.#positions.get(agent) ?? ROOT_POSITION;
      return { state: rowStateOf(agent), agent: agent.id, at, seq, data: this.#recordOf(agent) };
    });
  }

  #recordOf(agent: Agent): AgentRecord {
    const own = agent.parent
      ? { input_hash: inputHashes.get(agent), aliases: this.aliases.of(agent) }
      : {
          workers: this.nextDue.workers,
          session_limits: this.#limits.toStored(agent),
          survivals: this.nextDue.deaths.survivals || undefined,
          opened_seq: this.#openedSeq,
        };
    return withDefined(recordOf(agent), own);
  }

  #load<T>(kind: RowKind, key: string): Promise<T | undefined> {
    return this.log.mustRead(() => this.log.get<T>(kind, key));
  }
}
