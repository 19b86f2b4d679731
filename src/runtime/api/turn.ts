import { messageOf, SealboxError } from "../../util/errors.ts";
import { limitWait, readWaitOptions, WAIT_FIELDS } from "../../util/wait.ts";
import type { TurnScope } from "../kernel/agent.ts";
import { detach } from "../kernel/lifecycle.ts";
import { Group } from "../kernel/parts/group.ts";
import { StopReason } from "../kernel/parts/status.ts";
import type { Session } from "../kernel/session.ts";
import { cancellation, stopAgents } from "../kernel/stopping.ts";
import type { SpawnOptions } from "../kernel/types.ts";
import { type Spawnable, spawn } from "../verbs/spawn.ts";
import { Handle } from "./handle.ts";
import type { Turn, TurnOptions } from "./types.ts";

export async function runTurn<T>(
  session: Session,
  body: (turn: Turn) => T | Promise<T>,
  given?: TurnOptions,
): Promise<T> {
  if (typeof body !== "function")
    throw new SealboxError("invalid", "turn takes a function first, then the options.");
  const options = readWaitOptions(given, { ...WAIT_FIELDS, id: "any" });
  options.signal?.throwIfAborted();
  session.requireOpen();
  let result: { readonly value: T } | { readonly error: unknown } | undefined;
  let completed = false;
  let onCompleted: () => void;
  const completion = new Promise<void>((resolve) => {
    onCompleted = resolve;
  });

  /** Ends the turn synchronously when its last agent ends or parks, so that no other message gets in before the seal. */
  const completeIfIdle = (): void => {
    if (!result || completed || scope.agents.activeAttached > 0) return;
    completed = true;
    for (const parked of scope.agents) detach(parked);
    scope.log.complete();
    session.activity.removeTurn(fail);
    onCompleted();
  };
  const fail = (error: unknown, keep?: "keep agents"): void => {
    if (completed || (result && "error" in result)) return;
    const reason = new StopReason(`Turn "${scope.log.id}" was cancelled: ${messageOf(error)}`);
    const ending = cancellation(error);
    session.atomically(() => {
      if (!keep) stopAgents(scope.agents, { ending, reason });
      result = { error };
      session.abortAfterwards(() => scope.log.abort(error));
      completeIfIdle();
    });
  };
  const late = (): void =>
    fail(
      new SealboxError(
        "timeout",
        `Turn "${scope.log.id}" took over ${options.timeoutMs} ms, so its agents were cancelled. Raise timeoutMs.`,
      ),
    );
  let scope!: TurnScope;
  const unwatch = session.atomically(() => {
    scope = { log: session.mailbox.turn(options), agents: new Group(), onIdle: completeIfIdle };
    session.activity.addTurn(fail);
    return limitWait(session.clock, options, late, fail);
  });

  const turn: Turn = {
    id: scope.log.id,
    signal: scope.log.signal,
    spawn(agentBody: Spawnable, spawnOptions?: SpawnOptions) {
      session.requireOpen();
      if (completed || (result && "error" in result)) {
        throw new SealboxError(
          "parent_ended",
          `Turn "${turn.id}" is over. Spawn in a new turn, or with runtime.spawn.`,
        );
      }
      return new Handle<never>(session.host, spawn(session.host, agentBody, spawnOptions, { turn: scope }));
    },
  };
  if (!completed) {
    (async () => body(turn))().then((value) => {
      result ??= { value };
      session.atomically(completeIfIdle);
    }, fail);
  }
  await completion;
  unwatch();
  const settled = result as NonNullable<typeof result>;
  if ("value" in settled) {
    await scope.log.seal();
    return settled.value;
  }
  await scope.log.seal().catch(session.report);
  throw settled.error;
}
