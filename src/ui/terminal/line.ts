import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import { plainLine } from "../../util/text.ts";
import type { AgentStatus } from "../../views/card.ts";

export interface RenderOptions {
  /** No line is wider than this many columns. */
  readonly width: number;
  /** Default `false`. */
  readonly color?: boolean | undefined;
  /** The time that elapsed times run up to. Default: now. */
  readonly now?: number | undefined;
}

const STYLES = {
  bold: 1,
  dim: 2,
  inverse: 7,
  red: 31,
  green: 32,
  yellow: 33,
  magenta: 35,
  cyan: 36,
} as const;

export type Style = keyof typeof STYLES;
export type Span = string | readonly [text: string, style: Style | undefined];

export const STATUS_STYLES: Readonly<Record<AgentStatus, Style>> = {
  pending: "dim",
  running: "cyan",
  waiting: "yellow",
  interrupted: "magenta",
  completed: "green",
  failed: "red",
  cancelled: "dim",
};

/**
 * Matches text of ASCII and the symbols that sealbox draws, all one column wide, which spares the slow
 * measuring of other text.
 */
const NARROW = /^[ -~○●‖✓✗⊘│├└─▸▾›·…█░↑↓←→]*$/;
const graphemes = new Intl.Segmenter();

export function widthOf(text: string): number {
  return NARROW.test(text) ? text.length : stringWidth(text);
}

/** One safe line of at most `width` columns, with an ellipsis where it was cut. */
function fit(given: string, width: number): string {
  if (width <= 0) return "";
  const whole = NARROW.test(given) ? given : plainLine(given);
  if (NARROW.test(whole)) return whole.length <= width ? whole : `${whole.slice(0, width - 1)}…`;
  const text = whole.slice(0, 8 * width);
  if (text === whole && stringWidth(text) <= width) return text;
  let [kept, used] = ["", 1];
  for (const { segment } of graphemes.segment(text)) {
    used += widthOf(segment);
    if (used > width) break;
    kept += segment;
  }
  return `${kept}…`;
}

/** Like `fit`, but it is the start that is cut. */
export function fitEnd(given: string, width: number): string {
  const text = plainLine(given);
  if (widthOf(text) <= width) return text;
  if (NARROW.test(text)) return width > 1 ? `…${text.slice(1 - width)}` : "";
  let [kept, used] = ["", 1];
  for (const { segment } of [...graphemes.segment(text.slice(-8 * Math.max(1, width)))].reverse()) {
    used += widthOf(segment);
    if (used > width) break;
    kept = segment + kept;
  }
  return `…${kept}`;
}

/** Every line goes through here, so no text reaches the terminal unsanitised or too wide. */
export function line(spans: readonly Span[], { width, color }: RenderOptions): string {
  let [out, room] = ["", width];
  for (const span of spans) {
    const [given, style] = typeof span === "string" ? [span] : span;
    const text = fit(given, room);
    room -= widthOf(text);
    out += color && style && text ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
  }
  return out;
}

/** `left`, cut or padded so that `right` ends at the edge. */
export function spread(left: readonly Span[], right: readonly Span[], options: RenderOptions): string {
  const plain = (spans: readonly Span[], width: number): number => widthOf(line(spans, { width }));
  const taken = plain(right, options.width);
  if (taken === 0) return line(left, options);
  const room = Math.max(0, options.width - taken - 1);
  return (
    line(left, { ...options, width: room }) +
    " ".repeat(options.width - taken - plain(left, room)) +
    line(right, options)
  );
}

/** Breaks text into lines and drops nothing, spaces included. */
export function wrap(text: string, width: number): string[] {
  const room = Math.max(2, width);
  return text.split("\n").flatMap((part) => {
    if (part.length <= room / 2 || (part.length <= room && NARROW.test(part))) return [part];
    // Wrapping by words takes quadratic time on a long line.
    const pieces = part.match(/.{1,2000}/gsu) ?? [];
    return pieces.flatMap((piece) => wrapAnsi(piece, room, { hard: true, trim: false }).split("\n"));
  });
}

/** A horizontal line across the width, with a title near its start. */
export function divider(title: string, style: Style, options: RenderOptions): string {
  return line([[`── ${title} `.padEnd(options.width, "─"), style]], options);
}
