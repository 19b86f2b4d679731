import { plainLine, plainText } from "../../util/text.ts";
import { type Card, STATUSES, type StatusCounts } from "../../views/card.ts";
import { formatCauses } from "../../views/errors.ts";
import {
  elapsedOf,
  formatCost,
  formatCounts,
  formatSpend,
  GLYPHS,
  nameOf,
  plural,
  totalOf,
} from "../../views/format.ts";
import { lastLines } from "../../views/latest-text.ts";
import type { Views } from "../../views/views.ts";
import { line, type RenderOptions, type Span, STATUS_STYLES, spread, wrap } from "./line.ts";

/** The views to draw from. Both a runtime and the result of `createViews` fit. */
export type Shown = Pick<Views, "tree" | "meter">;

export const TODO_MARKS = { pending: "[ ]", in_progress: "[>]", completed: "[x]", cancelled: "[-]" } as const;
const BAR = 24;
const TEXT_LINES = 4;

export const badge = ({ status }: Card): Span => [`${GLYPHS[status]} `, STATUS_STYLES[status]];

function bar(counts: StatusCounts, size: number): Span[] {
  let [before, drawn] = [0, 0];
  return STATUSES.toReversed().map((status) => {
    before += counts[status];
    const cells = Math.round((size * before) / totalOf(counts)) - drawn;
    drawn += cells;
    return [(STATUSES.indexOf(status) > 3 ? "█" : "░").repeat(cells), STATUS_STYLES[status]];
  });
}

/** An agent's children counted by status, for when there are too many to list. Empty if it has none. */
export function renderFanout({ tree, meter }: Shown, id: string, options: RenderOptions): string[] {
  const card = tree.get(id);
  const total = card ? totalOf(card.counts) : 0;
  if (!card || total === 0) return [];
  const { completed, failed, cancelled } = card.counts;
  return [
    spread(
      [badge(card), [nameOf(card), "bold"], `  ${plural(total, "agent")}`],
      [[formatCost(meter.subtree(id)), "dim"]],
      options,
    ),
    line(
      [
        "  ",
        ...bar(card.counts, Math.max(1, Math.min(BAR, options.width - 20))),
        ` ${completed + failed + cancelled}/${total} ended`,
      ],
      options,
    ),
    ...wrap(formatCounts(card.counts), options.width - 2).map((text) =>
      line(["  ", [text.trim(), "dim"]], options),
    ),
  ];
}

/** The last lines that the agent streamed. A completed agent shows its summary instead. */
function renderLatestText({ latest_text, status }: Card, options: RenderOptions): string[] {
  if (!latest_text || status === "completed") return [];
  const style = latest_text.channel === "thought" ? "dim" : undefined;
  return lastLines(latest_text, TEXT_LINES)
    .flatMap((text) => wrap(plainLine(text), options.width - 4))
    .slice(-TEXT_LINES)
    .map((text) => line(["  ", ["│ ", "dim"], [text, style]], options));
}

/** One agent: its status, spend, to-do list, recent actions, latest text and how it ended. Empty for an unknown id. */
export function renderCard(shown: Shown, id: string, options: RenderOptions): string[] {
  const card = shown.tree.get(id);
  if (!card) return [];
  const indented = (text: string, style?: "dim" | "red"): string[] =>
    wrap(plainText(text), options.width - 2).map((part) => line(["  ", [part, style]], options));
  const spend = shown.meter.subtree(id);
  return [
    spread(
      [badge(card), [nameOf(card), "bold"]],
      [[`${card.status} ${elapsedOf(card, options.now ?? Date.now())}`, STATUS_STYLES[card.status]]],
      options,
    ),
    line(["  ", [`${card.type} · ${card.id}${card.detached ? " · detached" : ""}`, "dim"]], options),
    ...(spend.calls > 0 ? indented(formatSpend(spend), "dim") : []),
    ...renderFanout(shown, id, options).slice(1),
    ...card.recent_actions.map((action) => line(["  ", ["· ", "dim"], action], options)),
    ...renderLatestText(card, options),
    ...(card.summary ? indented(card.summary, card.status === "failed" ? "red" : undefined) : []),
    ...formatCauses(card.causes).flatMap((cause) => indented(cause, "red")),
    ...card.todo.items.map(({ status, content }) =>
      line(
        ["  ", [`${TODO_MARKS[status]} `, "dim"], [content, status === "in_progress" ? "bold" : undefined]],
        options,
      ),
    ),
  ];
}
