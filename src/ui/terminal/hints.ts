import { line, type RenderOptions, type Span, widthOf } from "./line.ts";

/** Key hints such as `t transcript`, on as few lines as they fit. */
export function renderHints(hints: readonly string[], options: RenderOptions): string[] {
  const lines: string[] = [];
  for (const hint of hints) {
    const joined = `${lines.at(-1)} · ${hint}`;
    if (lines.length > 0 && widthOf(joined) <= options.width) lines[lines.length - 1] = joined;
    else lines.push(hint);
  }
  // Each hint begins with its key, which stands out from the words after it.
  const spansOf = (hint: string, i: number): Span[] => [
    [i > 0 ? " · " : "", "dim"],
    [hint.split(" ")[0] as string, "bold"],
    [hint.replace(/^\S+/, ""), "dim"],
  ];
  return lines.map((text) => line(text.split(" · ").flatMap(spansOf), options));
}
