// A transcript in words, for the terminal and the page to draw.

import type { ErrorInfo } from "../mailbox/record-schema.ts";
import { describeAttachment, withAttachments } from "../util/attachment-text.ts";
import { isRecord } from "../util/json.ts";
import { safeJson } from "../util/text.ts";
import { formatError } from "../views/errors.ts";
import { fateOf, formatCount, formatDuration, formatUsd, plural } from "../views/format.ts";
import { readablePreview } from "../views/preview.ts";
import type { EntryOf, TranscriptEntry } from "../views/transcript-types.ts";

/** A label, which may be empty, and its text. */
export type Detail = readonly [label: string, text: string];

/** Its texts are an agent's own, so whoever draws them has to escape them. */
export interface StoryStep {
  readonly seq: number;
  /** Since the first step, as in `+1.5s`. */
  readonly time: string;
  readonly title: string;
  /** Its duration, tokens and cost. */
  readonly facts: readonly string[];
  readonly failed: boolean;
  readonly details: readonly Detail[];
}

type Told = Pick<StoryStep, "title"> & Partial<Pick<StoryStep, "facts" | "failed" | "details">>;

const ONE_LINE = 100;

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  const compact = safeJson(value);
  return compact.length <= ONE_LINE ? compact : safeJson(value, 2);
}

const detail = (label: string, value: unknown): Detail[] =>
  value === undefined || value === "" ? [] : [[label, textOf(value)]];

function errorDetails(chain: readonly ErrorInfo[] = [], first = "error"): Detail[] {
  return chain.map((error, i) => [
    i === 0 ? first : "caused by",
    [formatError(error), ...(error.stack?.split("\n") ?? [])].join("\n"),
  ]);
}

/** A redactor may have returned anything, so no shape is taken for granted. */
function contentDetails(speaker: string, content: unknown): Detail[] {
  if (!Array.isArray(content)) return detail(speaker, content);
  return content.flatMap((part: unknown): Detail[] => {
    if (!isRecord(part)) return detail(speaker, part);
    switch (part.type) {
      case "text":
        return detail(speaker, part.text);
      case "reasoning":
        return detail("thought", part.text);
      case "tool_call":
        return detail("calls", `${textOf(part.name)} ${textOf(part.input ?? "")}`);
      case "tool_result":
        return detail("tool", part.result);
      case "file":
        return detail(speaker, `[file ${textOf(part.name ?? part.media_type ?? "")}]`);
      default:
        return detail(speaker, part.data ?? part);
    }
  });
}

/** A prompt repeats the model's earlier replies, which have their own entries, so only the first prompt shows them. */
function promptDetails({ prompt = [], repeated }: EntryOf<"model_call">): Detail[] {
  return prompt.flatMap((message: unknown): Detail[] => {
    if (!isRecord(message) || typeof message.role !== "string")
      return detail("prompt", message ?? "[redacted]");
    const told = repeated && message.role === "assistant";
    return told ? [] : contentDetails(message.role, message.content);
  });
}

function timeTaken({ duration_ms: ms }: { readonly duration_ms?: number }): string {
  return ms === undefined ? "not finished" : ms < 1000 ? `${Math.round(ms)}ms` : formatDuration(ms);
}

function modelCall(call: EntryOf<"model_call">, toolsShown: boolean): Told {
  const { usage, usd, repeated } = call;
  return {
    title: `model${call.model ? ` ${call.model}` : ""}${call.ok === false ? " failed" : ""}`,
    facts: [
      ...(call.prompt ? [timeTaken(call)] : []),
      ...(usage ? [`${formatCount(usage.input_tokens)} in, ${formatCount(usage.output_tokens)} out`] : []),
      ...(usage ? [usd === undefined ? "unpriced" : formatUsd(usd)] : []),
      ...(repeated ? [plural(repeated, "earlier message")] : []),
      ...(call.finish_reason ? [call.finish_reason] : []),
    ],
    failed: call.ok === false,
    details: [
      ...promptDetails(call).filter(([label]) => !(toolsShown && label === "tool")),
      ...contentDetails("reply", call.reply),
      ...errorDetails(call.error),
    ],
  };
}

