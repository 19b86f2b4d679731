import { isDeepStrictEqual } from "node:util";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { Due } from "../../store/store.ts";
import { endOf } from "../../util/countdown.ts";
import { noop } from "../../util/errors.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";
import { awaitsRestart, isKnownOnlyToParent } from "../verbs/resume.ts";
import type { WorkerState } from "./agent-record.ts";
import { Deaths } from "./deaths.ts";
import { RunVersions } from "./run-versions.ts";

/** Whether the agent has no body in this process, and gets one again without anyone asking for it. */
export function isDormant(agent: Agent): boolean {
  const { restart, session, status } = agent;
  const overdue = !status.atWork && !status.inBody && (restart?.dueAt ?? Infinity) <= session.clock.now();
  return awaitsRestart(agent) || restart?.queuedResume !== undefined || (overdue && !agent.ended);
}

/** Whether only its parent has its code, and no replay of that parent would spawn it. */
export function cannotComeBack(agent: Agent): boolean {
  const { parent, session, name, body } = agent;
  if (!isKnownOnlyToParent(agent) || ((parent as Agent).status.atWork && body.respawned)) return false;
  return name === undefined || session.registry.get(name).inline === true;
}

/**
 * When an agent that has its body next has something to do, or `Infinity` if that is up to someone else.
 * `undefined` if it needs this process until then, because running its body again would not bring it back here.
 */
function dueAtOf(agent: Agent): number | undefined {
  const { state } = agent.status;
  // Its work keeps the agent that runs it busy, and that one brings it back.
  if (agent.nested) return agent.waits.open.size === 0 ? Infinity : agent.waits.dueAt;
  if (!agent.resumable || !agent.active || agent.journal?.needsProcess || cannotComeBack(agent))
    return undefined;
  if (state.tag === "joining" && agent.waits.open.size === 0) return Infinity;
  return state.tag === "queued" || state.tag === "waking" ? undefined : agent.waits.dueAt;
}

/**
 * Works out when a stored session next needs a process. It looks only at the agents that changed since it was
 * last asked, so its cost does not grow with those that wait.
 */
export class NextDue {
  /** Called whenever an agent changes, possibly in the middle of a change of the session. */
  onChange: () => void = noop;
  readonly deaths: Deaths;
  #workers: WorkerState | undefined;
  #stored: Due;
  #priority: number | undefined;
  #wasIdle = false;
  /** When the dormant agents are due, which is only known for all of them together. */
  #dormantAt: number;
  readonly #partial: boolean;
  readonly #changed = new Set<Agent>();
  readonly #busy = new Set<Agent>();
  readonly #dormant = new Set<Agent>();
  /** The agents that were parked or had ended when they were last classified. */
  readonly #stopped = new WeakSet<Agent>();
  #leftToParent: WeakSet<Agent> | undefined;
  /** The dormant agents whose code this worker lacks. */
  readonly #leftToOthers = new Set<Agent>();
  #othersAt = Infinity;
  /** The due times of agents, and the expiries of requests by their ids. */
  readonly #timers = new Map<Agent | string, number>();
  #firstTimer: number | undefined = Infinity;
  readonly #byName = new Map<string, Set<Agent>>();
  readonly #versions = new RunVersions();

  /** With `partial`, most of the session's agents are not in memory, so what the store says of them stands. */
  constructor(stored: Due, workers: WorkerState | undefined, partial: boolean, survivals?: number) {
    this.#stored = stored;
    this.#workers = workers;
    this.deaths = new Deaths(stored.deaths, survivals);
    this.#priority = stored.priority;
    this.#dormantAt = stored.at ?? Infinity;
    this.#partial = partial;
  }

  /** Set if the session is left to workers, as opposed to a host that opens it by name. */
  get workers(): WorkerState | undefined {
    return this.#workers;
  }

  /** As of the last `isIdle`, the agents that work, or wait in a way that needs this process. */
  get busy(): ReadonlySet<Agent> {
    return this.#busy;
  }

  /** As of the last `isIdle`, the agents that the next worker would resume. */
  get dormant(): ReadonlySet<Agent> {
    return this.#dormant;
  }

  /** Whether, as of the last `change`, the death of this process would leave the session as letting go of it does. */
  get needsNoOwner(): boolean {
    return this.#workers === "active" && this.#wasIdle;
  }

