import PQueue from "p-queue";
import * as z from "zod/mini";
import { PolicyLayer } from "../../policy/layer.ts";
import type { RuntimeOptions } from "../../runtime/api/types.ts";
import { storeSchema } from "../../runtime/host/open.ts";
import { nameSchema, type Settings } from "../../runtime/kernel/options.ts";
import { Registry } from "../../runtime/kernel/parts/registry.ts";
import type { SessionRef, Store } from "../../store/store.ts";
import { systemClock } from "../../util/clock.ts";
import { hasCode, messageOf } from "../../util/errors.ts";
import { randomIds } from "../../util/ids.ts";
import { validate } from "../../util/validate.ts";
import { DraftStore } from "./draft-store.ts";
import { DryRun, type Finding } from "./dry-run.ts";
import { openDraft } from "./open-draft.ts";
import { type CheckedRuntimeOptions, sharedShape } from "./options.ts";
import { pause } from "./pause.ts";

/** Give it the runtime's options that your workers have, as far as the bodies need them, such as `limiters`. */
export interface CheckReplayOptions extends CheckedRuntimeOptions {
  /** The store whose unfinished runs are replayed. Open it with `migrate: false`, so that the check changes nothing. */
  readonly store: Store;
  /** The code to check, as workers are given it. */
  readonly agents: NonNullable<RuntimeOptions["agents"]>;
  /** Only the sessions of this scope. By default, those of every scope. */
  readonly scope?: string | undefined;
  /** How many milliseconds the bodies of one session may take. Default 10,000. */
  readonly timeoutMs?: number | undefined;
}

export interface ReplayProblem extends Finding, SessionRef {}

export interface ReplayCheck {
  readonly ok: boolean;
  readonly problems: readonly ReplayProblem[];
  /** How many sessions were checked. */
  readonly sessions: number;
}

const optionsSchema = z.lazy(() =>
  z.strictObject({ ...sharedShape(), store: storeSchema, scope: z.optional(nameSchema) }),
);

type CheckSettings = Omit<z.output<typeof optionsSchema>, "scope">;

const SESSIONS_AT_ONCE = 16;
const PAGE = 256;
/** How often a session is read that its owner changes meanwhile. */
const MOST_READINGS = 5;

async function replaySession(
  { store, timeoutMs, ...given }: CheckSettings,
  ref: SessionRef,
  seq: number,
): Promise<Finding[]> {
  // Time goes on from the session's last message, so that no deadline stops an agent before it is replayed.
  const [last] = await store.events(ref, seq - 1, 1);
  const behind = last ? Date.now() - last.at : 0;
  const settings: Omit<Settings, "session"> = {
    ...given,
    clock: { ...systemClock, now: () => Date.now() - behind },
    ids: randomIds,
    // A body that has come to the end of its journal keeps its slot.
    concurrency: Infinity,
    onError() {},
  };
  const dryRun = new DryRun();
  const { ownership, close } = await openDraft(new DraftStore(ref, store, seq), settings, dryRun);
  const { session } = ownership;
  try {
    let end = performance.now() + timeoutMs;
    for (let round = 0, over = 0; over < 2 && !session.persistence?.failure; round++) {
      const resumed = dryRun.resumeMore(session);
      if (resumed) end = performance.now() + timeoutMs;
      else if (performance.now() > end) break;
      await pause(round);
      over = !resumed && dryRun.isOver(session) ? over + 1 : 0;
    }
    if (session.persistence?.failure) throw session.persistence.failure;
    return dryRun.findings(session);
  } finally {
    await close();
  }
}

function unreadable(error: unknown): Finding[] {
  if (!hasCode(error, "store_format")) throw error;
  return [{ kind: "unreadable", message: messageOf(error) }];
}

/**
 * With no lease, a session's owner may commit between two reads, and half of that commit can look like a problem. So
 * a finding counts if the session stood still meanwhile, or if each of several readings has it.
 */
async function checkSession(settings: CheckSettings, ref: SessionRef): Promise<Finding[]> {
  const read = async () => (await settings.store.sessions(ref.scope, ref.session))[0];
  let lasting: Finding[] | undefined;
  let before = await read();
  for (let readings = 1; before; readings++) {
    const found = await replaySession(settings, ref, before.seq).catch(unreadable);
    if (found.length === 0) return found;
    const after = await read();
    if (after?.seq === before.seq && after.updated_at === before.updated_at) return found;
    const sameAs =
      ({ kind, agent_id, message }: Finding) =>
      (other: Finding) =>
        other.kind === kind && (other.agent_id ?? other.message) === (agent_id ?? message);
    lasting = found.filter((finding) => lasting?.some(sameAs(finding)) ?? true);
    if (readings === MOST_READINGS) return lasting;
    before = after;
  }
  return [];
}

/**
 * Replays the unfinished runs of a store against `agents`, and says what would not go on as it was recorded. It writes
 * nothing, takes no lease, and runs no step, tool, model call or new child. Rejects if the store cannot be read.
 */
export async function checkReplay(options: CheckReplayOptions): Promise<ReplayCheck> {
  const { scope, ...settings } = validate(optionsSchema, options, "checkReplay options");
  // These throw for a wrong rule or a name that is taken twice, even if no run waits.
  new PolicyLayer(settings.policy);
  new Registry(settings.agents);
  const queue = new PQueue({ concurrency: SESSIONS_AT_ONCE });
  const check = async (ref: SessionRef): Promise<ReplayProblem[]> =>
    (await checkSession(settings, ref)).map((finding) => ({ ...ref, ...finding }));
  const problems: ReplayProblem[] = [];
  try {
    for (let after = 0, sessions = 0; ; ) {
      const page = await settings.store.unfinished({ scope, after, limit: PAGE });
      const found = await queue.addAll(
        page.map(
          ({ position: _, ...ref }) =>
            () =>
              check(ref),
        ),
      );
      for (const problem of found.flat()) problems.push(problem);
      sessions += page.length;
      if (page.length < PAGE) return { ok: problems.length === 0, problems, sessions };
      after = page.at(-1)?.position as number;
    }
  } finally {
    queue.clear();
    await queue.onIdle();
  }
}
