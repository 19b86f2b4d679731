// Every operation of an agent goes through here. It is looked up in the journal and compared, replayed or run,
// recorded, and handed over in its turn.

import { handled, messageOf, SealboxError } from "../../util/errors.ts";
import type { Agent } from "../kernel/agent.ts";
import { teamChanged } from "../kernel/members.ts";
import { openNotice } from "./asking.ts";
import type { Call } from "./call.ts";
import { admit, withdrawQuestion } from "./divergence.ts";
import type { CallEnd, Operation, Result } from "./entry.ts";
import { identityOf, ifFailed, NO_PROGRESS } from "./entry.ts";
import { joinEarlierTry, noteFailure } from "./failures.ts";
import { Frame, frameAfterEnd, frameOf } from "./frame.ts";
import { journalOf } from "./journal.ts";
import { labelOf } from "./labels.ts";
import { observers } from "./observer.ts";
import { endingOf, resultFor, Stored, unwrap, withLargeValue } from "./results.ts";
import { LONG_ROUND } from "./rounds.ts";

/** Does the work of an operation. There is no `call` if the agent is never replayed, or has stopped. */
type Run<T> = (call: Call | undefined) => T;

function begin(frame: Frame, op: Operation, is: string, call?: Call): Call {
  const { journal, order, replay } = frame;
  const { rounds, agent } = journal;
  if (rounds.countCall()) {
    const body = `A replay goes through all of them each time that it wakes. Call ctx.checkpoint in its loop, and begin the loop from ctx.restored.`;
    openNotice(
      agent,
      `Agent "${agent.id}" has made ${LONG_ROUND.toLocaleString("en")} calls without a checkpoint`,
      body,
    );
  }
  const early = replay?.mayBeBeforeLoop || undefined;
  const { preview, field_hashes } = labelOf(agent, op, is) ?? {};
  const entry = {
    kind: op.kind,
    name: op.name,
    id: op.id,
    length: op.length,
    is,
    variant: op.variant,
    n: journal.nextNumber(),
    within: frame.id,
    after: order.handed > rounds.current.place ? order.handed : undefined,
    late: order.late,
    kept: (frame.call ? frame.call.entry.kept : early || rounds.keeps(op)) || undefined,
    early,
    preview,
    field_hashes,
  };
  call?.note(entry);
  return call ?? journal.add(entry);
}

/** The call that an earlier run of the body made for this operation, if there is one. */
function recorded(frame: Frame, op: Operation, is: string): Call | undefined {
  const { journal, replay } = frame;
  const old = journal.old?.take(op, is);
  const call = old ?? replay?.take(op, is);
  if (!call) return undefined;
  if (old) {
    journal.body?.replay?.drop(old);
    begin(frame, op, is, old).save(undefined, true);
  }
  call.reach(frame, old ? "in an old format" : "in the journal");
  if (call.entry.replaced) call.note({ replaced: undefined });
  if (op.outdated?.(call.entry)) call.note({ result: undefined });
  withdrawQuestion(call, "Its agent no longer goes that way.");
  frame.order.goOn();
  return call;
}

/**
 * The operation's call in this frame, recorded or new. For an operation with an id, `shared` is the call under that
 * id.
 */
function callFor(frame: Frame, op: Operation, is: string, shared?: Call): Call {
  if (frame.ended && !frame.call)
    throw new SealboxError(
      "cancelled",
      `This try of agent "${frame.agent.id}" has failed, so it begins nothing more.`,
    );
  const swaps = op.closure !== undefined && frame.couldSwap(is, op.closure);
  let call = recorded(frame, op, is);
  if (!call && swaps && op.kind === "step") {
    throw new SealboxError(
      "duplicate_id",
      `Agent "${frame.agent.id}" uses the step "${op.name}" again after an await of its own, so a replay could give one use the result of another. Give each its own input or name, or put what it awaits in a step.`,
    );
  }
  if (!call && swaps)
    frame.journal.hold(
      frame,
      "It has spawned functions that a replay could not tell apart. Give each an id or an input.",
    );
  if (!call && op.beginsRound) frame.journal.beginRound(frame, { ...frame.journal.rounds.checkpoint });
  frame.countCall();
  if (!call) {
    call = begin(frame, op, swaps ? "" : is, shared);
    call.reach(frame);
  }
  frame.journal.rounds.noteCall(call.entry);
  observers.get(frame.agent.session)?.called?.(call, op);
  return call;
}