function tell(entry: TranscriptEntry, before: TranscriptEntry | undefined): Told {
  switch (entry.type) {
    case "input":
      return { title: "input", details: detail("", entry.input) };
    case "value":
      return { title: "returned", details: detail("", entry.value) };
    case "progress":
      return { title: entry.text };
    case "text":
      return { title: entry.channel === "thought" ? "thinks" : "says", details: detail("", entry.text) };
    case "model_call":
      return modelCall(entry, before?.type === "tool_call" && "result" in before);
    case "tool_call":
      return {
        title: `tool ${entry.tool_name}${entry.ok === false ? " failed" : ""}`,
        facts: [entry.cut_off ? "cut off, so it may have run" : timeTaken(entry)],
        failed: entry.ok === false || entry.cut_off === true,
        details: [
          ...detail("input", entry.input),
          ...detail("result", entry.result),
          ...errorDetails(entry.error),
        ],
      };
    case "step":
      return {
        title: `step ${entry.step_id}${entry.ok ? "" : " failed"}`,
        facts: entry.duration_ms === undefined ? [] : [timeTaken(entry)],
        failed: !entry.ok,
        details: [...detail("result", entry.result), ...errorDetails(entry.error)],
      };
    case "error":
      return { title: "threw", failed: true, details: errorDetails(entry.error) };
    case "started":
      return { title: "started", facts: entry.retry_of ? [`a retry of ${entry.retry_of}`] : [] };
    case "tool_denied":
      return {
        title: `tool ${entry.tool_name} denied`,
        failed: true,
        details: [...detail("input", entry.input), ...detail("why", entry.why)],
      };
    case "request": {
      const { request } = entry;
      const waited =
        request.settled_at === undefined ? [] : [timeTaken({ duration_ms: request.settled_at - entry.at })];
      return {
        title: `${request.kind} ${request.title}`,
        facts: [request.id, ...waited],
        failed: request.answer?.behavior === "deny" || request.status === "expired",
        details: [
          ...detail("about", request.kind === "notification" ? "" : readablePreview(request)),
          ...detail("", request.kind === "notification" ? request.body : fateOf(request)),
          ...detail("answers", request.answer?.behavior === "allow" ? request.answer.answers : undefined),
        ],
      };
    }
    case "attachment":
      return { title: "attaches a file", details: detail("", describeAttachment(entry.attachment)) };
    case "mail":
      return {
        title: `mail from ${entry.from}`,
        details: detail("", withAttachments(entry.text, entry.attachments)),
      };
    case "mail_reply":
      return {
        title: "replies to mail",
        details: detail("", withAttachments(entry.text, entry.attachments)),
      };
    case "event":
      return { title: `takes the event "${entry.topic}"`, facts: [entry.event_id] };
    case "event_set_aside":
      return {
        title: `sets aside an event "${entry.topic}"`,
        facts: [entry.event_id],
        failed: true,
        details: detail("why", entry.why),
      };
    case "child":
      return { title: `spawns ${entry.label ?? entry.agent_type ?? "an agent"}`, facts: [entry.child_id] };
    case "interrupted":
      return { title: "interrupted", details: detail("", entry.reason) };
    case "ended": {
      const said = entry.error || (entry.status === "completed" && before?.type === "value");
      return {
        title: entry.status,
        facts: entry.stopped_by ? [entry.stopped_by] : [],
        failed: entry.status === "failed",
        details: [
          ...detail("", said ? "" : entry.summary),
          ...errorDetails(entry.error && [entry.error]),
          ...errorDetails(entry.causes, "caused by"),
        ],
      };
    }
    default:
      // A newer server may send a type that this version does not know.
      return { title: (entry as TranscriptEntry).type };
  }
}

export function storyOf(entries: readonly TranscriptEntry[]): StoryStep[] {
  const start = entries[0]?.at ?? 0;
  return entries.map((entry, i) => ({
    seq: entry.seq,
    time: `+${formatDuration(entry.at - start)}`,
    facts: [],
    failed: false,
    details: [],
    ...tell(entry, entries[i - 1]),
  }));
}
