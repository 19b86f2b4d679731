import { localClient } from "../../client/local.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { Envelope, Message } from "../../mailbox/schema.ts";
import { hostAccess } from "../../runtime/api/host-access.ts";
import { spawnOptionsSchema } from "../../runtime/kernel/options.ts";
import { parseWith } from "../../runtime/kernel/parts/definition.ts";
import { Registry } from "../../runtime/kernel/parts/registry.ts";
import { storableOutcome } from "../../runtime/verbs/outcomes.ts";
import type { Store } from "../../store/store.ts";
import { divert, wantsColor } from "../../ui/terminal/output.ts";
import { openScreen } from "../../ui/terminal/screen.ts";
import { renderTree } from "../../ui/terminal/tree.ts";
import { hasCode, messageOf, noop, SealboxError } from "../../util/errors.ts";
import { randomIds } from "../../util/ids.ts";
import { userName } from "../../util/user-name.ts";
import { validate } from "../../util/validate.ts";
import { formatSpend } from "../../views/format.ts";
import { blocks } from "../../views/requests.ts";
import { describeTerms } from "../../views/terms-text.ts";
import { checkPlace, chooseAgent, loadAgentFile } from "../hosting/agent-file.ts";
import { type HostedRuntime, host, whenIdle } from "../hosting/hosting.ts";
import { askByLines } from "../hosting/line-prompt.ts";
import { onStrayError } from "../hosting/stray-errors.ts";
import { applyApprove, denyForLackOfTerminal } from "../hosting/unattended.ts";
import { type StartFlags, scopeOf } from "../input/flags.ts";
import { limitsOf, policyOf } from "../input/policy-flags.ts";
import { pricesOf } from "../input/prices-flag.ts";
import { lineOf } from "../output/lines.ts";
import { describeOutcome, exitCodeOfOutcome, printValue } from "../output/outcome.ts";
import { hint, note, printJson, readers, usage } from "../output/print.ts";
import { openStore, type StoreLocation, storeLocationOf } from "../workspace/store-location.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

async function recordIn(flags: StartFlags): Promise<{ store: Store; location: StoreLocation } | undefined> {
  if (flags.store === false) return undefined;
  const location = storeLocationOf(flags);
  try {
    return { location, store: await openStore(location) };
  } catch (error) {
    // The driver is an optional dependency, and a run needs no store unless one was asked for.
    if (hasCode(error, "not_found") && flags.store === undefined)
      return void note(`This run is not stored. ${error.message}`);
    throw error instanceof SealboxError
      ? new SealboxError(error.code, `${error.message} To run without a store, add --no-store.`)
      : error;
  }
}

/** The stream for the live view: a terminal that `--json` is not writing to, if there is one. */
function terminalFor({ json }: StartFlags): NodeJS.WriteStream | undefined {
  const { stdin, stdout, stderr } = process;
  if (!stdin.isTTY || process.env.TERM === "dumb" || (json && stdout.isTTY)) return undefined;
  return [stdout, stderr].find((stream) => stream.isTTY);
}

function answerWithoutScreen(runtime: HostedRuntime, flags: StartFlags): (request: InboxRequest) => unknown {
  // A request that needs named people is left pending, for them to answer through the store.
  const deny = (request: InboxRequest): unknown =>
    request.terms && runtime.suspend ? leave(request) : denyForLackOfTerminal(runtime, request);
  const leave = (request: InboxRequest): void => {
    for (const line of describeTerms(request, Date.now())) note(line);
    hint(`sealbox allow ${request.id}, or sealbox deny ${request.id}`);
  };
  if (flags.approve !== "prompt" && !(process.stdin.isTTY && process.stderr.isTTY)) return deny;
  return askByLines(runtime, userName(flags), runtime.suspend ? leave : deny);
}

/** A request that waits for a person is left out, since the code that asks or denies it prints it. */
function needsAttention(message: Message): boolean {
  if (message.kind === "request_opened") return !blocks(message.request);
  return message.kind === "failed" || message.kind === "interrupted";
}

