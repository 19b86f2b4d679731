import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { visibleLine, visibleText } from "../../util/text.ts";
import type { TreeView } from "../../views/card.ts";
import { fateOf, fieldsOf, lineageOf, titleOf } from "../../views/format.ts";
import { consequencesOf, formatMasked, summaryOf } from "../../views/grants.ts";
import { asEdited } from "../../views/terms.ts";
import { describeTerms } from "../../views/terms-text.ts";
import { line, type RenderOptions, type Style, wrap } from "./line.ts";

/**
 * A request in full: who asks, what for, why, its questions or modes, and who may answer.
 * Nothing is clipped, and invisible characters are spelled out. With a `tree`, agents are named by their labels.
 */
export function renderRequest(request: InboxRequest, options: RenderOptions, tree?: TreeView): string[] {
  return [
    ...renderAsked(asEdited(request), options, tree),
    ...renderTerms(request, options),
    ...renderChoices(request, options),
  ];
}

/** The questions with their options, or the modes of a plan. */
function renderChoices(request: InboxRequest, options: RenderOptions): string[] {
  const questions = (request.questions ?? []).flatMap(
    ({ id, text, options: choices = [], multi, initial }) => [
      `${id}: ${text}${multi ? " (several, with commas)" : ""}${initial ? ` [${initial}]` : ""}`,
      ...choices.map(
        ({ label, description }, i) => `  ${i + 1} ${label}${description ? `: ${description}` : ""}`,
      ),
    ],
  );
  const modes =
    request.kind === "plan" && request.options.length > 0 ? [`modes: ${request.options.join(", ")}`] : [];
  return [...questions, ...modes]
    .flatMap((text) => wrap(visibleLine(text), options.width))
    .map((part) => line([part], options));
}

export function renderTerms(request: InboxRequest, options: RenderOptions): string[] {
  return describeTerms(request, options.now ?? Date.now())
    .flatMap((text) => wrap(text, options.width))
    .map((part) => line([[part, "cyan"]], options));
}

/** The part of a request that does not change while it waits. */
export function renderAsked(request: InboxRequest, options: RenderOptions, tree?: TreeView): string[] {
  const block = (text: string, style?: Style, margin = ""): string[] =>
    wrap(text, options.width - margin.length).map((part) =>
      line(
        [
          [margin, "dim"],
          [part, style],
        ],
        options,
      ),
    );
  const { kind, body, why, input, path, writable, touches } = request;
  const fields = kind === "directory" ? fieldsOf({ path, writable }) : fieldsOf(input);
  return [
    ...block(titleOf(request), "bold"),
    ...block(`${kind} from ${lineageOf(request, tree)}`, "dim"),
    ...(kind === "approval" ? block(visibleLine(why), "dim") : []),
    ...(request.masked ? block(formatMasked(request), "yellow") : []),
    ...(body ? block(visibleText(body), undefined, "> ") : []),
    // Short values come first, so that a long one cannot push them out of sight.
    ...fields
      .sort(([, a], [, b]) => Number(a.length > 200) - Number(b.length > 200))
      .flatMap(([name, text]) =>
        text.includes("\n")
          ? [...block(`${name}:`, "cyan"), ...block(text, undefined, "│ ")]
          : block(`${name}: ${text}`, undefined, "│ "),
      ),
    ...Object.entries({
      runs: touches?.commands,
      reads: touches?.reads,
      writes: touches?.writes,
      lists: touches?.lists,
    }).flatMap(([verb, list = []]) => list.flatMap((each) => block(`${verb} ${visibleLine(each)}`))),
  ];
}

/** What became of a settled request: who answered, what that granted, and whether its call ran. */
export function renderOutcome(request: InboxRequest, options: RenderOptions): string[] {
  const paragraphs = [`${summaryOf(request)}: ${visibleLine(fateOf(request))}`, ...consequencesOf(request)];
  const style =
    request.answer?.behavior === "allow" && request.execution?.status === "not_run" ? "red" : "dim";
  return paragraphs.flatMap((text, i) =>
    wrap(text, options.width - 2).map((part, row) =>
      line([[`${i + row === 0 ? "↳" : " "} ${part}`, style]], options),
    ),
  );
}
