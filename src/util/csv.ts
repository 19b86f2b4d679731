import { plainLine } from "./text.ts";

/** One line of CSV, without its ending. Text cells are quoted, and one that a spreadsheet would run as a formula gets a leading apostrophe. */
export function csvLine(row: readonly (string | number)[]): string {
  const cell = (value: string | number): string =>
    typeof value === "number"
      ? value.toFixed(9).replace(/\.?0+$/, "")
      : `"${plainLine(value)
          .replace(/^(?=\s*[=+\-@＝＋－＠])/, "'")
          .replaceAll('"', '""')}"`;
  return row.map(cell).join(",");
}
