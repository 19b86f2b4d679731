import type { WaitingFor } from "../../mailbox/schema.ts";
import { defined } from "../../util/json.ts";
import type { Agent } from "./agent.ts";
import type { Session } from "./session.ts";

/** Most waits for an agent, mail or an event are over sooner than this, and leave nothing in the log. */
const BRIEF_MS = 20;

/** With several waits open, the card shows the first of these. A wait for a person shows through its request. */
const SHOWN: readonly WaitingFor[] = ["budget", "limiter", "event", "timer", "agent", "mail"];

function waitingFor({ status, waits }: Agent): WaitingFor | undefined {
  if (status.state.tag === "joining") return "agent";
  if (!waits.blocked) return undefined;
  let first = SHOWN.length;
  for (const wait of waits.open) {
    if (wait.waitingFor === "person") return undefined;
    const rank = SHOWN.indexOf(wait.waitingFor as WaitingFor);
    if (rank >= 0 && rank < first) first = rank;
  }
  return SHOWN[first];
}

const MOST_TOPICS = 16;

function topicsOf({ waits }: Agent): string[] {
  return [...new Set(Array.from(waits.open).flatMap(({ topic }) => topic ?? []))].slice(0, MOST_TOPICS);
}

/** Sends the `waiting` messages that keep each card's `waiting_for` true. */
export class WaitingForReporter {
  readonly #session: Session;
  readonly #changed = new Set<Agent>();
  #stopTimer: (() => void) | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  /** Whether a card may not say yet what its agent waits for. */
  get holdsBack(): boolean {
    return this.#changed.size > 0;
  }

  /** Call it when one of the agent's waits begins or ends. */
  changed(agent: Agent): void {
    if (!agent.parent || !agent.active) return;
    // Working out the answer takes a look at every open wait, and an agent may have thousands.
    const now = agent.waits.open.size > 16 ? "agent" : waitingFor(agent);
    if (now === "agent" || now === "mail" || now === "event") {
      this.#changed.add(agent);
      this.#stopTimer ??= this.#session.clock.setTimer(BRIEF_MS, () => this.flush());
    } else if (now !== this.#shown(agent)) {
      this.#send(agent, now);
    }
  }

  /** Sends what is being held back, and stops the timer. */
  flush(): void {
    this.#stopTimer?.();
    this.#stopTimer = undefined;
    this.#session.atomically(() => {
      for (const agent of this.#changed) {
        const now = waitingFor(agent);
        if (agent.active && agent.status.atWork && !this.#shows(agent, now)) this.#send(agent, now);
      }
      this.#changed.clear();
    });
  }

  /** Has the agent's card say why its worker keeps it during this wait, or no longer say so. */
  showKept(agent: Agent, kept_because: string | undefined): void {
    const node = this.#session.folds.tree.node(agent.id);
    if (node && !agent.ended && node.keptBecause !== kept_because)
      this.#send(agent, node.waitingFor, kept_because);
  }

  /** An ended agent has nothing to show, and must not keep the timer running. */
  forget(agent: Agent): void {
    if (!this.#changed.delete(agent) || this.#changed.size > 0) return;
    this.#stopTimer?.();
    this.#stopTimer = undefined;
  }

  #shows(agent: Agent, now: WaitingFor | undefined): boolean {
    const topics = this.#session.folds.tree.node(agent.id)?.topics;
    return (
      now === this.#shown(agent) && (now !== "event" || topics?.join("\n") === topicsOf(agent).join("\n"))
    );
  }

  #shown(agent: Agent): WaitingFor | undefined {
    return this.#session.folds.tree.node(agent.id)?.waitingFor;
  }

  #send(agent: Agent, waiting_for: WaitingFor | undefined, kept_because?: string): void {
    const topics = waiting_for === "event" ? topicsOf(agent) : undefined;
    this.#session.emit(
      agent,
      defined({ kind: "waiting", agent_id: agent.id, waiting_for, kept_because, topics }),
    );
  }
}