  setWorkers({ persistence, host }: Session, state: WorkerState): void {
    if (state === this.#workers) return;
    this.#workers = state;
    persistence?.saveAgent(host);
  }

  setPriority(priority: number): void {
    this.#priority = priority || undefined;
  }

  agentChanged(agent: Agent): void {
    if (agent.parent) this.#changed.add(agent);
    this.onChange();
  }

  requestChanged({ id, status, expires_at }: InboxRequest): void {
    if (expires_at !== undefined) this.#setTimer(id, status === "pending" ? expires_at : Infinity);
  }

  /** Something happened that a dormant agent may be waiting for. */
  wakeDormant(now: number): void {
    this.#dormantAt = Math.min(this.#dormantAt, now);
  }

  /** For a dormant agent that no worker can resume, because only its parent has its code. It makes nothing due. */
  leaveToParent(agent: Agent): void {
    this.#leftToParent ??= new WeakSet();
    this.#leftToParent.add(agent);
    this.#changed.add(agent);
  }

  /**
   * For a dormant agent whose code this worker lacks. While the session has agents that it does know, it would take the
   * session again at once, so the agent is due only `at` this time, for a worker that knows it.
   */
  leaveToOthers(agent: Agent, at: number): void {
    this.#leftToOthers.add(agent);
    this.#othersAt = at;
    this.#changed.add(agent);
  }

  forgetDeaths({ persistence, host }: Session): void {
    const { suspect, survivals } = this.deaths;
    this.deaths.forget();
    if (survivals > 0) persistence?.saveAgent(host);
    if (suspect) this.onChange();
  }

  /** Whether every body in this process only waits, and can be dropped and run again later. */
  isIdle({ activity, overdue }: Session): boolean {
    for (const agent of this.#changed) {
      this.#classify(agent);
      const stopped = !agent.status.atWork;
      if (stopped === this.#stopped.has(agent)) continue;
      this.#stopped[stopped ? "add" : "delete"](agent);
      for (const child of agent.children) this.#classify(child);
    }
    this.#changed.clear();
    return this.#busy.size === 0 && activity.idle && !overdue.busy;
  }

  /** Call it just before the bodies are dropped, while their waits still tell when they are due. */
  keepDueTime(session: Session): void {
    this.#dormantAt = this.#dueAt(session);
  }

  /** What the next commit must write, if that differs from what the store has. */
  change(session: Session): Due | undefined {
    if (this.deaths.isCleared()) this.forgetDeaths(session);
    const dueAt = this.#dueAt(session);
    const at = dueAt === Infinity ? null : dueAt;
    const { needs } = this.#stored;
    const sameNeeds =
      this.#partial || (needs.length === this.#byName.size && needs.every((name) => this.#byName.has(name)));
    const versions = this.#partial ? this.#stored.versions : this.#versions.highest;
    const sameRuns = sameNeeds && isDeepStrictEqual(versions, this.#stored.versions);
    const [deaths, priority] = [this.deaths.count, this.#priority];
    if (
      sameRuns &&
      at === this.#stored.at &&
      deaths === this.#stored.deaths &&
      priority === this.#stored.priority
    )
      return undefined;
    return { at, needs: sameNeeds ? needs : [...this.#byName.keys()], versions, deaths, priority };
  }

  markStored(due: Due): void {
    this.#stored = due;
  }

  #dueAt(session: Session): number {
    // If this process died now, a card would not say what its agent waits for until the next had run it.
    const idle = this.isIdle(session) && !session.waitingFor.holdsBack;
    this.#wasIdle = idle;
    if (this.#workers === "parked") return Infinity;
    // A time that has passed is kept, so that the column and its index are left alone while the session works.
    if (!idle && this.#byName.size > 0) return Math.min(this.#stored.at ?? Infinity, session.clock.now());
    if (this.#firstTimer === undefined) {
      this.#firstTimer = Infinity;
      for (const at of this.#timers.values()) this.#firstTimer = Math.min(this.#firstTimer, at);
    }
    const dormantAt = this.#partial || this.#dormant.size > 0 ? this.#dormantAt : Infinity;
    return Math.min(this.#firstTimer, dormantAt, this.#dueForOthers(session));
  }

  #dueForOthers({ registry, clock }: Session): number {
    if (this.#leftToOthers.size === 0) return Infinity;
    for (const name of this.#byName.keys()) if (registry.has(name)) return this.#othersAt;
    return Math.min(this.#stored.at ?? Infinity, clock.now());
  }

  #classify(agent: Agent): void {
    const { name, ended, status, body } = agent;
    const bodiless = ended || body.held || (status.state.tag === "parked" && !status.inBody);
    const dueAt = bodiless ? Infinity : dueAtOf(agent);
    this.#busy[dueAt === undefined ? "add" : "delete"](agent);
    const dormant = !ended && bodiless && isDormant(agent) && !this.#leftToParent?.has(agent);
    if (!dormant) this.#leftToOthers.delete(agent);
    this.#dormant[dormant && !this.#leftToOthers.has(agent) ? "add" : "delete"](agent);
    const deadline = !ended && agent.timers?.deadline ? endOf(agent.timers.deadline) : Infinity;
    const parkedUntil = bodiless && !ended && !dormant ? agent.restart?.dueAt : undefined;
    this.#setTimer(agent, Math.min(parkedUntil ?? dueAt ?? Infinity, deadline));
    this.#versions.update(agent);
    if (name === undefined || isKnownOnlyToParent(agent)) return;
    const named = this.#byName.get(name) ?? new Set();
    named[ended ? "delete" : "add"](agent);
    if (named.size > 0) this.#byName.set(name, named);
    else this.#byName.delete(name);
  }

  #setTimer(key: Agent | string, at: number): void {
    if (this.#timers.get(key) === this.#firstTimer) this.#firstTimer = undefined;
    if (at === Infinity) this.#timers.delete(key);
    else this.#timers.set(key, at);
    if (at < (this.#firstTimer ?? -Infinity)) this.#firstTimer = at;
  }
}
