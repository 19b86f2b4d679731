// An operation as a verb describes it, and as the journal keeps it. An entry's fields are part of the stored format.

import { hash } from "node:crypto";
import type { Feedback } from "../../util/feedback.ts";
import type { JsonLimits } from "../../util/json.ts";
import { canonicalJson, copyJson } from "../../util/json.ts";
import type { StoredError } from "../../util/stored-error.ts";
import type { StoredValue } from "../../util/stored-value.ts";
import { storeValue } from "../../util/stored-value.ts";
import type { WaitOptions } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";
import type { Call } from "./call.ts";

/** How a call ended. */
export type CallEnd = { readonly value: unknown } | { readonly error: unknown };

/** One thing that an agent does or waits for. Two with the same kind, name, id and input are interchangeable. */
export interface Operation {
  /** Such as `tool`, `step`, `child` or `mail`. */
  readonly kind: string;
  /** Which tool, step or agent. */
  readonly name?: string | undefined;
  readonly input?: unknown;
  /** The user's own key. */
  readonly id?: string | undefined;
  /** How long it waits at most. Code may work that out anew in each run, so it only chooses among calls that are otherwise the same. */
  readonly length?: number | undefined;
  /** Tells apart operations with the same input, in a way that a deploy may change. */
  readonly variant?: string | undefined;
  /** For a tool or a permit. */
  readonly touches?: unknown;
  /** A repeat of its id and input gets the first one's result, for as long as the agent lives. */
  readonly shared?: boolean;
  /** Its function, if nothing else tells it from another call of the same name. */
  readonly closure?: object | undefined;
  /** Its result is committed before the body gets it. */
  readonly durable?: boolean;
  /** Its value never changes, and so is read again in place of being recorded. */
  readonly reread?: boolean;
  /** What the journal holds so far is over, and a replay begins at this call. */
  readonly beginsRound?: boolean | undefined;
  /** An error that is this signal's reason stays that very object. */
  readonly signal?: AbortSignal | undefined;
  /** Whether a retry of the agent makes the call again after this ending. By default it gets the same ending. */
  again?(ending: CallEnd, entry: Entry): boolean;
  /** Whether a recorded ending is of no use to this run of the body. */
  outdated?(entry: Entry): boolean;
  /** Called when the body gets an ending that this call did not bring about. */
  replayed?(call: Call): void;
}

/** An ending as it is kept. */
export interface Result {
  /** Its place among the agent's results. */
  readonly seq?: number | undefined;
  readonly ok: boolean;
  readonly again?: boolean | undefined;
  readonly value?: unknown;
  readonly encoded?: string | undefined;
  /** The key of the row that holds a large value, and about how large that is. */
  readonly row?: string | undefined;
  readonly bytes?: number | undefined;
  /** The value is gone, and this says why. */
  readonly why?: string | undefined;
  readonly thrown?: StoredError | undefined;
  /** The error was the reason of the call's signal. */
  readonly aborted?: boolean | undefined;
  /** Without a store, the ending itself. */
  readonly ending?: CallEnd | undefined;
}

/** How far a call has come. A retry of the agent that makes the call again begins without any of it. */
export interface Progress {
  readonly request_id?: string | undefined;
  /** A tool began to run, so it may have had its effect. */
  readonly started?: boolean | undefined;
  /** The number of that try among the agent's tool calls. */
  readonly step?: number | undefined;
  readonly failures?: number | undefined;
  /** When a sleep ends, or the next try begins. */
  readonly due?: number | undefined;
  /** When its `timeoutMs` is over. */
  readonly timeout_at?: number | undefined;
  readonly feedback?: Feedback | undefined;
  readonly result?: Result | undefined;
}

export interface Entry extends Progress {
  readonly kind: string;
  readonly name?: string | undefined;
  readonly id?: string | undefined;
  readonly length?: number | undefined;
  /** What `identityOf` gave for it. */
  readonly is: string;
  readonly variant?: string | undefined;
  /** The last number that `ctx.external.count` gave inside it. */
  readonly count?: number | undefined;
  /** Rises with each call that the agent begins. */
  readonly n: number;
  /** The session's `seq` when it was last saved. */
  readonly seq?: number | undefined;
  /** The frame of the step or tool that made it, unless the body did. */
  readonly within?: string | undefined;
  /** The place of the last result that its caller had got, if any since the checkpoint. */
  readonly after?: number | undefined;
  /** If it came after an await that sealbox cannot see: about how many milliseconds that took. */
  readonly late?: number | undefined;
  /** It may come before the body's loop, so a replay reads it whatever checkpoints have followed. */
  readonly kept?: boolean | undefined;
  /** It came before the body's loop, in a run that began from a checkpoint. */
  readonly early?: boolean | undefined;
  /** Of its input, with secrets masked. Only with `record`, or if a request has put the input in the log. */
  readonly preview?: string | undefined;
  /** A short hash for each top-level field of its input. */
  readonly field_hashes?: readonly string[] | undefined;
  /** The agent that it spawned or whose outcome it gave, and the mail that it gave. */
  readonly child?: string | undefined;
  /** Set if that outcome said only that the child was parked. */
  readonly parked_for?: string | undefined;
  readonly mail?: { readonly id: string; readonly from: string } | undefined;
  /** The place at which that mail's signal was aborted, or 0 if it came so. */
  readonly cancelled_at?: number | undefined;
  /** Its child may not begin before it is known that the spawn is no divergence. */
  readonly held?: boolean | undefined;
  /** Its child returned a value that cannot be kept. */
  readonly unkept?: boolean | undefined;
  /** The open question whether the call `is` may take its place. */
  readonly question?: { readonly request_id: string; readonly is: string } | undefined;
  /** Another call has taken its place, or its agent is retried without it. To pass over it is no divergence. */
  readonly replaced?: boolean | undefined;
  /** For the kind `reports`. */
  readonly digests?: readonly string[] | undefined;
}

