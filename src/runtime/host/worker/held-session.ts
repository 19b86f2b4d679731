import type { Lease, Store } from "../../../store/store.ts";
import { LAST_TRY } from "../../../store/turns.ts";
import { setAlarm } from "../../../util/clock.ts";
import { noop } from "../../../util/errors.ts";
import { onAbort } from "../../../util/wait.ts";
import type { Agent } from "../../kernel/agent.ts";
import type { Settings } from "../../kernel/options.ts";
import type { Session } from "../../kernel/session.ts";
import { notify } from "../../verbs/requests.ts";
import { isKnownOnlyToParent, resume } from "../../verbs/resume.ts";
import { isDormant } from "../next-due.ts";
import { own } from "../own.ts";
import type { Ownership, OwnerTraits } from "../ownership.ts";
import { versionKeyOf } from "../run-versions.ts";
import { KeptWaits } from "./kept-waits.ts";

/** A session is parked after this many deaths in a row that count, as `Deaths` tells. */
const MAX_DEATHS = LAST_TRY + 1;
/** A session that cannot be opened or written is left alone for this long, so that it does not hold up the others. */
const RETRY_MS = 30_000;

/** What a held session needs from its worker. */
export interface Holder {
  readonly store: Store;
  readonly settings: Settings;
  /** How long a session must be idle before it is let go, as of now. */
  idleMs(): number;
  onOpen(ownership: Ownership): void;
  /** How long past `graceMs` a step or a tool that is at work may take when the session is given up. */
  readonly extraGraceMs?: number;
  /** Called when a session's `deaths` no longer count against it. */
  onCleared?(): void;
  /** Called when all agents of a session have ended, and only its last commit and its release are still to come. */
  onEnded?(held: HeldSession): void;
  /** Called when a session that cannot be let go has begun to only wait, and when it goes on. */
  onKept?(held: HeldSession, onlyWaits: boolean): void;
  /**
   * Called when a run turns out to be newer than the worker's definition, which is listed under `key` and has `version`.
   * The session is then passed on. Without it, the run stays interrupted.
   */
  onNewerRun?(key: string, version: number): void;
  /** Set if it was started for this session alone. The session is then not left to workers, and never let go or parked. */
  readonly sole?: Pick<OwnerTraits, "load"> & { onStart(): void };
}

function parkIfFatal({ session, nextDue }: Ownership): void {
  if (nextDue.deaths.count < MAX_DEATHS) return;
  nextDue.setWorkers(session, "parked");
  const first = [...session.agents.values()].find(isDormant)?.id;
  nextDue.forgetDeaths(session);
  notify(
    session.host,
    `Session "${session.name}" is parked`,
    `Its worker died ${MAX_DEATHS} times in a row soon after it went on, so no worker runs it. Fix the cause, and then resume ${first ? `agent "${first}"` : "one of its agents"}.`,
  );
}

/** For an agent that had parked itself with a time-out, or beside a timer. */
function resumeWhenDue(agent: Agent): void {
  const { session, restart } = agent;
  if (restart?.dueAt === undefined) return;
  const stop = setAlarm(
    session.clock,
    restart.dueAt,
    () => agent.restart === restart && isDormant(agent) && resume(agent),
  );
  onAbort(session.mailbox.signal, stop);
}

/** One session from a worker's claim to its release. */
export class HeldSession {
  /** Resolves once the session is released. It never rejects. */
  readonly done: Promise<void>;
  readonly #holder: Holder;
  readonly #keptWaits = new KeptWaits();
  /** The names that the claim knew of. An agent that is enqueued later stays due, for a worker that knows it. */
  readonly #needs: readonly string[];
  #kept = false;
  #ownership: Ownership | undefined;
  #deaths: number;
  #clearing = false;
  #stopping = false;
  #changedAt = 0;
  #stopTimer: (() => void) | undefined;
  #stopWatching: (() => void) | undefined;
  #checkAt = Infinity;

  constructor(holder: Holder, lease: Lease) {
    this.#holder = holder;
    this.#deaths = lease.due.deaths;
    this.#needs = lease.due.needs;
    this.done = this.#run(lease);
  }

  /** The deaths in a row that still count against it. */
  get deaths(): number {
    return this.#deaths;
  }