/**
 * Records how a call ended, and gives what the body gets of it. A value that cannot be kept is handed over as it is,
 * and the call stays unfinished in the journal.
 */
function finish(
  call: Call,
  op: Operation,
  ending: CallEnd,
  inline: boolean,
): { ending: CallEnd; place: number } {
  const { journal, frame } = call;
  const place = journal.nextPlace();
  const given = "value" in ending && ending.value instanceof Stored ? ending.value : undefined;
  const own = given ? { value: given.value } : ending;
  // A stopped agent's wait ended because of the stop. That is not recorded, so that a retry waits again.
  if (!journal.agent.active && !(op.again === ifFailed || call.entry.started)) return { ending: own, place };
  try {
    const result = resultFor(call, op, own, place, inline, given?.stored);
    if (op.shared && "error" in own && !call.ran) releaseKey(call, result);
    else
      call.save(
        { ...NO_PROGRESS, feedback: call.entry.feedback, started: !call.ran && call.entry.started, result },
        inline,
      );
    return { ending: "error" in own && frame ? endingOf(op, result, own.error) : own, place };
  } catch (error) {
    call.save(undefined, true);
    if (frame)
      journal.hold(
        frame,
        `It holds a result of ${op.name ?? op.kind} that cannot be kept. ${messageOf(error)}`,
      );
    return { ending: own, place };
  }
}

/**
 * When a call with an id fails before it runs, say because its request expired, a repeat with that id tries anew. So
 * the failure moves to a row of its own, where a replay finds it, and the id's row keeps only what a repeat must
 * know.
 */
function releaseKey(call: Call, result: Result): void {
  const { journal, key, entry, frame } = call;
  const { request_id, started, n } = entry;
  if (frame) journal.add({ ...entry, ...NO_PROGRESS }).save({ result });
  call.replace({ kind: "shared", is: key, n, kept: entry.kept, request_id, started });
}

async function replay(call: Call, op: Operation, kept: Result, run: Run<Promise<unknown>>): Promise<CallEnd> {
  const { frame, journal } = call;
  const read = async (): Promise<CallEnd> => {
    if (op.reread && kept.ok && !kept.ending) return settle(run(undefined));
    return endingOf(op, await withLargeValue(call, kept));
  };
  const reading = kept.row !== undefined || op.reread ? handled(read()) : undefined;
  await frame?.order.turn(call.resumed ? (kept.seq ?? 0) : journal.nextPlace(), true, reading);
  // The agent was stopped meanwhile, say by a refused divergence. It gets what any stopped agent gets, not the
  // result.
  if (!journal.agent.active) return settle(run(undefined));
  op.replayed?.(call);
  return reading ?? endingOf(op, kept);
}

function settle(work: Promise<unknown>): Promise<CallEnd> {
  return work.then(
    (value) => ({ value }),
    (error: unknown) => ({ error }),
  );
}

async function follow(call: Call, op: Operation, run: Run<Promise<unknown>>): Promise<unknown> {
  const { frame, journal } = call;
  const { agent } = journal;
  let ending: CallEnd;
  frame?.countOpen(op, 1);
  try {
    const unfinished = call.resumed && journal.unfinished(call.key);
    if (unfinished) await joinEarlierTry(call, unfinished);
    if (call.entry.result) {
      ending = await replay(call, op, call.entry.result, run);
    } else {
      const admitted = admit(call, op);
      if (admitted) await admitted;
      if (admitted && !agent.active) return await run(undefined);
      // A step that is cut off just runs again, so it needs no row before it ends. The exception is one that may open
      // a round, by which a replay finds the loop.
      if (frame && !call.resumed && (op.kind !== "step" || call.entry.after === undefined))
        call.save(undefined, true);
      journal.old?.endReplay();
      try {
        ending = { value: await run(call) };
      } catch (error) {
        ending = { error };
      }
      const finished = finish(call, op, ending, false);
      const commit =
        op.durable || ("error" in ending && !call.ran) ? agent.session.persistence?.committed() : undefined;
      ending = finished.ending;
      if (frame) await frame.order.turn(finished.place, true, commit);
      if (commit && op.durable) await commit;
    }
  } finally {
    frame?.countOpen(op, -1);
    journal.noteClosed(call);
    teamChanged(agent);
  }
  if ("error" in ending) noteFailure(call, op, ending.error);
  return unwrap(ending);
}

