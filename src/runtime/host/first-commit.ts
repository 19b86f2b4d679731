import type { Commit, Lease, SessionRef, Store } from "../../store/store.ts";
import type { Clock } from "../../util/clock.ts";
import { noop } from "../../util/errors.ts";
import { extended } from "../../util/json.ts";
import { checkName } from "../../util/names.ts";
import { validate } from "../../util/validate.ts";
import { Folds } from "../../views/views.ts";
import { runtimeOptionsSchema, type Settings } from "../kernel/options.ts";
import { assemble } from "./assemble.ts";
import { applyEnqueue, type Command } from "./commands.ts";
import { Committer } from "./committer.ts";

const nothing = async (): Promise<void> => {};

/** The lease of an empty session that nothing is written to. */
const UNWRITTEN: Omit<Lease, "ref"> = {
  generation: 0,
  seq: 0,
  due: { at: null, needs: [], deaths: 0 },
  commit: nothing,
  release: nothing,
  delete: nothing,
};

let defaults: Settings | undefined;

/**
 * What an enqueue that is applied to an empty session would commit, and its result. It is worked out in memory, by the
 * rules of any other, and throws as that would. Nothing is read or written.
 */
export function firstCommit(
  store: Store,
  ref: SessionRef,
  command: Extract<Command, { op: "enqueue" }>,
  options: Pick<Settings, "clock" | "ids">,
): { commit: Commit; value: unknown } {
  checkName(ref.scope, "scope");
  checkName(ref.session, "session name");
  defaults ??= validate(runtimeOptionsSchema, { onError: noop }, "client options");
  const lease: Lease = { ref, ...UNWRITTEN };
  // The session is dropped without being closed, so it must set no timer.
  const clock: Clock = { now: () => options.clock.now(), setTimer: () => noop };
  const committer = new Committer(store, lease, clock, new Folds(), 0);
  committer.writes = false;
  const settings = extended(defaults, { session: ref.session, clock, ids: options.ids });
  const { session, nextDue } = assemble(settings, committer, { temporary: true });
  const value = session.atomically(() => applyEnqueue(session.host, command, undefined));
  nextDue.keepDueTime(session);
  return { commit: committer.take(), value };
}
