import { readStoredPolicy } from "../../policy/stored-policy.ts";
import { ContentsReader } from "../../store/contents.ts";
import type { Lease, SessionRef, Store } from "../../store/store.ts";
import type { Clock } from "../../util/clock.ts";
import { hasCode, noop } from "../../util/errors.ts";
import { once, runtimeOf } from "../api/runtime.ts";
import type { Runtime } from "../api/types.ts";
import { withdrawOutdatedQuestion } from "../budgets/change.ts";
import type { Settings } from "../kernel/options.ts";
import { ScopeAccount, type ScopeBudget } from "../kernel/parts/scope-account.ts";
import type { Session } from "../kernel/session.ts";
import { resumeAll } from "../verbs/resume.ts";
import { shutDown } from "../verbs/shutdown.ts";
import { type AgentRecord, budgetOptionOf, limitsOf } from "./agent-record.ts";
import { assemble } from "./assemble.ts";
import { closeOwnRuns } from "./close.ts";
import { CONSUMED, CommandConsumer } from "./command-consumer.ts";
import type { Owner } from "./commands.ts";
import { Committer } from "./committer.ts";
import type { NextDue } from "./next-due.ts";
import { readPart } from "./partial.ts";
import { recover, reportMissingCode, restorePart } from "./recovery.ts";
import { readSecrets, storeSecrets } from "./secret-rows.ts";
import type { Opener } from "./session-limits.ts";
import { readState } from "./stored-state.ts";
import { letGo, suspend } from "./suspend.ts";

export interface DurableRuntime extends Runtime {
  /**
   * Resumes every agent that a crash or `suspend` interrupted, and gives their ids. One that had parked
   * itself stays parked, and so does a run of a higher `version` than its definition here. Throws `not_found`, and
   * resumes none, if a name is missing from `agents`.
   */
  resumeAll(): string[];
  /**
   * For a deploy: gives running tools the grace to finish, parks every named agent, keeps their
   * requests, and releases the session. Agents without a name fail. The runtime is closed afterwards.
   */
  suspend(): Promise<void>;
}

/** @internal */
export interface OwnerTraits extends Omit<Owner, "close"> {
  readonly opener?: Opener;
  /** Set by a worker that leaves the session to other workers after it. */
  readonly workers?: "active" | undefined;
  /** It takes on every run of the session, as a worker does, so `close` cancels even those that it has yet to resume. */
  readonly runsAll?: boolean;
  /** Called once the session is in memory, before any command is applied. */
  prepare?(ownership: Ownership): void;
  /** The due time to release the session with, if it cannot be opened or written. */
  retryAt?(): number;
}

/** @internal A session as this process owns it. */
export interface Ownership {
  readonly ref: SessionRef;
  /** Each call makes another, with the same session behind it. A worker without `onOpen` needs none. */
  createRuntime(): DurableRuntime;
  readonly session: Session;
  readonly nextDue: NextDue;
  readonly committer: Committer;
  /** Resolves once the session is released, for whatever reason. */
  readonly released: Promise<void>;
  suspend(): Promise<void>;
  /** Whether `letGo` would lose nothing. */
  isIdle(): boolean;
  /** Drops the bodies of an idle session without an event, and releases it. */
  letGo(): Promise<void>;
  /** Lets running tools finish, and then lets go of the session or suspends it. See `suspend` for `extraMs`. */
  leave(extraMs: number): Promise<void>;
}

/** A temporary owner applies commands under the settings of the last real one. */
function withStoredSettings(settings: Settings, host: AgentRecord): Settings {
  const { policy, inbox } = host;
  return {
    ...settings,
    policy: readStoredPolicy(policy),
    budget: budgetOptionOf(host),
    inbox,
    limits: limitsOf(host) ?? settings.limits,
  };
}

async function openScopeAccount(
  scopeBudget: ScopeBudget,
  clock: Clock,
  committer: Committer,
): Promise<ScopeAccount> {
  const { store, ref } = committer;
  const account = new ScopeAccount(ref.scope, scopeBudget, clock, async ({ from, to }) => {
    await committer.committed();
    return store.spentOnDays(ref.scope, from, to);
  });
  await account.refresh();
  return account;
}

/** What an owner reads after it has been replaced may be half of the next owner's change, and only look damaged. */
async function causeOf(error: unknown, lease: Lease): Promise<unknown> {
  if (!hasCode(error, "store_format")) return error;
  return lease.commit({ number: 0, events: [], purge: [], rows: [] }).then(
    () => error,
    (refusal: unknown) => (hasCode(refusal, "session_lost") ? refusal : error),
  );
}

