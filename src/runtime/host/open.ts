import * as z from "zod/mini";
import { PolicyLayer } from "../../policy/layer.ts";
import type { Lease, SessionRef, Store } from "../../store/store.ts";
import { watchFor } from "../../store/watch-for.ts";
import { noop, SealboxError } from "../../util/errors.ts";
import { shapeOf, validate } from "../../util/validate.ts";
import type { RuntimeOptions } from "../api/types.ts";
import { nameSchema, runtimeOptionsSchema, type Settings, scopeBudgetSchema } from "../kernel/options.ts";
import type { ScopeBudget } from "../kernel/parts/scope-account.ts";
import { own } from "./own.ts";
import type { DurableRuntime, OwnerTraits } from "./ownership.ts";

export type { DurableRuntime };

export interface OpenRuntimeOptions extends RuntimeOptions {
  /** Where the session is kept. Closing the runtime leaves it open. */
  readonly store: Store;
  /** A user or a workspace. It sees only its own sessions, requests and rules. Default `default`. */
  readonly scope?: string | undefined;
  /** Dollars for all the sessions of the scope together. Give every host the same. */
  readonly scopeBudget?: ScopeBudget | undefined;
}

export const storeSchema = z.lazy(() =>
  z.custom<Store>(
    (store) => typeof (store as Store | null)?.claim === "function",
    "expected a store, such as sqliteStore(file)",
  ),
);

const openSchema = z.lazy(() =>
  z.strictObject({
    ...shapeOf(runtimeOptionsSchema),
    store: storeSchema,
    scopeBudget: z.optional(scopeBudgetSchema),
    scope: z._default(nameSchema, "default"),
  }),
);

const TEMPORARY_OWNER_MS = 30_000;

/** Checks the options, and takes their session, which it creates if need be. */
export async function claimSession(
  options: OpenRuntimeOptions,
): Promise<{ store: Store; settings: Settings; lease: Lease }> {
  const { store, scope, ...settings } = validate(openSchema, options, "runtime options");
  // Throws for a wrong rule before the session is created or claimed.
  new PolicyLayer(settings.policy);
  const ref = { scope, session: settings.session };
  const claim = async (): Promise<Lease | undefined> => {
    const lease = await store.claim(ref, { create: true, temporary: false });
    if (lease !== "owned") return lease === "temporary" ? undefined : lease;
    throw new SealboxError(
      "session_busy",
      `Session "${ref.session}" has a live owner. Reach it through storeClient, or open another session.`,
    );
  };
  const lease = await watchFor(
    { store, ref, clock: settings.clock },
    `a client to let go of session "${ref.session}"`,
    claim,
    {
      timeoutMs: TEMPORARY_OWNER_MS,
    },
  );
  return { store, settings, lease };
}

/** @internal */
export async function openOwned(options: OpenRuntimeOptions, traits: OwnerTraits): Promise<DurableRuntime> {
  const { store, settings, lease } = await claimSession(options);
  return (await own(settings, store, lease, traits)).createRuntime();
}

/**
 * Opens or creates a session in a store, as its one owner. Named agents that were live when it was last
 * open are now `interrupted`, and run again once resumed. Throws `session_busy` if it has a live owner.
 */
export function openRuntime(options: OpenRuntimeOptions): Promise<DurableRuntime> {
  return openOwned(options, { opener: "program" });
}

/** If a session has no owner, owns it for a moment: recovers it, applies the commands that were posted, and releases it. */
export async function applyCommandsOffline(
  store: Store,
  ref: SessionRef,
  options: RuntimeOptions,
): Promise<void> {
  const settings = validate(
    runtimeOptionsSchema,
    { ...options, session: ref.session, onError: noop },
    "client options",
  );
  const lease = await store.claim(ref, { create: false, temporary: true });
  if (typeof lease !== "string") await (await own(settings, store, lease, { temporary: true })).suspend();
}
