import { divider, type RenderOptions } from "./line.ts";
import type { Key } from "./text-field.ts";

/** Shows a page of many lines under a title. At their end, it stays there as more come. */
export class Scroller {
  static readonly hints: readonly string[] = ["↑↓ scroll", "home start", "end follow"];
  /** `Infinity` while it follows the end. */
  #top: number;
  #lastTop = 0;
  #page = 1;

  constructor(from: "start" | "end") {
    this.#top = from === "start" ? 0 : Infinity;
  }

  /** `fixed` stays between the title and the page. */
  render(
    { title, fixed = [], lines }: { title: string; fixed?: readonly string[]; lines: readonly string[] },
    options: RenderOptions,
    height: number,
  ): string[] {
    this.#page = Math.max(1, height - 1 - fixed.length);
    this.#lastTop = Math.max(0, lines.length - this.#page);
    const top = Math.min(this.#top, this.#lastTop);
    const place = this.#lastTop > 0 ? `, lines ${top + 1}-${top + this.#page} of ${lines.length}` : "";
    return [divider(`${title}${place}`, "dim", options), ...fixed, ...lines.slice(top, top + this.#page)];
  }

  press({ name = "" }: Key): void {
    const page = this.#page;
    const steps: Record<string, number> = { up: -1, k: -1, down: 1, j: 1, pageup: -page, pagedown: page };
    const top = Math.min(this.#top, this.#lastTop) + (steps[name] ?? 0);
    if (name === "home") this.#top = 0;
    else if (name === "end") this.#top = Infinity;
    else if (name in steps) this.#top = top >= this.#lastTop ? Infinity : Math.max(0, top);
  }
}
