import { wholeTranscript } from "../../client/whole-transcript.ts";
import { formatSpend } from "../../views/format.ts";
import { createViews } from "../../views/views.ts";
import { startingClient } from "../hosting/starting-client.ts";
import type { CommonFlags } from "../input/flags.ts";
import { hint, note, shellQuote } from "../output/print.ts";
import { printTranscript, type TranscriptFlags } from "../output/transcript.ts";
import { findAgent, handleOf } from "../workspace/ids.ts";
import { inWorkspace } from "../workspace/workspace.ts";

export function show(given: string, flags: CommonFlags & TranscriptFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const target = await findAgent(workspace, given);
    const session = workspace.client.session(target.session);
    printTranscript((await wholeTranscript(session, target.agent)).entries, flags);
    const { tree, meter } = createViews(await session.snapshot());
    const [own, all] = [meter.own(target.agent), meter.subtree(target.agent)];
    if (own.calls > 0) note(`Spent ${formatSpend(own)}.`);
    if (all.calls > own.calls) note(`With the agents below it: ${formatSpend(all)}.`);
    const status = tree.status(target.agent);
    const actions = await startingClient(workspace).session(target.session).actions(target.agent);
    const way = status === "failed" ? actions.retry : status === "interrupted" ? actions.resume : undefined;
    if (way && !way.possible) note(way.why);
    const failed = tree.children(target.agent).find((id) => tree.status(id) === "failed");
    const next = shellQuote(handleOf({ ...target, agent: failed ?? target.agent }));
    hint(failed === undefined ? `sealbox ls ${next}` : `sealbox show ${next}, which failed`);
    return 0;
  });
}