/** Shows the run until the returned function is called. */
function show(runtime: HostedRuntime, flags: StartFlags, stop: (reason: string) => void): () => void {
  const { json, approve } = flags;
  const output = terminalFor(flags);
  // With --json, stdout holds envelopes and nothing else.
  const undivert = json ? divert([process.stdout], (text) => process.stderr.write(text)) : noop;
  if (json) runtime.mailbox.subscribe((envelope) => void printJson(envelope), { after: 0 });
  applyApprove(runtime, approve, output ? undefined : answerWithoutScreen(runtime, flags));
  if (!output) {
    const seen = { tree: runtime.tree, requests: runtime.inbox };
    const print = (envelope: Envelope): void => {
      const { message } = envelope;
      // The first agent's result is printed whole when the run is over.
      const isResult = message.kind === "completed" && message.agent_id === runtime.session;
      const text = lineOf(
        isResult ? { ...envelope, message: { ...message, summary: "" } } : envelope,
        seen,
        false,
      );
      if (text && (!flags.quiet || needsAttention(message))) note(text);
    };
    if (!json) runtime.mailbox.subscribe(print);
    return undivert;
  }
  const closeScreen = openScreen({
    client: localClient(runtime),
    session: runtime.session,
    by: userName(flags),
    answers: approve !== "never",
    output,
    leave: "ctrl-c stop",
    onLeave: (key) => key === "ctrl-c" && stop("Interrupted with Ctrl-C."),
  });
  return () => {
    closeScreen();
    undivert();
    const options = {
      width: output.columns || 80,
      height: Math.max(3, (output.rows || 24) - 6),
      color: wantsColor(output),
    };
    output.write(`${renderTree(runtime, options).join("\n")}\n`);
    for (const { title, body } of runtime.inbox.list().filter(({ kind }) => kind === "notification"))
      note(`${title}${body && `: ${body}`}`);
  };
}

export async function run(file: string, args: string[], flags: StartFlags): Promise<number> {
  const launch = {
    others: [],
    cwd: process.cwd(),
    policy: policyOf(flags),
    approve: flags.approve,
    record: flags.record,
    prices: pricesOf(flags),
  };
  const limits = validate(spawnOptionsSchema, limitsOf(flags), "limits");
  const main = await loadAgentFile(file);
  checkPlace(main, scopeOf(flags));
  const name = chooseAgent(main, flags.agent);
  if (args.length > 0 && flags.input !== undefined)
    usage("Give the input as arguments or with --input, not both.");
  const input = flags.input === undefined ? args : flags.input;
  // The input is checked first, so that a wrong one leaves no session behind.
  await parseWith(new Registry(main.agents).get(name), "input", input);
  const stored = await recordIn(flags);
  const id = randomIds("agent");
  try {
    const onError = (error: unknown): void => note(`sealbox: ${messageOf(error)}`);
    const runtime = await host({
      launch: { ...launch, file: main.file },
      main,
      session: id,
      stored,
      onError,
    });
    let stopped = false;
    const stop = (reason: string): void => {
      if (stopped && reason.includes("Ctrl-C")) {
        hide();
        note(`Spent so far: ${formatSpend(runtime.meter.total())}.`);
        process.exit(1);
      }
      stopped = true;
      void runtime.close(reason);
    };
    for (const signal of STOP_SIGNALS)
      process.on(signal, () =>
        stop(signal === "SIGINT" ? "Interrupted with Ctrl-C." : `Stopped by ${signal}.`),
      );
    onStrayError((reason) => stop(reason));
    readers.on("gone", () => stop("Nothing reads its output any more."));
    process.once("beforeExit", () => stop("Every agent waits for something that nothing can bring about."));
    const hide = show(runtime, flags, stop);
    const agent = runtime.spawn(name, { ...limits, id, label: name, input });
    await whenIdle(runtime, false);
    const parked = runtime.tree.counts().interrupted > 0 && runtime.suspend && !stopped;
    // Suspending would replace the reason for which the agent parked itself.
    const asParked = parked && runtime.tree.status(id) === "interrupted" ? await agent.wait() : undefined;
    const closing = parked
      ? runtime.suspend?.()
      : runtime.close("It parked itself, and no store is there to resume it from.");
    const failure = await closing?.catch((error: unknown) => error ?? true);
    hide();
    const outcome = storableOutcome(asParked ?? (await agent.wait()), {
      ...hostAccess(runtime).limits,
      valueBytes: Infinity,
    });
    if (!flags.json) printValue(outcome.value);
    if (outcome.status !== "completed" || outcome.value_unavailable) note(describeOutcome(outcome));
    note(`Spent ${formatSpend(runtime.meter.total())}.`);
    if (stored && !failure)
      hint(
        parked
          ? `sealbox ls ${id}, then sealbox resume AGENT`
          : `sealbox ${outcome.status === "failed" ? "show" : "cost"} ${id}`,
      );
    if (failure && !hostAccess(runtime).storeFailed) throw failure;
    return failure || stopped ? 1 : exitCodeOfOutcome(outcome);
  } finally {
    await stored?.store.close();
  }
}