/** @internal Builds a runtime on a session that is already claimed. If that fails, the claim is released. */
export async function own(
  settings: Settings,
  store: Store,
  lease: Lease,
  traits: OwnerTraits,
): Promise<Ownership> {
  let opened: Committer | undefined;
  const reader = new ContentsReader(store, lease.ref, lease.contents);
  let applyCommands: () => void = noop;
  const unwatch = store.watch(lease.ref, "rows", () => {
    reader.forget();
    applyCommands();
  });
  try {
    // A temporary owner reads only the part that the posted commands concern, if that is enough for them.
    const stored = (traits.temporary && (await readPart(store, lease))) || (await readState(reader, lease));
    const { folds, host } = stored;
    const part = "commands" in stored ? stored : undefined;
    const committer = new Committer(
      store,
      lease,
      settings.clock,
      folds,
      "snapshotSeq" in stored ? stored.snapshotSeq : undefined,
      reader,
    );
    opened = committer;
    const effective = traits.temporary && host ? withStoredSettings(settings, host) : settings;
    const scopeAccount =
      effective.scopeBudget && (await openScopeAccount(effective.scopeBudget, effective.clock, committer));
    const secrets = lease.seq === 0 || reader.lacks("secret") ? [] : await readSecrets(committer);
    const { temporary, opener, workers } = traits;
    const { session, nextDue, records } = assemble(effective, committer, {
      temporary,
      opener,
      workers,
      host,
      part,
      scopeAccount,
    });
    storeSecrets(session, committer, secrets);
    let markReleased: () => void = noop;
    const released = new Promise<void>((resolve) => (markReleased = resolve));
    const end = once(async (how: () => Promise<void>) => {
      try {
        await how();
      } finally {
        unwatch();
        await committer.committed().catch(noop);
        await lease
          .release(committer.failure && traits.retryAt?.())
          .catch((error: unknown) => committer.failure ?? session.report(error));
        markReleased();
      }
    });
    const cancelAll = (reason?: unknown): Promise<void> => end(() => shutDown(session, reason));
    const close = traits.runsAll
      ? cancelAll
      : (reason?: unknown): Promise<void> => end(() => closeOwnRuns(session, nextDue, host?.workers, reason));
    const consumer = new CommandConsumer(session, committer, { close: cancelAll, ...traits });
    // A command may have started an agent by the time that the opening fails.
    committer.onFailure = (error) => void shutDown(session, error, error).catch(noop);
    if ("commands" in stored) {
      restorePart(session, records, stored.agents);
    } else {
      await recover(session, records, stored, traits.temporary === true);
      // The command line loads an agent's file only when it is asked to resume that agent.
      if (!traits.temporary && !traits.load) reportMissingCode(session);
      withdrawOutdatedQuestion(session.host);
      records.saveHostIfChanged(session.host, host);
      applyCommands = () => {
        consumer
          .run()
          .catch(
            (error: unknown) =>
              hasCode(error, "closed") && session.phase !== "closed" && committer.fail(error),
          );
      };
    }
    const ownership: Ownership = {
      ref: lease.ref,
      createRuntime: () =>
        Object.assign(runtimeOf(session, close), {
          resumeAll: () => resumeAll(session),
          suspend: ownership.suspend,
        }),
      suspend: () => end(() => suspend(session, nextDue)),
      session,
      nextDue,
      committer,
      released,
      isIdle: () => nextDue.isIdle(session) && session.activity.openTurns.size === 0 && !consumer.holdsWaits,
      letGo: () => end(() => letGo(session, nextDue)),
      leave: (extraMs) => end(() => suspend(session, nextDue, ownership.isIdle, extraMs)),
    };
    traits.prepare?.(ownership);
    if (part) await consumer.apply(part.commands);
    else if (!CONSUMED.every((kind) => committer.lacks(kind))) await consumer.run();
    // A session that has no past has nothing to recover, so its opening shares the commit of its first step.
    if (!part && !(lease.contents && lease.generation === 1)) await committer.committed();
    committer.onFailure = (error) => {
      session.report(error);
      // A suspend that waits for a tool ends now, since nothing of that tool can be stored.
      session.activity.countRunningTool(0);
      void end(() => shutDown(session, error, error));
    };
    lease.onLost?.((error) => committer.fail(error));
    return ownership;
  } catch (error) {
    unwatch();
    opened?.fail(error);
    const cause = await causeOf(error, lease);
    await lease.release(traits.retryAt?.()).catch(noop);
    throw cause;
  }
}
