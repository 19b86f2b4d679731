// An operation is what a verb asks of the journal. An entry is what the journal stores of one call of it, so an
// entry's fields are part of the stored format.
//
// Entries are ordered in two ways. `n` gives the order in which the calls began. A result's place gives the order in
// which the body got the results.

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
  /**
   * The length of a sleep or a time-out. Code may compute another in each run, so it is no part of the call's
   * identity, and only chooses among recorded calls that are otherwise the same.
   */
  readonly length?: number | undefined;
  /**
   * Chooses among recorded operations with the same input. It is no part of the identity, so a deploy may change it.
   */
  readonly variant?: string | undefined;
  /** The `touches` option of a tool or a permit. */
  readonly touches?: unknown;
  /** A repeat of its id and input gets the first one's result, for as long as the agent lives. */
  readonly shared?: boolean;
  /** The function of a step or a child that has only its name as identity. See `Frame.couldSwap`. */
  readonly closure?: object | undefined;
  /** Its result is committed before the body gets it. */
  readonly durable?: boolean;
  /** Its value is stored elsewhere and never changes, so a replay reads it again and the journal does not store it. */
  readonly reread?: boolean;
  /** The call begins a new round, as a checkpoint does. */
  readonly beginsRound?: boolean | undefined;
  /** If the call fails with this signal's reason, the body gets that very object and not a copy. */
  readonly signal?: AbortSignal | undefined;
  /** Whether a retry of the agent makes the call again after this ending. By default it gets the same ending. */
  again?(ending: CallEnd, entry: Entry): boolean;
  /** Whether the recorded result no longer holds, so that the call is made again. */
  outdated?(entry: Entry): boolean;
  /** Called when the body gets a recorded result, or shares that of an earlier call with the same id. */
  replayed?(call: Call): void;
}

/** How a call ended, as the journal stores it. */
export interface Result {
  /** Its place: a replay hands results to the body in the order of these numbers. */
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
  /** The `step` of that run's `tool_call_started` message. */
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
  /** Its identity, from `identityOf`. A call in a replay gets an entry with the same. */
  readonly is: string;
  readonly variant?: string | undefined;
  /** The last number that `ctx.external.count` gave inside it. */
  readonly count?: number | undefined;
  /** Rises with each call that the agent begins. */
  readonly n: number;
  /** The session's `seq` when it was last saved. */
  readonly seq?: number | undefined;
  /** The id of the frame that made the call, if that was the function of a step or a tool and not the body. */
  readonly within?: string | undefined;
  /**
   * The place of the last result that its frame had got when it made the call, unless it had got none in this round.
   */
  readonly after?: number | undefined;
  /** Set if the call followed an await outside `ctx`: the milliseconds since its frame's last result. */
  readonly late?: number | undefined;
  /**
   * It may be a call from before the body's loop, which every replay makes. So it is loaded even after its round is
   * over.
   */
  readonly kept?: boolean | undefined;
  /** It was first made in a replay, on the way to the loop. So it is no part of the round in which its `n` lies. */
  readonly early?: boolean | undefined;
  /** A preview of its input, with secrets masked. Only with `record`, or if a request has put the input in the log. */
  readonly preview?: string | undefined;
  /** A short hash for each top-level field of its input. */
  readonly field_hashes?: readonly string[] | undefined;
  /** The id of the agent that it spawned, or whose outcome it gave. */
  readonly child?: string | undefined;
  /** Set if that outcome said only that the child was parked: the reason. */
  readonly parked_for?: string | undefined;
  readonly mail?: { readonly id: string; readonly from: string } | undefined;
  /**
   * If its `mail` was cancelled: the place at which the mail's signal aborted, or 0 if it was cancelled before it was
   * read.
   */
  readonly cancelled_at?: number | undefined;
  /** Its child may not begin before it is known that the spawn is no divergence. */
  readonly held?: boolean | undefined;
  /** Its child returned a value that cannot be kept. */
  readonly unkept?: boolean | undefined;
  /** The pending approval of a divergence, which asks whether the call with the identity `is` may replace this one. */
  readonly question?: { readonly request_id: string; readonly is: string } | undefined;
  /**
   * A replay need not come to it: a divergence has replaced it, or it failed or was cut off in an earlier try of the
   * agent.
   */
  readonly replaced?: boolean | undefined;
  /** For the kind `reports`: a short hash of each report. See `Reports`. */
  readonly digests?: readonly string[] | undefined;
}

