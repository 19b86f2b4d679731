import { LogReader } from "../mailbox/reader.ts";
import { handled, noop, SealboxError } from "../util/errors.ts";
import { validate } from "../util/validate.ts";
import { onAbort } from "../util/wait.ts";
import { Core } from "./core.ts";
import { Handle, handleFor } from "./handle.ts";
import { afterRequestChange, hostInbox } from "./inbox.ts";
import { runtimeOptionsSchema } from "./options.ts";
import { forgetOutcome } from "./outcomes.ts";
import { saveAgent } from "./records.ts";
import { shutDown } from "./shutdown.ts";
import { spawn } from "./spawn.ts";
import { runTurn } from "./turn.ts";
import type { AgentBody, Runtime, RuntimeOptions } from "./types.ts";

const cores = new WeakMap<Runtime, Core>();

export function coreOf(runtime: Runtime): Core {
  const core = cores.get(runtime);
  if (core) return core;
  throw new SealboxError(
    "invalid",
    "That is not a runtime. Pass what createRuntime or openRuntime gave you.",
  );
}

/** Runs `end` the first time, and gives every caller the same promise, even a handler that `end` itself sets off. */
export function once<A extends unknown[]>(end: (...args: A) => Promise<void>): (...args: A) => Promise<void> {
  let ending: Promise<void> | undefined;
  return (...args) => {
    if (ending) return ending;
    let follow: (done: Promise<void>) => void = noop;
    ending = handled(new Promise((resolve) => (follow = resolve)));
    follow(end(...args));
    return ending;
  };
}

export function connect(core: Core): void {
  core.requestChanged = (request) => afterRequestChange(core, request);
  core.folds.onDrop = (id) => {
    const agent = core.agents.get(id);
    core.agents.delete(id);
    if (agent) forgetOutcome(agent);
  };
}

/** The host's face of a core. */
export function runtimeOf(core: Core, close: (reason?: unknown) => Promise<void>): Runtime {
  const { host, folds, mailbox } = core;
  const runtime: Runtime = {
    session: core.session,
    mailbox: new LogReader(core.log, mailbox.signal),
    inbox: hostInbox(core),
    tree: folds.tree.view,
    meter: folds.meter.view,
    spawn: (body, options) => new Handle(host, spawn(host, body as AgentBody, options)),
    agent: (id) => handleFor(host, id),
    turn: (body, options) => handled(runTurn(core, body, options)),
    setPolicy(policy) {
      host.layer.set(policy);
      saveAgent(host);
    },
    setAttended(attended) {
      if (typeof attended !== "boolean")
        throw new SealboxError("invalid", "setAttended takes true or false.");
      core.attended = attended;
    },
    close: (reason) => close(reason),
    [Symbol.asyncDispose]: () => close(),
  };
  cores.set(runtime, core);
  const { signal } = core.settings;
  const aborted = (): void => void close(signal?.reason).catch(core.report);
  if (signal?.aborted) aborted();
  else onAbort(mailbox.signal, onAbort(signal, aborted));
  return runtime;
}

/** A runtime that lives in memory. Throws `invalid` for a wrong option or rule. */
export function createRuntime(options: RuntimeOptions = {}): Runtime {
  const core = new Core(validate(runtimeOptionsSchema, options, "runtime options"));
  connect(core);
  return runtimeOf(
    core,
    once((reason?: unknown) => shutDown(core, reason)),
  );
}
