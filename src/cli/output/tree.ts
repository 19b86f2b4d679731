import { wantsColor } from "../../ui/terminal/output.ts";
import { renderTree } from "../../ui/terminal/tree.ts";
import type { Views } from "../../views/views.ts";
import { printRaw } from "./print.ts";

export function printTree(views: Views, under?: string): void {
  printRaw(
    renderTree(views, { width: process.stdout.columns || 120, color: wantsColor(process.stdout), under }),
  );
}
