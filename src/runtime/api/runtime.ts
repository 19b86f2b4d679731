import { LogReader } from "../../mailbox/reader.ts";
import { handled, noop, SealboxError } from "../../util/errors.ts";
import { validate } from "../../util/validate.ts";
import { onAbort } from "../../util/wait.ts";
import { setBudget } from "../budgets/change.ts";
import { runtimeOptionsSchema } from "../kernel/options.ts";
import { Session, type SessionHooks } from "../kernel/session.ts";
import type { SpawnOptions } from "../kernel/types.ts";
import { requestChanged } from "../verbs/request-changes.ts";
import { shutDown } from "../verbs/shutdown.ts";
import { type Spawnable, spawn } from "../verbs/spawn.ts";
import { tellOfEnd } from "../verbs/team-news.ts";
import { reviewTeam } from "../verbs/team-wait.ts";
import { AgentContext } from "./context.ts";
import { Handle, handleFor } from "./handle.ts";
import { hostInbox } from "./inbox.ts";
import { runTurn } from "./turn.ts";
import type { Runtime, RuntimeOptions } from "./types.ts";

const sessions = new WeakMap<Runtime, Session>();

/** For `hostAccess` and `clientAccess`. Code outside src/runtime uses those. */
export function sessionOf(runtime: Runtime): Session {
  const session = sessions.get(runtime);
  if (session) return session;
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

export const SESSION_HOOKS: SessionHooks = {
  createContext: (agent) => new AgentContext(agent),
  requestChanged,
  teammateEnded: tellOfEnd,
  reviewTeam,
};

/** The public `Runtime` over a session. */
export function runtimeOf(session: Session, close: (reason?: unknown) => Promise<void>): Runtime {
  const { host, folds, mailbox } = session;
  const runtime: Runtime = {
    session: session.name,
    mailbox: new LogReader(session.log, mailbox),
    inbox: hostInbox(session),
    tree: folds.tree.view,
    meter: folds.meter.view,
    requests: folds.requests.view,
    board: folds.board.view,
    messages: folds.messages.view,
    spawn: (body: Spawnable, options?: SpawnOptions) => new Handle<never>(host, spawn(host, body, options)),
    agent: (id) => handleFor(host, id),
    turn: (body, options) => handled(runTurn(session, body, options)),
    setPolicy(policy) {
      host.layer.set(policy);
      session.persistence?.saveAgent(host);
    },
    setBudget: (change) => setBudget(host, host, change),
    setAttended(attended) {
      if (typeof attended !== "boolean")
        throw new SealboxError("invalid", "setAttended takes true or false.");
      session.setAttended(attended);
    },
    close: (reason) => close(reason),
    [Symbol.asyncDispose]: () => close(),
  };
  sessions.set(runtime, session);
  const { signal } = session.settings;
  const aborted = (): void => void close(signal?.reason).catch(session.report);
  if (signal?.aborted) aborted();
  else if (signal) onAbort(mailbox.signal, onAbort(signal, aborted));
  return runtime;
}

/** A runtime that lives in memory. Throws `invalid` for a wrong option or rule. */
export function createRuntime(options: RuntimeOptions = {}): Runtime {
  const session = new Session(validate(runtimeOptionsSchema, options, "runtime options"), SESSION_HOOKS);
  return runtimeOf(
    session,
    once((reason?: unknown) => shutDown(session, reason)),
  );
}