function start(call: Call, op: Operation, run: Run<Promise<unknown>>): Promise<unknown> {
  const ending = follow(call, op, run);
  call.journal.noteOpen(call, ending);
  return ending;
}

function performShared(agent: Agent, op: Operation, run: Run<Promise<unknown>>): Promise<unknown> {
  const frame = frameOf(agent);
  const journal = frame?.journal ?? journalOf(agent);
  const is = identityOf(journal.agent, op);
  const { shared: calls } = journal;
  const shared = calls.get(is);
  if (shared.ending) return shared.ending.finally(() => op.replayed?.(shared.call));
  const call = frame ? callFor(frame, op, is, shared.call) : shared.call;
  const ending = shared.reading ? shared.reading.then(() => start(call, op, run)) : start(call, op, run);
  shared.ending = ending.then(
    (value) => {
      calls.noteEnd(shared, value);
      return value;
    },
    (error: unknown) => {
      if (call === shared.call && (call.ran || call.entry.result)) calls.noteEnd(shared, error);
      else shared.ending = undefined;
      throw error;
    },
  );
  return shared.ending;
}

/** Gives what `run` gives, or what it gave in an earlier run of the body. */
export function perform<T>(agent: Agent, op: Operation, run: Run<Promise<T | Stored>>): Promise<T> {
  if (op.shared) return performShared(agent, op, run) as Promise<T>;
  const frame = agent.active ? frameOf(agent) : undefined;
  if (frame) return start(callFor(frame, op, identityOf(frame.agent, op)), op, run) as Promise<T>;
  const { persistence } = agent.session;
  const ending = run(undefined) as Promise<T>;
  return op.durable && persistence ? ending.finally(() => persistence.committed()) : ending;
}

/**
 * An agent that is stopped in the middle of a replay runs on until its next wait. What it sends on the way, it has
 * sent in an earlier run, so it gets the recorded ending. A spawn is left to fail, as for any stopped agent.
 */
function endingBeforeStop(agent: Agent, op: Operation): CallEnd | undefined {
  const frame = agent.active || op.kind === "child" ? undefined : (frameOf(agent) ?? frameAfterEnd(agent));
  const result = frame?.replay?.take(op, identityOf(frame.agent, op))?.entry.result;
  return result && endingOf(op, result);
}

/** The same as `perform`, for an operation that gives its result at once. */
export function performNow<T>(agent: Agent, op: Operation, run: Run<T>): T {
  const frame = agent.active ? frameOf(agent) : undefined;
  if (!frame) return unwrap(endingBeforeStop(agent, op) ?? { value: run(undefined) }) as T;
  const call = callFor(frame, op, identityOf(frame.agent, op));
  let ending: CallEnd;
  if (call.entry.result) {
    ending = endingOf(op, call.entry.result);
    op.replayed?.(call);
  } else {
    try {
      ending = { value: run(call) };
    } catch (error) {
      ending = { error };
    }
    ({ ending } = finish(call, op, ending, true));
  }
  return unwrap(ending) as T;
}

/** Runs the function of a step or a tool in a frame of its own. One that is `repeatable` may be cut off and run again. */
export async function runInside<T>(
  agent: Agent,
  call: Call | undefined,
  repeatable: boolean,
  run: () => T | Promise<T>,
): Promise<T> {
  const { activity } = agent.session;
  const frame = call?.frame && new Frame(call.journal, call, repeatable);
  call?.noteRun();
  activity.countRunningTool(1);
  try {
    return await (frame ? frame.run(run) : run());
  } finally {
    frame?.end();
    activity.countRunningTool(-1);
  }
}
