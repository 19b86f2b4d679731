import {
  activityOf,
  elapsedOf,
  formatCost,
  formatCount,
  formatTodo,
  nameOf,
  plural,
  tokensOf,
  totalOf,
} from "../../views/format.ts";
import { isStreaming } from "../../views/latest-text.ts";
import { Outline, type OutlineRow } from "../outline.ts";
import { badge, type Shown } from "./cards.ts";
import { fitEnd, line, type RenderOptions, type Span, spread, widthOf } from "./line.ts";

function branches(row: OutlineRow, width: number): string {
  if (!row.above) return "";
  const most = Math.max(1, Math.floor(width / 8));
  let drawn = row.last ? "└ " : "├ ";
  for (let above = row.above, shown = 1; above.above; above = above.above) {
    if (++shown >= most && above.above.above) return `… ${drawn}`;
    drawn = (above.last ? "  " : "│ ") + drawn;
  }
  return drawn;
}

export function renderRow(
  { tree, meter }: Shown,
  row: OutlineRow,
  options: RenderOptions,
  selected?: boolean,
): string {
  const { width, now = Date.now() } = options;
  const lead: Span[] = [
    selected === undefined ? "" : [selected ? "› " : "  ", "bold"],
    [branches(row, width), "dim"],
  ];
  const card = tree.get(row.id);
  if (row.hidden)
    return line(
      [...lead, ["✓ ", "green"], [`${row.hidden} more completed`, selected ? "inverse" : "dim"]],
      options,
    );
  if (!card) return line(lead, options);
  const spend = meter.subtree(card.id);
  const folded = row.open === false ? ` ▸ ${totalOf(card.counts)}` : "";
  const columns: [text: string, size: number, needs: number][] = [
    [formatTodo(card.todo), 7, 56],
    [elapsedOf(card, now), 7, 90],
    [spend.calls > 0 ? `${formatCount(tokensOf(spend))} tok` : "", 10, 70],
    [spend.calls > 0 ? formatCost(spend) : "", 9, 0],
  ];
  const right = columns
    .filter(([, , needs]) => width >= needs)
    .map(([text, size]) => ` ${text}`.padStart(size))
    .join("");
  const name: Span[] = [
    ...lead,
    badge(card),
    [nameOf(card), selected ? "inverse" : undefined],
    [folded, "dim"],
    "  ",
  ];
  // Streamed text grows at its end, so that is the part to show.
  const activity = isStreaming(card)
    ? fitEnd(activityOf(card), width - right.length - 1 - widthOf(line(name, { width })))
    : activityOf(card);
  const left: Span[] = [...name, [activity, card.status === "failed" ? "red" : "dim"]];
  return spread(left, [[right.trimEnd() && right, "dim"]], options).trimEnd();
}

export interface TreeRenderOptions extends RenderOptions {
  /** The most lines to give. If rows are left out, the last line counts them. Default: all. */
  readonly height?: number | undefined;
  /** The id of the agent whose subtree is drawn. Default: the whole session. */
  readonly under?: string | undefined;
}

/** The agent tree, a line for each agent. In a large tree, completed agents are folded away. */
export function renderTree(shown: Shown, options: TreeRenderOptions): string[] {
  const { height = Infinity, under } = options;
  const rows = new Outline(under).rows(shown.tree, 0);
  const visible = rows.length > height ? rows.slice(0, Math.max(0, height - 1)) : rows;
  const lines = visible.map((row) => renderRow(shown, row, options));
  if (visible !== rows && height > 0)
    lines.push(line([[`… ${plural(rows.length - visible.length, "more row")}`, "dim"]], options));
  return lines;
}
