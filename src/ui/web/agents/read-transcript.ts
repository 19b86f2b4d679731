import type { SessionClient } from "../../../client/types.ts";
import type { Attachment } from "../../../mailbox/attachment-schema.ts";
import type { TranscriptEntry } from "../../../views/transcript-types.ts";
import { type StoryStep, storyOf } from "../../story.ts";

/** How many of the latest entries are read again although they look finished: text grows, and a cost comes late. */
const REREAD = 20;

export interface Transcript {
  readonly entries: readonly TranscriptEntry[];
  readonly steps: readonly StoryStep[];
  readonly attachments: readonly Attachment[];
  readonly truncated: boolean;
}

function isOpen(entry: TranscriptEntry): boolean {
  if (entry.type === "request") return entry.request.status === "pending";
  return (
    (entry.type === "tool_call" || (entry.type === "model_call" && entry.prompt !== undefined)) &&
    entry.ok === undefined
  );
}

function attachmentsOf(entry: TranscriptEntry): readonly Attachment[] {
  if (entry.type === "attachment") return [entry.attachment];
  if (entry.type === "request") return entry.request.answer?.attachments ?? [];
  return ((entry.type === "mail" || entry.type === "mail_reply") && entry.attachments) || [];
}

/** An agent's whole transcript. Of one that was read before, only the part that may have changed is fetched and told again. */
export async function readTranscript(
  session: SessionClient,
  agent: string,
  before: Transcript | undefined,
): Promise<Transcript> {
  const { entries: old = [], steps: told = [] } = before ?? {};
  const firstOpen = old.findIndex(isOpen);
  const kept = Math.max(0, Math.min(old.length - REREAD, firstOpen < 0 ? Infinity : firstOpen));
  let entries = old.slice(0, kept);
  let truncated = false;
  for (let after: number | undefined = entries.at(-1)?.seq ?? 0; after !== undefined; ) {
    const page = await session.transcript(agent, { after, limit: 10_000 });
    entries = entries.concat(page.entries);
    truncated = page.truncated === true;
    after = page.next;
  }
  // `storyOf` needs the first entry, from which times count, and the entry just before the new ones.
  const context = kept > 0 ? ([entries[0], entries[kept - 1]] as TranscriptEntry[]) : [];
  const steps = told
    .slice(0, kept)
    .concat(storyOf([...context, ...entries.slice(kept)]).slice(context.length));
  const attachments = new Map(entries.flatMap(attachmentsOf).map((each) => [each.id + each.name, each]));
  return { entries, steps, attachments: [...attachments.values()], truncated };
}
