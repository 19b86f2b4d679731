import { requireText } from "../../util/arguments.ts";
import type { Agent } from "../kernel/agent.ts";
import { keyOf } from "../verbs/calls.ts";
import { saveProgress } from "../verbs/checkpoint.ts";
import { diverge } from "../verbs/divergence.ts";
import { noteUnrecordedWork, recall, replaysEverything } from "../verbs/replay.ts";

/** For an adapter whose framework has state of its own, which a restart must bring back or cannot. */
export interface ReplaySupport {
  /** Whether a resumed body is expected to come to all its work again. A bare function outside a worker may skip ahead. */
  readonly complete: boolean;
  /** The `seq` of the latest mail that this run of the body has taken, or 0. */
  readonly mailSeq: number;
  /** Replaces the value for `restored`. Unlike `checkpoint`, it leaves what the agent did and read to be replayed. */
  save(data: unknown): Promise<void>;
  /** Resolves once a resumed agent has been handed every recorded result that it has asked for. */
  caughtUp(): Promise<void>;
  /**
   * Settles, as `onDiverge` says, that a resumed agent does `now` where its record holds `recorded`, and rejects if it may
   * not go on. Both are words for a person. After another restart the same three find the same question, or its answer.
   */
  diverge(id: string, recorded: string, now: string): Promise<void>;
  /** Says that a restart would not bring the agent back to where it is, so a worker keeps it until its next checkpoint. */
  unrecorded(): void;
}

export function replaySupportOf(agent: Agent): ReplaySupport {
  return {
    complete: replaysEverything(agent),
    mailSeq: agent.mail.takenSeq,
    save: (data) => saveProgress(agent, data),
    caughtUp: () => recall(agent, undefined),
    async diverge(id, recorded, now) {
      requireText(id, "The id of a divergence");
      requireText(recorded, "What was recorded");
      requireText(now, "What comes now");
      const [before, after] = [keyOf(agent, [id, recorded]), keyOf(agent, [id, now])];
      if (agent.restart) await diverge(agent, id, { key: before }, after, { recorded, now });
      if (!agent.active) throw agent.inactiveError;
    },
    unrecorded: () => noteUnrecordedWork(agent),
  };
}
