import { clip, plainText } from "../../util/text.ts";
import { plural } from "../../views/format.ts";
import type { TranscriptEntry } from "../../views/transcript-types.ts";
import { type Detail, storyOf } from "../story.ts";
import { line, type RenderOptions, wrap } from "./line.ts";

export interface TranscriptRenderOptions extends RenderOptions {
  /** How many lines of each text are shown. Default: all. */
  readonly maxLines?: number | undefined;
}

const TIME_WIDTH = 8;

function renderDetail([label, given]: Detail, options: TranscriptRenderOptions): string[] {
  const { width, maxLines = Infinity } = options;
  const indent = " ".repeat(width < 60 ? 2 : TIME_WIDTH + 2);
  const lead = label && `${clip(label, 20).replace(/\s/g, " ")}: `;
  const room = Math.max(2, width - indent.length - 2);
  const text = plainText(lead + given)
    .replaceAll("\t", "  ")
    .trimEnd();
  // Only what can be shown is wrapped, which is slow for a long text.
  const start = text.slice(0, (maxLines + 1) * (room + 1));
  const lines = wrap(start, room);
  const shown = lines.slice(0, maxLines);
  const rest = text.length - shown.join("").length;
  return [
    ...shown.map((part, i) =>
      i === 0 && part.startsWith(lead)
        ? line([indent, [lead, "dim"], part.slice(lead.length)], options)
        : line([indent, lead && "  ", part], options),
    ),
    ...(lines.length > shown.length
      ? [line([indent, [`… ${plural(rest, "more character")}`, "dim"]], options)]
      : []),
  ];
}

/** An agent's transcript: a line for each entry, with its inputs, results or texts below. */
export function renderTranscript(
  entries: readonly TranscriptEntry[],
  options: TranscriptRenderOptions,
): string[] {
  return storyOf(entries).flatMap(({ time, title, facts, failed, details }) => [
    line(
      [
        [`${time} `.padEnd(TIME_WIDTH), "dim"],
        [title, failed ? "red" : "bold"],
        [facts.map((fact) => ` · ${fact}`).join(""), "dim"],
      ],
      options,
    ),
    ...details.flatMap((each) => renderDetail(each, options)),
  ]);
}
