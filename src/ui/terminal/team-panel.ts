import type { Views } from "../../views/views.ts";
import { boardsOf, messagesOf } from "../team.ts";
import { line, type RenderOptions } from "./line.ts";
import { Scroller } from "./scroller.ts";
import { renderBoard, renderMessages } from "./team.ts";
import type { Key } from "./text-field.ts";

/** The board, or who said what to whom, in the live view. */
export class TeamPanel {
  readonly #part: "board" | "messages";
  readonly #scroller: Scroller;
  /** Wrapping text is slow, so the lines are kept while what they show stays the same. */
  #rendered: { readonly of: string; readonly lines: readonly string[] } | undefined;

  constructor(part: "board" | "messages") {
    this.#part = part;
    this.#scroller = new Scroller(part === "board" ? "start" : "end");
  }

  get hints(): string[] {
    return [...Scroller.hints, this.#part === "board" ? "w messages" : "b board", "esc back"];
  }

  render(views: Views, options: RenderOptions, height: number): string[] {
    const lines = this.#part === "board" ? this.#boards(views, options) : this.#messages(views, options);
    return this.#scroller.render({ title: this.#part, lines }, options, height);
  }

  press(key: Key): void {
    this.#scroller.press(key);
  }

  #boards(views: Views, options: RenderOptions): readonly string[] {
    const boards = boardsOf(views);
    if (boards.length === 0) return [line([["No agent has added a task.", "dim"]], options)];
    return this.#keep([boards, options.width], () => renderBoard(views, options));
  }

  #messages(views: Views, options: RenderOptions): readonly string[] {
    const { told } = messagesOf(views);
    if (told.length === 0) return [line([["No team has said anything.", "dim"]], options)];
    return this.#keep([told, options.width], () => renderMessages(views, options));
  }

  #keep(shown: unknown, render: () => string[]): readonly string[] {
    const of = JSON.stringify(shown);
    if (this.#rendered?.of !== of) this.#rendered = { of, lines: render() };
    return this.#rendered.lines;
  }
}