  /** Lets go of the session if it is idle, and otherwise suspends it. */
  stop(): Promise<void> {
    this.#stopping = true;
    this.#stopWatching?.();
    const ownership = this.#ownership;
    ownership?.leave(this.#holder.extraGraceMs ?? 0).catch(ownership.session.report);
    return this.done;
  }

  /** For when the worker's `idleMs` has become shorter. */
  checkSoon(): void {
    if (this.#ownership) this.#checkLater(this.#letGoAt(this.#ownership.session));
  }

  /**
   * Lets go of the session if it has been idle long enough, or sets the timer for when it will have. It runs in a
   * task of its own, so no body is between the end of a wait and its next call.
   */
  #checkIdle(): void {
    const ownership = this.#ownership;
    if (ownership?.session.phase !== "open") return;
    const { session, nextDue } = ownership;
    const at = this.#letGoAt(session);
    if (at > session.clock.now()) {
      this.#checkLater(at);
      return;
    }
    if (!ownership.isIdle()) {
      this.#setKept(this.#keptWaits.check(ownership));
      return;
    }
    this.#keptWaits.clear(ownership);
    // Due from now, so that a worker that knows it gets the session before this one takes it again.
    for (const agent of nextDue.dormant)
      if (!session.registry.has(agent.name as string)) nextDue.leaveToOthers(agent, session.clock.now());
    nextDue.forgetDeaths(session);
    if (session.activity.liveAgents === 0) this.#holder.onEnded?.(this);
    ownership.letGo().catch(session.report);
  }

  #setKept(kept: boolean): void {
    if (kept === this.#kept) return;
    this.#kept = kept;
    this.#holder.onKept?.(this, kept);
  }

  async #run(lease: Lease): Promise<void> {
    const { store, sole } = this.#holder;
    const settings = { ...this.#holder.settings, session: lease.ref.session };
    // With no names, it only has a request to expire, or format 1 wrote it. A temporary owner records either, and
    // keeps the settings of a session that may turn out to be another program's.
    const temporary = !sole && lease.due.needs.length === 0;
    const traits: OwnerTraits = {
      temporary,
      runsAll: true,
      workers: sole ? undefined : "active",
      load: sole?.load,
      retryAt: () => settings.clock.now() + RETRY_MS,
      prepare: (ownership) => temporary || this.#prepare(ownership),
    };
    try {
      const ownership = await own(settings, store, lease, traits);
      this.#ownership = ownership;
      // Nothing here can resume these, so they must not make the session due again at once.
      for (const agent of temporary ? ownership.session.agents.values() : [])
        if (isKnownOnlyToParent(agent)) ownership.nextDue.leaveToParent(agent);
      if (temporary || this.#stopping || ownership.nextDue.workers === "parked") void this.stop();
      else this.#start(ownership);
      await ownership.released;
      ownership.nextDue.onChange = noop;
    } catch (error) {
      settings.onError?.(error);
    } finally {
      this.#stopTimer?.();
      this.#stopWatching?.();
      // The worker's sets may hold on to this object for a while, which must not keep the whole session in memory.
      this.#ownership = this.#stopTimer = this.#stopWatching = undefined;
    }
  }

  /** A posted command may start an agent, so this comes first. If `onOpen` throws, perhaps before it set a policy, none runs. */
  #prepare(ownership: Ownership): void {
    if (!this.#holder.sole) parkIfFatal(ownership);
    if (this.#holder.onNewerRun) ownership.session.onNewerRun = this.#passOn.bind(this);
    this.#holder.onOpen(ownership);
  }

  #passOn(newer: Agent, version: number): void {
    const { activity, clock } = newer.session;
    this.#holder.onNewerRun?.(versionKeyOf(newer), version);
    // Not sooner, since a stop cuts off a tool that outlasts the grace.
    activity.until(() => activity.runningTools === 0, clock).then(() => this.stop(), noop);
  }

  #start(ownership: Ownership): void {
    const { session, nextDue } = ownership;
    session.atomically(() => {
      for (const agent of [...session.agents.values()]) {
        const known = session.registry.has(agent.name as string);
        if (known && isDormant(agent)) resume(agent);
        else if (known) resumeWhenDue(agent);
        if (!known && isKnownOnlyToParent(agent)) nextDue.leaveToParent(agent);
        else if (!known && this.#needs.includes(agent.name as string))
          nextDue.leaveToOthers(agent, session.clock.now() + RETRY_MS);
      }
    });
    if (this.#holder.sole) {
      this.#holder.sole.onStart();
      return;
    }
    nextDue.onChange = this.#changed.bind(this, ownership);
    // A session whose agents have all ended is let go with the commit that says so.
    ownership.beforeCommit(() => session.activity.liveAgents === 0 && this.#checkIdle());
    this.#changed(ownership);
    if (nextDue.deaths.suspect) this.#watch(ownership);
  }

  /** Has the next death not count, once the session has gone on for a while. */
  #watch(ownership: Ownership): void {
    const { session, nextDue } = ownership;
    const { activity, clock, persistence, host } = session;
    this.#stopWatching = clock.setTimer(nextDue.deaths.watchMs, () => {
      if (!nextDue.deaths.suspect || session.phase !== "open") return;
      // It is still being read back.
      if (activity.runningTools === 0 && activity.underWay > 0) return this.#watch(ownership);
      nextDue.deaths.noteSurvival();
      persistence?.saveAgent(host);
    });
  }

  #changed({ session, nextDue, willCommit }: Ownership): void {
    this.#changedAt = session.clock.now();
    this.#setKept(false);
    if (session.activity.liveAgents > 0 || !willCommit) this.#checkLater(this.#letGoAt(session));
    if (this.#deaths <= 0 || this.#clearing || nextDue.deaths.count > 0) return;
    this.#clearing = true;
    // Until that is stored, a death that the next session causes would still count against this one.
    void Promise.resolve()
      .then(() => session.persistence?.committed())
      .then(() => this.#cleared(), noop);
  }

  #cleared(): void {
    this.#deaths = 0;
    this.#holder.onCleared?.();
  }

  #letGoAt({ activity }: Session): number {
    return this.#changedAt + (activity.liveAgents === 0 ? 0 : this.#holder.idleMs());
  }

  /** A timer that is already set for an earlier time is kept, so a busy session sets few. */
  #checkLater(at: number): void {
    if (at >= this.#checkAt) return;
    const { clock } = this.#holder.settings;
    this.#stopTimer?.();
    this.#checkAt = at;
    this.#stopTimer = clock.setTimer(Math.max(0, at - clock.now()), () => {
      this.#checkAt = Infinity;
      this.#checkIdle();
    });
  }
}
