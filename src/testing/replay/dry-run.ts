import type { Call } from "../../runtime/journal/call.ts";
import type { Operation } from "../../runtime/journal/entry.ts";
import type { Frame } from "../../runtime/journal/frame.ts";
import { differenceOf } from "../../runtime/journal/labels.ts";
import type { Observer } from "../../runtime/journal/observer.ts";
import type { Agent } from "../../runtime/kernel/agent.ts";
import type { Session } from "../../runtime/kernel/session.ts";
import { isKnownOnlyToParent, resume } from "../../runtime/verbs/resume.ts";
import { versionProblem } from "../../runtime/verbs/versions.ts";
import { maskCallText } from "../../util/call-text.ts";
import { messageOf, noop, SealboxError } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { callInWords, isLookup, Unreached } from "./unreached.ts";

export interface Finding {
  readonly kind: "diverged" | "unreached" | "missing_agent" | "threw" | "unreadable";
  /** The agent's id. A session that is `unreadable` has none. */
  readonly agent_id?: string;
  readonly message: string;
}

/** How many unreached calls of one agent are listed. */
const LISTED = 10;

const never = (): Promise<never> => new Promise(noop);

/** How far one body has come. */
interface Progress {
  readonly frame: Frame;
  readonly unreached: Unreached;
  readonly divergences: Map<Call, string>;
  /** Its first call that the journal does not hold. */
  firstNew?: string;
  /** It is in a step or a tool that is still open, and whose function is not run. */
  inFunction?: boolean;
  ending?: "returned" | "not replayed" | { readonly threw: string };
}

/** Replays the bodies of one session as far as their journals go. No call starts, and no agent ends. */
export class DryRun implements Observer {
  readonly onlyReplays = true;
  readonly #bodies = new Map<Agent, Progress>();
  readonly #resumed = new Set<Agent>();

  run(frame: Frame, code: () => unknown): Promise<never> {
    const progress: Progress = { frame, unreached: new Unreached(frame), divergences: new Map() };
    this.#bodies.set(frame.agent, progress);
    // Without a journal there is nothing to compare the code with.
    if (!frame.replay) progress.ending = "not replayed";
    else
      new Promise((resolve) => resolve(code())).then(
        () => (progress.ending ??= "returned"),
        (error: unknown) => (progress.ending ??= { threw: clip(maskCallText(messageOf(error)), 500) }),
      );
    return never();
  }

  called(call: Call, op: Operation): void {
    const progress = this.#progressOf(call);
    progress.unreached.reach(call);
    if (!call.resumed && !isLookup(op)) progress.firstNew ??= callInWords(op);
  }

  admit(call: Call, { kind }: Operation): Promise<never> {
    if (call.resumed && (kind === "step" || kind === "tool" || kind === "operation"))
      this.#progressOf(call).inFunction = true;
    return never();
  }

  diverged(recorded: Call, op: Operation): void {
    const { divergences } = this.#progressOf(recorded);
    const { recorded: was, now } = differenceOf(recorded.journal.agent, recorded.entry, op);
    if (!divergences.has(recorded))
      divergences.set(
        recorded,
        `It diverges at ${callInWords(recorded.entry)}, which was ${was} and is now ${now}.`,
      );
  }

  holding({ agent }: Frame): never {
    (this.#bodies.get(agent) as Progress).ending ??= "not replayed";
    throw new SealboxError("cancelled", "A check of replays runs no other program.");
  }

  /** Resumes each agent whose code is known by now, also one that had parked itself. Returns whether there was one. */
  resumeMore(session: Session): boolean {
    const before = this.#resumed.size;
    for (const agent of [...session.agents.values()]) {
      const { name, body } = agent;
      const known = name === undefined || session.registry.has(name);
      if (known && !body.held && !this.#resumed.has(agent) && resume(agent)) this.#resumed.add(agent);
    }
    return this.#resumed.size > before;
  }

  /** Whether every body has come as far as it will. */
  isOver({ activity, agents }: Session): boolean {
    const isOver = (agent: Agent): boolean => {
      const progress = this.#bodies.get(agent);
      if (!agent.active) return true;
      if (!progress) return !agent.status.atWork || agent.body.held || agent.waits.open.size > 0;
      const { frame, ending, unreached, divergences } = progress;
      if (ending || divergences.size > 0) return true;
      return frame.open > 0 && !frame.order.replaying && !unreached.mayStillCome;
    };
    return activity.underWay === 0 && [...agents.values()].every(isOver);
  }

  findings({ agents }: Session): Finding[] {
    return [...agents.values()].flatMap((agent) => {
      const progress = this.#bodies.get(agent);
      const found = !agent.active ? [] : progress ? findingsOf(progress) : this.#missingCode(agent);
      return found.map((finding) => ({ agent_id: agent.id, ...finding }));
    });
  }

  #progressOf({ journal }: Call): Progress {
    return this.#bodies.get(journal.agent) as Progress;
  }

  #missingCode(agent: Agent): Finding[] {
    const { name, session, parent, body, status } = agent;
    if (status.state.tag !== "parked" || body.held) return [];
    const definition = name === undefined ? undefined : session.registry.find(name);
    const kind = "missing_agent";
    const tooOld = definition && versionProblem(agent, definition);
    if (definition) return tooOld ? [{ kind, message: tooOld }] : [];
    if (!isKnownOnlyToParent(agent))
      return [{ kind, message: `No agent is named "${name}". Put that name, or an alias, back in agents.` }];
    if (!this.#wouldHaveSpawned(parent as Agent)) return [];
    const what = name === undefined ? "its function" : `"${name}"`;
    return [
      {
        kind,
        message: `Only its parent had ${what}, and no replay spawns it. Add its definition to agents.`,
      },
    ];
  }

  /** Whether this parent has spawned all the children that it ever will again. */
  #wouldHaveSpawned(parent: Agent): boolean {
    const progress = this.#bodies.get(parent);
    if (!progress) return parent.ended;
    return !progress.inFunction && progress.ending !== "not replayed" && findingsOf(progress).length === 0;
  }
}

function whereItStops({ frame, ending, firstNew }: Progress): string {
  if (ending) return "returns";
  if (firstNew) return `makes a new call, ${firstNew},`;
  return frame.open > 0 ? "waits" : "hangs outside ctx";
}

/** What follows from a divergence or a throw is not listed beside it. */
function findingsOf(progress: Progress): Finding[] {
  const { ending, divergences, unreached } = progress;
  if (divergences.size > 0)
    return Array.from(divergences.values(), (message) => ({ kind: "diverged", message }));
  if (typeof ending === "object") return [{ kind: "threw", message: `Its body throws: ${ending.threw}` }];
  const entries = ending === "not replayed" ? [] : unreached.entries;
  return entries.slice(0, LISTED).map((entry, i) => {
    const more =
      i === LISTED - 1 && entries.length > LISTED ? `, and to ${entries.length - LISTED} more calls` : "";
    return {
      kind: "unreached",
      message: `Its body ${whereItStops(progress)} before it comes to ${callInWords(entry)}${more}, which its journal holds.`,
    };
  });
}
