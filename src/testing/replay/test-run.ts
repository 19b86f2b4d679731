import { setTimeout } from "node:timers/promises";
import { isDormant } from "../../runtime/host/next-due.ts";
import type { Agent } from "../../runtime/kernel/agent.ts";
import type { Settings } from "../../runtime/kernel/options.ts";
import type { Outcome } from "../../runtime/kernel/parts/types.ts";
import type { Session } from "../../runtime/kernel/session.ts";
import { resume } from "../../runtime/verbs/resume.ts";
import { SealboxError } from "../../util/errors.ts";
import { type ManualClock, manualClock } from "../../util/manual-clock.ts";
import { DraftStore } from "./draft-store.ts";
import { Endings } from "./endings.ts";
import { Gate } from "./gate.ts";
import { type OpenDraft, openDraft } from "./open-draft.ts";
import { pause } from "./pause.ts";
import { Script, type ScriptOptions } from "./script.ts";
import { Trace } from "./trace.ts";
import { callInWords } from "./unreached.ts";

/** What all the runs of one test have in common. */
export interface TestPlan extends ScriptOptions {
  readonly name: string;
  readonly input: unknown;
  readonly settings: Omit<Settings, "session" | "clock" | "ids">;
  readonly startAt: number;
  readonly maxOperations: number;
  readonly timeoutMs: number;
}

/** The real time for which a replay waits for a call that had followed an await outside `ctx`. */
const PATIENCE_MS = 2000;

/** Whether its body is in a wait, or it has none that runs. */
function isWaiting({ status, waits, external, body }: Agent): boolean {
  const { tag } = status.state;
  if (tag === "queued") return waits.ticket?.granted === false || body.held;
  return external || waits.waiting || waits.open.size > 0 || !(tag === "running" || tag === "waking");
}

/** One run of the agent on a store in memory, from its spawn until it ends or nothing more can happen. */
export class TestRun {
  readonly trace = new Trace();
  readonly endings: Endings;
  /** How often it was let go. */
  replays = 0;
  outcome: Outcome | undefined;
  readonly #plan: TestPlan;
  readonly #letsGo: boolean;
  readonly #draft = new DraftStore({ scope: "default", session: "default" });
  readonly #clock: ManualClock;
  readonly #idCounts = new Map<string, number>();
  readonly #savedAtGate = new Set<string>();
  readonly #errors: unknown[] = [];
  #gate!: Gate;
  #opened!: OpenDraft;

  constructor(plan: TestPlan, letsGo: boolean, first?: TestRun) {
    this.#plan = plan;
    this.#letsGo = letsGo;
    this.#clock = manualClock(plan.startAt);
    this.endings = new Endings(first?.endings);
  }

  get #session(): Session {
    return this.#opened.ownership.session;
  }

  /** Gives the way in which a replay left its journal, if one did. */
  async play(): Promise<string | undefined> {
    const { name, input } = this.#plan;
    await this.#open();
    try {
      this.#opened.ownership.createRuntime().spawn(name, { id: name, input });
      const problem = await this.#playOn();
      const top = this.#opened.ownership.createRuntime().agent(name);
      if (this.#session.agents.get(name)?.ended) this.outcome = await top?.wait();
      return problem;
    } finally {
      await this.#opened.close();
      await this.#noteReplies();
    }
  }

  async #playOn(): Promise<string | undefined> {
    const script = new Script(this.#plan);
    // `known` is how many new calls the agents had made since the session was last opened, before a person or the clock acted.
    for (let operations = 0, known = 0; ; ) {
      await this.#rest();
      const gate = this.#gate;
      const problem = gate.divergence ?? gate.unreached();
      if (problem) return problem;
      const { ownership } = this.#opened;
      const top = this.#session.agents.get(this.#plan.name) as Agent;
      if (this.#session.activity.liveAgents === 0) return undefined;
      const progressed = gate.newCalls > known;
      known = gate.newCalls;
      if (progressed && ++operations > this.#plan.maxOperations) return undefined;
      if (progressed && this.#letsGo && ownership.isIdle()) {
        await this.#replay();
        known = this.#gate.newCalls;
      } else if (gate.open() || (await script.act(ownership.createRuntime(), top))) {
        known = -1;
      } else {
        const at = this.#opened.nextTimerAt();
        if (at === Infinity) return undefined;
        await this.#clock.advance(Math.max(0, at - this.#clock.now()));
      }
    }
  }

  async #open(): Promise<void> {
    const ids = (prefix: string): string => {
      this.#idCounts.set(prefix, (this.#idCounts.get(prefix) ?? 0) + 1);
      return `${prefix}_${this.#idCounts.get(prefix)}`;
    };
    const onError = (error: unknown): void => void this.#errors.push(error);
    this.#gate = new Gate(this.trace, this.endings, this.#savedAtGate);
    this.#opened = await openDraft(
      this.#draft,
      { ...this.#plan.settings, clock: this.#clock, ids, onError },
      this.#gate,
    );
  }

  /** Lets go of the session, and takes it again as a worker does. */
  async #replay(): Promise<void> {
    await this.#opened.close();
    // So that a body which reads the real time gets another.
    await setTimeout(2);
    await this.#open();
    this.replays++;
    const { agents, registry } = this.#session;
    for (const agent of [...agents.values()]) {
      const parkedItself = agent.restart?.parkedFor !== undefined;
      if (registry.has(agent.name as string) && (isDormant(agent) || parkedItself)) resume(agent);
    }
    await this.#rest();
  }

  /** Resolves once nothing happens until a person acts, time passes or the gate opens. */
  async #rest(): Promise<void> {
    const { activity, agents, overdue } = this.#session;
    const [gate, began] = [this.#gate, performance.now()];
    for (let round = 0, quiet = 0; quiet < 3 && !gate.divergence; round++) {
      await pause(round);
      if (this.#errors.length > 0) throw this.#errors[0];
      const waited = performance.now() - began;
      const { working } = gate;
      const busy = [...agents.values()].find((agent) => !isWaiting(agent));
      const settled = !working && activity.underWay === 0 && !overdue.busy;
      if (settled && round % 4 === 3 && this.endings.isWaiting && (gate.open() || this.endings.stopWaiting()))
        round = 0;
      // Beside work that is under way the session cannot be let go, and a call that waited would lose its race.
      if (working && gate.open()) round = 0;
      quiet =
        settled && !busy && !this.endings.isWaiting && !(gate.expectsCall && waited < PATIENCE_MS)
          ? quiet + 1
          : 0;
      if (waited > PATIENCE_MS && gate.expectsCall && !working && activity.underWay > 0) return;
      if (quiet === 0 && waited > this.#plan.timeoutMs) {
        const what = working
          ? `${callInWords(working.entry)} of agent "${working.journal.agent.id}"`
          : `agent "${busy?.id ?? this.#plan.name}"`;
        throw new SealboxError(
          "timeout",
          `replayTest has waited ${this.#plan.timeoutMs} ms for ${what}. Only the waits of ctx take no real time: use ctx.sleep, or raise timeoutMs.`,
        );
      }
    }
  }

  async #noteReplies(): Promise<void> {
    for (const { message } of await this.#draft.events(this.#draft.ref, 0, Infinity))
      if (message.kind === "mail_replied") this.trace.add(message.agent_id, "a reply", message.text);
  }
}
