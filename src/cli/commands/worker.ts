import { once } from "node:events";
import type { Runtime, RuntimeOptions } from "../../runtime/api/types.ts";
import { startWorker, type WorkerOptions } from "../../runtime/host/worker/worker.ts";
import { messageOf } from "../../util/errors.ts";
import { plainLine } from "../../util/text.ts";
import { checkPlace, loadAgentFile } from "../hosting/agent-file.ts";
import { type CommonFlags, type PolicyFlags, type StartFlags, scopeOf } from "../input/flags.ts";
import { mergePolicies, policyOf } from "../input/policy-flags.ts";
import { mergePrices, pricesOf } from "../input/prices-flag.ts";
import { note, printJson, printText, usage, withoutPasswords } from "../output/print.ts";
import { inWorkspace } from "../workspace/workspace.ts";

interface WorkerFlags
  extends CommonFlags,
    Omit<PolicyFlags, "approve">,
    Pick<StartFlags, "record" | "prices"> {
  readonly allScopes?: boolean;
  readonly maxSessions?: number;
  readonly maxPerScope?: number;
  readonly idle?: number;
  readonly retain?: number;
  readonly grace?: number;
}

const stopSignal = (): Promise<unknown> =>
  Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));

/** Prints a line when the worker takes a session, and another when it is done with it. */
function logSession({ session, mailbox }: Runtime, scope: string, flags: WorkerFlags): void {
  const name = flags.allScopes ? `${scope} ${session}` : session;
  const log = (event: "took" | "left"): unknown =>
    flags.json
      ? printJson({ event, scope, session, at: Date.now() })
      : printText(`${new Date().toISOString()} ${event} ${plainLine(name)}`);
  log("took");
  mailbox.signal.addEventListener("abort", () => log("left"));
}

export async function worker(file: string, flags: WorkerFlags): Promise<number> {
  if (flags.maxSessions === 0) usage("--max-sessions starts at 1.");
  if (flags.maxPerScope === 0) usage("--max-per-scope starts at 1.");
  const loaded = await loadAgentFile(file);
  checkPlace(loaded, flags.allScopes ? undefined : scopeOf(flags));
  const { agents, options } = loaded;
  const { session: _, ...settings }: RuntimeOptions & Partial<WorkerOptions> = options;
  const names = Object.keys(agents).join(", ");
  if (!names) usage(`${file} exports no agent. Add a default export, or \`agents\`.`);
  const policy = mergePolicies(options.policy, policyOf(flags));
  const prices = mergePrices(options.prices, pricesOf(flags));
  return inWorkspace(
    flags,
    async ({ store, scope }) => {
      const stopped = stopSignal();
      const running = await startWorker({
        onError: (error) => note(`sealbox: ${withoutPasswords(messageOf(error))}`),
        ...settings,
        graceMs: flags.grace ?? options.graceMs,
        agents,
        policy,
        prices,
        record: options.record || flags.record,
        store,
        scope: flags.allScopes ? undefined : scope,
        maxSessions: flags.maxSessions ?? settings.maxSessions,
        maxPerScope: flags.maxPerScope ?? settings.maxPerScope,
        idleMs: flags.idle ?? settings.idleMs,
        retainMs: flags.retain ?? settings.retainMs,
        onOpen(runtime, itsScope) {
          logSession(runtime, itsScope, flags);
          return settings.onOpen?.(runtime, itsScope);
        },
      });
      const served = flags.allScopes ? "every scope" : `the scope "${scope}"`;
      note(`Working on ${served} with the agents ${names}. Ctrl-C or SIGTERM stops it.`);
      await stopped;
      note("Stopping. Running tools get their grace; another signal ends it at once.");
      // Exiting at once loses nothing, but a person is later asked whether to repeat each tool that was running.
      void stopSignal().then(() => process.exit(1));
      await running.stop();
      return 0;
    },
    true,
  );
}
