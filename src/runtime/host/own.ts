import { readStoredPolicy } from "../../policy/stored-policy.ts";
import { ContentsReader } from "../../store/contents.ts";
import type { Lease, Store } from "../../store/store.ts";
import type { Clock } from "../../util/clock.ts";
import { hasCode, noop, type SealboxError } from "../../util/errors.ts";
import { withdrawOutdatedQuestion } from "../budgets/change.ts";
import type { Settings } from "../kernel/options.ts";
import { ScopeAccount, type ScopeBudget } from "../kernel/parts/scope-account.ts";
import { shutDown } from "../verbs/shutdown.ts";
import { type AgentRecord, budgetOptionOf, limitsOf } from "./agent-record.ts";
import { assemble } from "./assemble.ts";
import { Committer } from "./committer.ts";
import { Ownership, type OwnerTraits } from "./ownership.ts";
import { readPart } from "./partial.ts";
import { recover, reportMissingCode, restorePart } from "./recovery.ts";
import { readSecrets, storeSecrets } from "./secret-rows.ts";
import { readState } from "./stored-state.ts";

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
    const ownership = new Ownership({ session, nextDue, committer, workers: host?.workers, unwatch }, traits);
    const { consumer } = ownership;
    // A command may have started an agent by the time that the opening fails.
    const stopAll = (error: SealboxError): void => void shutDown(session, error, error).catch(noop);
    committer.onFailure = stopAll;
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
    traits.prepare?.(ownership);
    if (part) await consumer.apply(part.commands);
    else if (!consumer.startsEmpty()) await consumer.run();
    // A session that has no past has nothing to recover, so its opening shares the commit of its first step.
    if (!part && !(lease.contents && lease.generation === 1)) await committer.committed();
    committer.onFailure = ownership.giveUp.bind(ownership);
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