/** The round of the body's loop that the journal is in. Before the first checkpoint that is round 0. */
export interface Round {
  readonly number: number;
  /** The `n` of its first call, and a place that is below those of all its results. */
  readonly from: number;
  readonly place: number;
  /** The frame that began it, unless the body did. */
  readonly within?: string | undefined;
  /** The body had read `ctx.restored` by then, or begun a loop over its mail, and so says where its loop begins. */
  readonly marks_loop?: boolean | undefined;
  /** What `nameOf` gave for the first call of the round before, unless that was round 0. */
  readonly opens_with?: string | undefined;
  /** The outcomes of the children that had ended by this `seq` were read. */
  readonly outcomes_seq?: number | undefined;
  /** The last number that `ctx.external.count` had given. */
  readonly count?: number | undefined;
  /** The agent has been told that its journal is long. */
  readonly warned?: boolean | undefined;
}

export interface Checkpoint extends StoredValue {
  /** That of its `checkpointed` message. */
  readonly seq?: number | undefined;
  readonly round?: Round | undefined;
}

export const NO_PROGRESS: Record<keyof Progress, undefined> = {
  request_id: undefined,
  started: undefined,
  step: undefined,
  failures: undefined,
  due: undefined,
  timeout_at: undefined,
  feedback: undefined,
  result: undefined,
};

/** For `Operation.again`: a failure is tried again. */
export const ifFailed = (ending: CallEnd): boolean => "error" in ending;

/** A retry of an agent has the hashes of the first. */
export function hashOf(agent: Agent, parts: readonly unknown[]): string {
  return hash("sha256", canonicalJson([agent.origin, ...parts]), "base64url");
}

/** The input as JSON. Inputs that cannot be stored all count as the same. */
export function comparable(input: unknown, limits: JsonLimits): unknown {
  if (input === undefined) return undefined;
  try {
    return copyJson(input, "An input", limits);
  } catch {
    try {
      return storeValue(input, "An input", limits, { viaToJson: true });
    } catch {
      return undefined;
    }
  }
}

/**
 * The same for calls that are interchangeable. An operation's `input` must be JSON. A child's agent is not part of
 * it, so that one which was renamed is still the same child.
 */
export function identityOf(agent: Agent, { kind, name, id, input, touches }: Operation): string {
  if (kind === "tool" || kind === "permit")
    return hashOf(agent, [name, id, input, ...(touches ? [touches] : [])]);
  if (kind === "operation") return hashOf(agent, [{ kind: "step" }, id ?? name, input]);
  return hashOf(agent, [{ kind }, kind === "child" ? id : name, input]);
}

/** The same for the calls of each round of a loop, whatever counter their names hold. */
export function nameOf({ kind, name = "" }: Pick<Operation, "kind" | "name">): string {
  const chosen = runsFunction({ kind }) || kind === "child";
  return chosen ? `${kind} ${name.replace(/\d+/g, "")}` : kind;
}

/** Whether the entry was made for this very kind of call, and for the same tool or agent under any of its names. */
export function isSameCallee({ registry }: Session, entry: Entry, { kind, name }: Operation): boolean {
  if (entry.kind !== kind) return false;
  return (
    entry.name === name || (kind === "child" && registry.find(entry.name ?? "")?.name === (name ?? null))
  );
}

/** `comparable`, for an agent whose calls are compared at all. */
export function inputFor(agent: Agent, input: unknown): unknown {
  return agent.replayable ? comparable(input, agent.session.limits) : undefined;
}

/** Whether the call runs a function of the user's or an adapter's. */
export function runsFunction({ kind }: Pick<Entry, "kind">): boolean {
  return kind === "tool" || kind === "step" || kind === "operation";
}

/** Whether making the call a second time by mistake does harm. */
export function hasEffect({ kind }: Pick<Entry, "kind">): boolean {
  return kind === "tool" || kind === "child";
}

/** The part of an operation that the options of its wait give. */
export function limitsOf({ signal, timeoutMs }: WaitOptions): Pick<Operation, "signal" | "length"> {
  return { signal, length: timeoutMs === Infinity ? undefined : timeoutMs };
}
