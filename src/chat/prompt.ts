import type { InboxRequest } from "../mailbox/request-schema.ts";
import { clip, visibleLine } from "../util/text.ts";
import { offers } from "../views/format.ts";
import { formatExecution } from "../views/grants.ts";
import { asEdited } from "../views/terms.ts";
import type { OutboundMessage } from "./channel.ts";
import { formatContent } from "./content.ts";
import {
  formatChoices,
  formatFate,
  formatHeading,
  formatOutcome,
  formatStanding,
  line,
  lines,
  optionLabelsOf,
  tagOf,
} from "./format.ts";
import { suggestedRuleOf } from "./grants.ts";
import { splitLabelled } from "./split.ts";

/** How many messages' worth of text a prompt shows unasked, and how many after `more` or `show`. */
const PROMPT_MESSAGES = 3;
const REQUESTED_MESSAGES = 40;
const MAX_OPTION_BUTTONS = 6;
const MAX_LABEL = 40;

/** A button's label and what it sends: a keyword such as "allow", or the index of an option. */
type Choice = readonly [label: string, choice: string | number];

/** The messages that show a request, in order. The last one has the buttons. */
export interface Rendering {
  readonly messages: readonly OutboundMessage[];
  /** Whether they hold all of the request. If not, they offer no way to allow it. */
  readonly complete: boolean;
}

export interface PromptOptions {
  /** The agent that asks and those above it. */
  readonly lineage: string;
  readonly maxLength: number;
  readonly now: number;
  /** Whether replies are read. */
  readonly answerable: boolean;
  /** The keyword with which a person asked for all of it. `show` also unmasks secrets. */
  readonly requested?: "more" | "show" | undefined;
}

/** Like `clip`, but keeps the end: in `lead › builder`, the agent that asks comes last. */
function clipStart(text: string, limit: number): string {
  return text.length <= limit ? text : `…${text.slice(1 - limit).replace(/^[\udc00-\udfff]/, "")}`;
}

function choicesOf(request: InboxRequest): Choice[] {
  const { kind } = request;
  if (kind === "notification") return [["Dismiss", "dismiss"]];
  const labels = optionLabelsOf(request).map(visibleLine);
  // Two options may differ only in what a button has no room for. Their numbers then tell them apart.
  const numbered = labels.some((label) => label.length > MAX_LABEL);
  const choices: (Choice | false)[] = [
    (kind === "approval" ? offers(request, "allow") : kind !== "question") && ["Allow", "allow"],
    kind === "approval" && offers(request, "schedule") && ["Allow for this schedule", "schedule"],
    kind === "approval" && offers(request, "always") && ["Always allow", "always"],
    suggestedRuleOf(request) !== undefined && ["Allow rule", "rule"],
    ...(labels.length > MAX_OPTION_BUTTONS - (kind === "plan" ? 1 : 0) ? [] : labels).map(
      (label, i): Choice => [clip(numbered ? `${i + 1}. ${label}` : label, MAX_LABEL), i],
    ),
    ["Deny", "deny"],
    ["Show all", "show"],
  ];
  return choices.filter((choice) => choice !== false);
}

/** What ends a prompt that shows only the start of its request. */
function cutEnding({ kind }: InboxRequest, canShowMore: boolean): { footer: string; choices: Choice[] } {
  const [label, keyword] = kind === "notification" ? ["Dismiss", "dismiss"] : ["Deny", "deny"];
  const [notice, keywords] = canShowMore
    ? ['Only the start is shown. Reply "more" to read all of it first.', `more · ${keyword}`]
    : ["Only the start is shown: it is too long for a chat. Read and answer it elsewhere.", keyword];
  const more: Choice[] = canShowMore ? [["Read all", "more"]] : [];
  return { footer: lines(notice, `Reply: ${keywords}`), choices: [...more, [label, keyword]] };
}

/** Whether the request's prompt shows all of it without being asked to. */
export function fitsInPrompt(request: InboxRequest, maxLength: number): boolean {
  return formatContent(request).length <= PROMPT_MESSAGES * maxLength;
}

/** Whether all of the request is posted when someone asks for it. */
export function fitsInChat(request: InboxRequest, maxLength: number): boolean {
  return formatContent(request).length <= REQUESTED_MESSAGES * maxLength;
}

/** The reply to someone who tries to allow a request of which only the start has been shown. */
export function formatNotShown(request: InboxRequest, maxLength: number): string {
  const { footer } = cutEnding(request, fitsInChat(request, maxLength));
  return lines(`${tagOf(request.id)} is still pending.`, footer);
}

export function renderPrompt(request: InboxRequest, options: PromptOptions): Rendering {
  const { lineage, maxLength, answerable, requested, now } = options;
  const content = formatContent(request, requested === "show");
  const from = `From: ${clipStart(lineage, 120)} in ${line(request.session, 40)}`;
  const text = lines(formatHeading(request), from, content, formatStanding(request, now));
  const pending = request.status === "pending";
  const buttonsOf = (choices: readonly Choice[]): OutboundMessage["buttons"] =>
    answerable && pending
      ? choices.map(([label, choice]) => ({
          label,
          value: [request.id, choice, request.revision ?? []].flat().join(" "),
        }))
      : undefined;

  const canShowAll = content.length <= REQUESTED_MESSAGES * maxLength;
  if (requested ? canShowAll : content.length <= PROMPT_MESSAGES * maxLength) {
    const footer = answerable ? `Reply: ${formatChoices(asEdited(request))}` : "Replies here are not read.";
    const parts = splitLabelled(
      lines(text, pending ? footer : formatFate(request)),
      tagOf(request.id),
      maxLength,
    );
    const last = { text: parts.pop() as string, buttons: buttonsOf(choicesOf(asEdited(request))) };
    return { messages: [...parts.map((part) => ({ text: part })), last], complete: true };
  }
  const { footer, choices } = cutEnding(request, canShowAll);
  const ending = answerable ? footer : "Only the start is shown. Replies here are not read.";
  const start = clip(text, maxLength - ending.length - 1);
  return { messages: [{ text: lines(start, ending), buttons: buttonsOf(choices) }], complete: false };
}

/** What a prompt is edited to once its request is settled. It keeps the input, where that fits in the one message. */
export function renderClosedPrompt(
  id: string,
  request: InboxRequest | undefined,
  maxLength: number,
): OutboundMessage {
  const whole = request && lines(formatHeading(request), formatContent(request), formatFate(request));
  if (whole && whole.length <= maxLength) return { text: whole };
  const outcome = formatOutcome(id, request);
  if (outcome.length <= maxLength) return { text: outcome };
  // Whether the call ran comes last, and must survive the cut.
  const ending = lines(request && line(formatExecution(request), 200), 'Reply "show" for the rest.');
  return { text: lines(clip(outcome, maxLength - ending.length - 1), ending) };
}
