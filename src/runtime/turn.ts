import { messageOf, SealboxError } from "../util/errors.ts";
import { checkWaitOptions, limitWait } from "../util/wait.ts";
import type { TurnScope } from "./agent.ts";
import type { Core } from "./core.ts";
import { cancellation, detach, stopAgents } from "./ending.ts";
import { Handle } from "./handle.ts";
import { spawn } from "./spawn.ts";
import { Stop } from "./state.ts";
import type { AgentBody, Turn, TurnOptions } from "./types.ts";

export async function runTurn<T>(
  core: Core,
  body: (turn: Turn) => T | Promise<T>,
  options: TurnOptions = {},
): Promise<T> {
  if (typeof body !== "function")
    throw new SealboxError("invalid", "turn takes a function first, then the options.");
  checkWaitOptions(options);
  options.signal?.throwIfAborted();
  core.requireOpen();
  let result: { readonly value: T } | { readonly error: unknown } | undefined;
  let completed = false;
  let onCompleted: () => void;
  const completion = new Promise<void>((resolve) => {
    onCompleted = resolve;
  });

  /** Ends the turn in the very step in which its last agent stops holding it, so that nothing gets in between. */
  const completeIfIdle = (): void => {
    if (!result || completed || scope.holding > 0) return;
    completed = true;
    for (const parked of scope.members) detach(parked);
    scope.gate.complete();
    core.turns.delete(fail);
    core.quiet.wake();
    onCompleted();
  };
  const fail = (error: unknown, keep?: "keep agents"): void => {
    if (completed || (result && "error" in result)) return;
    const stop = new Stop(`Turn "${scope.gate.id}" was cancelled: ${messageOf(error)}`);
    const ending = cancellation(error);
    core.atomically(() => {
      if (!keep) stopAgents(scope.members, { ending, stop });
      result = { error };
      core.abortAfterwards({ abort: () => scope.gate.abort(error) });
      completeIfIdle();
    });
  };
  const late = (): void =>
    fail(
      new SealboxError(
        "timeout",
        `Turn "${scope.gate.id}" took over ${options.timeoutMs} ms, so its agents were cancelled. Raise timeoutMs.`,
      ),
    );
  let scope!: TurnScope;
  const unwatch = core.atomically(() => {
    scope = { gate: core.mailbox.turn(options), members: new Set(), holding: 0, onIdle: completeIfIdle };
    core.turns.add(fail);
    return limitWait(core.clock, options, late, fail);
  });

  const turn: Turn = {
    id: scope.gate.id,
    signal: scope.gate.signal,
    spawn(agentBody, spawnOptions) {
      core.requireOpen();
      if (completed || (result && "error" in result)) {
        throw new SealboxError(
          "parent_ended",
          `Turn "${turn.id}" is over. Spawn in a new turn, or with runtime.spawn.`,
        );
      }
      return new Handle(core.host, spawn(core.host, agentBody as AgentBody, spawnOptions, scope));
    },
  };
  if (!completed) {
    (async () => body(turn))().then((value) => {
      result ??= { value };
      core.atomically(completeIfIdle);
    }, fail);
  }
  await completion;
  unwatch();
  const settled = result as NonNullable<typeof result>;
  if ("value" in settled) {
    await scope.gate.seal();
    return settled.value;
  }
  await scope.gate.seal().catch(core.report);
  throw settled.error;
}
