import { StoredSession } from "../../client/stored-session.ts";
import type { Reply } from "../../runtime/kernel/parts/types.ts";
import { describeAttachment } from "../../util/attachment-text.ts";
import { MAIL_BYTES } from "../../util/limits.ts";
import { userName } from "../../util/user-name.ts";
import { startingClient } from "../hosting/starting-client.ts";
import { type AttachFlags, readAttachments, storeAttachments } from "../input/attach-flag.ts";
import type { CommonFlags, WaitFlags } from "../input/flags.ts";
import { readInput } from "../input/stdin.ts";
import { printOutcome } from "../output/outcome.ts";
import { hint, note, printJson, printText, usage } from "../output/print.ts";
import { findAgent, findRow, type Target } from "../workspace/ids.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";
import { explainTimeout, finishWaiting, shellId } from "./waiting.ts";

async function finishAsking(
  workspace: Workspace,
  target: Target,
  id: string,
  flags: WaitFlags,
): Promise<number> {
  const replied = startingClient(workspace, true)
    .session(target.session)
    .waitReply(target.agent, id, { timeoutMs: flags.timeout });
  const result = await explainTimeout(workspace, target, `--message ${id}`, flags, replied);
  return showReply(target, id, result, flags);
}

function showReply(target: Target, id: string | undefined, result: Reply, flags: CommonFlags): number {
  if (flags.json) printJson({ mail_id: id, ...result });
  else if (result.outcome) printOutcome(result.outcome, false);
  else printText(result.reply);
  for (const file of result.attachments ?? []) note(`Attached: ${describeAttachment(file)}`);
  if (result.outcome) note("It ended without replying.");
  hint(`sealbox ${result.outcome ? "watch" : "ask"} ${shellId(target)}`);
  return result.outcome && result.outcome.status !== "completed" ? 1 : 0;
}

async function mail(
  given: string,
  typed: string | undefined,
  flags: CommonFlags & AttachFlags & { readonly key?: string },
  asks: boolean,
  then: (workspace: Workspace, target: Target, id: string) => Promise<number>,
): Promise<number> {
  const uploads = await readAttachments(flags);
  const text =
    (await readInput(typed, "mail", MAIL_BYTES)) ??
    usage("Give the mail's text, as an argument or on stdin.");
  return inWorkspace(flags, async (workspace) => {
    const { store, scope, actor } = workspace;
    const target = await findAgent(workspace, given);
    // An agent that has ended refuses the mail, so its attachments are not stored: nothing would refer to them.
    const [row] =
      uploads.length > 0
        ? await store.find(scope, { session: target.session, kind: "agent", key: target.agent })
        : [];
    const attachments =
      row?.state === "ended"
        ? undefined
        : await storeAttachments(workspace.client.session(target.session), uploads);
    const id = await new StoredSession(store, { scope, session: target.session }).post<string>({
      op: "send",
      as: actor,
      agent: target.agent,
      text,
      asks,
      key: flags.key,
      by: userName(flags),
      attachments,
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