/** An entry is copied at each change. With the fields spelled out, that takes Node 20 a tenth of the time of a spread. */
export function copyOf(entry: Entry): { -readonly [Field in keyof Entry]: Entry[Field] } {
  return {
    kind: entry.kind,
    name: entry.name,
    id: entry.id,
    length: entry.length,
    is: entry.is,
    variant: entry.variant,
    count: entry.count,
    n: entry.n,
    seq: entry.seq,
    within: entry.within,
    after: entry.after,
    late: entry.late,
    kept: entry.kept,
    early: entry.early,
    preview: entry.preview,
    field_hashes: entry.field_hashes,
    child: entry.child,
    parked_for: entry.parked_for,
    mail: entry.mail,
    cancelled_at: entry.cancelled_at,
    held: entry.held,
    unkept: entry.unkept,
    question: entry.question,
    replaced: entry.replaced,
    digests: entry.digests,
    request_id: entry.request_id,
    started: entry.started,
    step: entry.step,
    failures: entry.failures,
    due: entry.due,
    timeout_at: entry.timeout_at,
    feedback: entry.feedback,
    result: entry.result,
  } satisfies Record<keyof Entry, unknown>;
}

/** The round of the body's loop that the journal is in. Before the first checkpoint that is round 0. */
export interface Round {
  readonly number: number;
  /** Its calls have an `n` from `from` on, and its results have places above `place`. */
  readonly from: number;
  readonly place: number;
  /** The id of the frame that saved the checkpoint, unless the body did. */
  readonly within?: string | undefined;
  /**
   * Before the checkpoint, the body had read `ctx.restored` or begun a loop over its mail. So a replay knows that
   * whatever the body does before that point is not in the loop.
   */
  readonly marks_loop?: boolean | undefined;
  /** The highest `n` of the calls that the body made in round 0 before that point. Every replay makes them all. */
  readonly before_loop?: number | undefined;
  /**
   * What `nameOf` gave for the first call of the round before, unless that was round 0. It shows a replay where the
   * loop begins while this round has no call yet.
   */
  readonly opens_with?: string | undefined;
  /** `ctx.outcomes` had given the outcomes of all children that had ended by this `seq`. */
  readonly outcomes_seq?: number | undefined;
  /** The last number that `ctx.external.count` had given. */
  readonly count?: number | undefined;
  /** The agent has been told that its journal is long. */
  readonly warned?: boolean | undefined;
}

export interface Checkpoint extends StoredValue {
  /** The `seq` of its `checkpointed` message. */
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

/**
 * A hash that differs between agents. The retry of a failed agent has that one's `origin`, and so finds its entries.
 */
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
 * A hash that is the same for calls that are interchangeable. The operation's `input` must be JSON. The name of a
 * child's agent is left out, so that a child whose definition was renamed is still found.
 */
export function identityOf(agent: Agent, { kind, name, id, input, touches }: Operation): string {
  if (kind === "tool" || kind === "permit")
    return hashOf(agent, [name, id, input, ...(touches ? [touches] : [])]);
  if (kind === "operation") return hashOf(agent, [{ kind: "step" }, id ?? name, input]);
  return hashOf(agent, [{ kind }, kind === "child" ? id : name, input]);
}

/** A call's kind and name without digits, so that `page-1` and `page-2` in two rounds of a loop count as one name. */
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

/** The input as `comparable` gives it, or `undefined` for an agent that is never replayed and so compares nothing. */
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
