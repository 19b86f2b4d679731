import { visibleLine } from "../../util/text.ts";
import { line, type RenderOptions, widthOf } from "./line.ts";

export interface Key {
  readonly name?: string | undefined;
  readonly sequence?: string | undefined;
  readonly ctrl?: boolean | undefined;
  readonly meta?: boolean | undefined;
}

/** One line of text being typed. */
export class TextField {
  readonly #characters: string[];
  #cursor: number;

  constructor(text = "") {
    this.#characters = [...text];
    this.#cursor = this.#characters.length;
  }

  get text(): string {
    return this.#characters.join("");
  }

  press({ name, sequence = "", ctrl, meta }: Key): void {
    const characters = this.#characters;
    const action = ctrl ? ({ a: "home", e: "end", u: "clear" } as Record<string, string>)[name ?? ""] : name;
    if (action === "left") this.#cursor = Math.max(0, this.#cursor - 1);
    else if (action === "right") this.#cursor = Math.min(characters.length, this.#cursor + 1);
    else if (action === "home") this.#cursor = 0;
    else if (action === "end") this.#cursor = characters.length;
    else if (action === "clear") this.#cursor = characters.length = 0;
    else if (action === "delete") characters.splice(this.#cursor, 1);
    else if (action === "backspace" && this.#cursor > 0) characters.splice(--this.#cursor, 1);
    else if (!ctrl && !meta && /^\P{Cc}$/u.test(sequence)) characters.splice(this.#cursor++, 0, sequence);
  }

  /** Scrolls sideways so that the cursor stays in sight. */
  render(prompt: string, options: RenderOptions): string {
    const room = options.width - widthOf(prompt) - 3;
    let [before, from] = ["", this.#cursor];
    while (from > 0 && widthOf(visibleLine(`${this.#characters[from - 1]}${before}`)) < room)
      before = `${this.#characters[--from]}${before}`;
    const after = this.#characters.slice(this.#cursor, this.#cursor + options.width).join("");
    return line(
      [[prompt, "bold"], from > 0 ? "…" : "", visibleLine(before), ["█", "cyan"], visibleLine(after)],
      options,
    );
  }
}
