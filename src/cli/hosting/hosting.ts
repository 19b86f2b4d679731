import type { PolicyOptions } from "../../policy/layer.ts";
import type { PriceTable } from "../../pricing/price-table.ts";
import { hostAccess } from "../../runtime/api/host-access.ts";
import { createRuntime } from "../../runtime/api/runtime.ts";
import type { Runtime } from "../../runtime/api/types.ts";
import type { Owner } from "../../runtime/host/commands.ts";
import { openOwned } from "../../runtime/host/open.ts";
import { startSessionWorker } from "../../runtime/host/worker/session-worker.ts";
import { row } from "../../store/rows.ts";
import type { Store } from "../../store/store.ts";
import type { PolicyFlags } from "../input/flags.ts";
import { mergePolicies } from "../input/policy-flags.ts";
import { mergePrices } from "../input/prices-flag.ts";
import type { StoreLocation } from "../workspace/store-location.ts";
import type { FileAgent } from "./agent-file.ts";
import { type AgentFile, chooseAgent, loadAgentFile } from "./agent-file.ts";

/** What it takes to run a session again in a new process. It is stored as the session's note `launch`. */
export interface Launch {
  readonly file: string;
  /** Files that agents of the session have spawned from. */
  readonly others: readonly string[];
  readonly cwd: string;
  readonly policy: PolicyOptions;
  readonly approve?: PolicyFlags["approve"];
  readonly record?: boolean | undefined;
  readonly prices?: PriceTable | undefined;
}

export type HostedRuntime = Runtime & { suspend?(): Promise<void> };

interface HostOptions {
  readonly launch: Launch;
  readonly main: AgentFile;
  readonly session: string;
  /** Given for a background process, which is the session's worker. It is called before the agents go on. */
  readonly onOpen?: (runtime: HostedRuntime) => void;
  readonly stored: { readonly store: Store; readonly location: StoreLocation } | undefined;
  readonly onError: (error: unknown) => void;
}

/** Agents of other files are registered under the file's path too, since their names may be taken. */
function namesOf({ file, agents }: AgentFile): [string, FileAgent][] {
  return Object.entries(agents).flatMap(([name, body]): [string, FileAgent][] => [
    [`${file}#${name}`, body],
    [name, body],
  ]);
}

/** A runtime for the agents of a file, on the store if there is one. */
export async function host({
  launch,
  main,
  session,
  onOpen,
  stored,
  onError,
}: HostOptions): Promise<HostedRuntime> {
  const others = [...launch.others];
  const earlier = await Promise.all(others.map(loadAgentFile));
  const agents = { ...Object.fromEntries(earlier.toReversed().flatMap(namesOf)), ...main.agents };
  const options = {
    attended: !onOpen,
    onError,
    ...main.options,
    // The file's own `record` may have a redactor, which the flag must not replace.
    record: main.options.record || launch.record,
    prices: mergePrices(main.options.prices, launch.prices),
    session,
    agents,
    policy: mergePolicies(main.options.policy, launch.policy),
  };
  if (!stored) return createRuntime(options);
  const { store, location } = stored;
  const save = (): Promise<void> =>
    store.write(location.scope, [row(session, "note", "launch", { data: { ...launch, others } })]);
  const load: Owner["load"] = async (file, name, registry) => {
    const loaded = file === main.file ? main : await loadAgentFile(file);
    const chosen = chooseAgent(loaded, name || undefined);
    if (loaded === main) return chosen;
    for (const [key, body] of namesOf(loaded)) registry.add(key, body);
    if (!others.includes(file) && others.push(file)) await save();
    return `${file}#${chosen}`;
  };
  // A program that an agent starts inherits these, so `sealbox` finds the same store and session there.
  Object.assign(process.env, {
    SEALBOX_STORE: location.store,
    SEALBOX_SCOPE: location.scope,
    SEALBOX_SESSION: session,
  });
  const withStore = { ...options, store, scope: location.scope };
  const runtime = await (onOpen
    ? startSessionWorker(withStore, { load, onOpen })
    : openOwned(withStore, { load, opener: "command line" }));
  await save();
  return runtime;
}

/**
 * Resolves once no agent is working, or the runtime has closed. With `parkedToo`, it also waits for agents
 * that have parked themselves: their body is suspended in memory, and would be lost if this process ended.
 */
export function whenIdle(runtime: Runtime, parkedToo: boolean): Promise<void> {
  const access = hostAccess(runtime);
  const busy = (): boolean => access.hasAgentAtWork() || (parkedToo && access.hasAgentInBody());
  return new Promise((resolve) => {
    const check = (): void => {
      const { pending, running, waiting } = runtime.tree.counts();
      if (runtime.mailbox.sealed || (pending + running + waiting === 0 && !busy())) resolve();
    };
    runtime.tree.subscribe(check);
    runtime.mailbox.signal.addEventListener("abort", check);
    check();
  });
}
