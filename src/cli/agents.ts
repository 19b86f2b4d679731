import { Remote } from "../client/remote.ts";
import type { Outcome, Reply } from "../runtime/types.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import { formatDuration } from "../views/format.ts";
import type { CommonFlags, WaitFlags } from "./flags.ts";
import { findAgent, findRow, handleOf, type Target } from "./ids.ts";
import { MAIL_BYTES, readInput } from "./input.ts";
import { hint, note, printJson, printOutcome, printText, usage, word } from "./print.ts";
import { resumeAnywhere, waitReviving } from "./revive.ts";
import { inWorkspace, type Workspace } from "./workspace.ts";

/** An agent that ignores its signal ends after the grace, 5 s by default. */
const CANCEL_MS = 10_000;

const named = (target: Target): string => word(handleOf(target));

function showOutcome(target: Target, outcome: Outcome, { json }: CommonFlags): number {
  const code = printOutcome(outcome, json);
  const next =
    outcome.status === "interrupted" ? "resume" : outcome.status === "completed" ? "cost" : "watch";
  hint(`sealbox ${next} ${named(target)}`);
  return code;
}

/** Rewords a time-out with the command that waits again, and what may be holding the agent up. */
async function timing<T>(
  { host }: Workspace,
  target: Target,
  again: string,
  { timeout }: WaitFlags,
  waiting: Promise<T>,
): Promise<T> {
  try {
    return await waiting;
  } catch (error) {
    if (!hasCode(error, "timeout")) throw error;
    const [request] = await host.inbox.list({
      status: "pending",
      session: target.session,
      under: target.agent,
      limit: 1,
    });
    const held = request ? ` A request is pending: sealbox inbox ${request.id}.` : "";
    throw new SealboxError(
      "timeout",
      `Timed out after ${formatDuration(timeout)}. Nothing was cancelled.${held} To wait again: sealbox wait ${again}`,
    );
  }
}

export async function finishWaiting(workspace: Workspace, target: Target, flags: WaitFlags): Promise<number> {
  const outcome = await timing(
    workspace,
    target,
    named(target),
    flags,
    waitReviving(workspace, target, { timeoutMs: flags.timeout }),
  );
  return showOutcome(target, outcome, flags);
}

async function finishAsking(
  workspace: Workspace,
  target: Target,
  id: string,
  flags: WaitFlags,
): Promise<number> {
  const done = new AbortController();
  const { signal } = done;
  const replied = workspace.client
    .session(target.session)
    .waitReply(target.agent, id, { signal, timeoutMs: flags.timeout });
  const answered = (await workspace.host.session(target.session).mail(target.agent)).some(
    (mail) => mail.id === id && mail.state === "replied",
  );
  const revived = answered
    ? replied
    : waitReviving(workspace, target, { signal }, workspace.host).then(() => replied);
  let result: Reply;
  try {
    result = await timing(workspace, target, `--message ${id}`, flags, Promise.race([replied, revived]));
  } finally {
    done.abort();
    await Promise.allSettled([replied, revived]);
  }
  return showReply(target, id, result, flags);
}

function showReply(target: Target, id: string | undefined, result: Reply, flags: CommonFlags): number {
  if (flags.json) printJson({ mail_id: id, ...result });
  else if (result.outcome) printOutcome(result.outcome, false);
  else printText(result.reply);
  if (result.outcome) note("It ended without replying.");
  hint(`sealbox ${result.outcome ? "watch" : "ask"} ${named(target)}`);
  return result.outcome && result.outcome.status !== "completed" ? 1 : 0;
}

async function mail(
  given: string,
  typed: string | undefined,
  flags: CommonFlags,
  asks: boolean,
  then: (workspace: Workspace, target: Target, id: string) => Promise<number>,
): Promise<number> {
  const text =
    (await readInput(typed, "message", MAIL_BYTES)) ?? usage("Give the message, as an argument or on stdin.");
  return inWorkspace(flags, async (workspace) => {
    const { store, scope, actor } = workspace;
    const target = await findAgent(workspace, given);
    const id = await new Remote(store, { scope, session: target.session }).post<string>({
      op: "send",
      as: actor,
      agent: target.agent,
      text,
      asks,
    });
    return then(workspace, target, id);
  });
}

export function send(given: string, text: string | undefined, flags: CommonFlags): Promise<number> {
  return mail(given, text, flags, false, async (_, { agent }, id) => {
    if (flags.json) printJson({ mail_id: id, agent_id: agent });
    else printText(id);
    hint(`sealbox wait --message ${id}`);
    return 0;
  });
}

export function ask(given: string, text: string | undefined, flags: WaitFlags): Promise<number> {
  return mail(given, text, flags, true, async (workspace, target, id: string | undefined) => {
    if (id === undefined)
      return showReply(
        target,
        id,
        { outcome: await workspace.host.session(target.session).wait(target.agent) },
        flags,
      );
    note(`Sent ${id}.`);
    return finishAsking(workspace, target, id, flags);
  });
}

export function wait(
  given: string | undefined,
  flags: WaitFlags & { readonly message?: string },
): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    if (flags.message === undefined)
      return finishWaiting(
        workspace,
        await findAgent(workspace, given ?? usage("Name an agent, or give --message ID.")),
        flags,
      );
    const { session, agent, key } = await findRow(workspace, "mail", flags.message);
    if (given !== undefined && (await findAgent(workspace, given)).agent !== agent)
      usage(`Message ${key} went to ${agent}. Leave the agent out.`);
    return finishAsking(workspace, { session, agent }, key, flags);
  });
}

/** The outcome, if there is one within `timeoutMs`. */
function peek(
  { host }: Workspace,
  { session, agent }: Target,
  timeoutMs: number,
): Promise<Outcome | undefined> {
  return host
    .session(session)
    .wait(agent, { timeoutMs })
    .catch((error: unknown) => (hasCode(error, "timeout") ? undefined : Promise.reject(error)));
}

function showUnderWay(target: Target, status: string, { json }: CommonFlags): void {
  if (json) printJson({ agent_id: target.agent, status });
  else printText(`${target.agent} is ${status}.`);
  hint(`sealbox wait ${named(target)}`);
}

export function cancel(given: string, flags: CommonFlags & { readonly reason?: string }): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const target = await findAgent(workspace, given);
    await workspace.client.session(target.session).cancel(target.agent, flags.reason);
    const outcome = await peek(workspace, target, CANCEL_MS);
    if (outcome) showOutcome(target, outcome, flags);
    else showUnderWay(target, "stopping", flags);
    return 0;
  });
}

export function resume(given: string, input: string | undefined, flags: CommonFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const target = await findAgent(workspace, given);
    const outcome = await peek(workspace, target, 0);
    if (outcome?.status === "interrupted") await resumeAnywhere(workspace, target, input, workspace.client);
    if (outcome && outcome.status !== "interrupted") showOutcome(target, outcome, flags);
    else showUnderWay(target, "running", flags);
    return 0;
  });
}
