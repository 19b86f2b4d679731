import { plainText } from "../../util/text.ts";
import type { Views } from "../../views/views.ts";
import { boardsOf, messagesOf, type ToldMessage, type ToldTask } from "../team.ts";
import { TODO_MARKS } from "./cards.ts";
import { line, type RenderOptions, type Style, wrap } from "./line.ts";
import { Scroller } from "./scroller.ts";
import type { Key } from "./text-field.ts";

const factsOf = (facts: readonly string[]): string => facts.map((fact) => ` · ${fact}`).join("");

/** Indented, so that no text can pass for the line that names a sender or a task. */
function renderText(text: string | undefined, options: RenderOptions, style?: Style): string[] {
  const plain = plainText(text ?? "")
    .replaceAll("\t", "  ")
    .trim();
  return plain ? wrap(plain, options.width - 4).map((part) => line(["    ", [part, style]], options)) : [];
}

function renderTask(task: ToldTask, options: RenderOptions): string[] {
  const { id, title, status, owner, facts, description, result } = task;
  const style = status === "in_progress" ? "bold" : undefined;
  return [
    line(
      [
        [`${TODO_MARKS[status]} ${id} `, "dim"],
        [title, style],
      ],
      options,
    ),
    ...renderText([owner?.name, ...facts].filter(Boolean).join(" · "), options, "cyan"),
    ...renderText(result ?? description, options, "dim"),
  ];
}

function renderMessage({ from, to, facts, failed, text }: ToldMessage, options: RenderOptions): string[] {
  return [
    line(
      [
        [from.name, from.id === undefined ? "cyan" : "bold"],
        ` → ${to.name}`,
        [factsOf(facts), failed ? "red" : "dim"],
      ],
      options,
    ),
    ...renderText(text, options),
  ];
}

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
    return this.#keep([boards, options.width], () =>
      boards.flatMap(({ title, tasks }) => [
        line([[title, "bold"]], options),
        ...tasks.flatMap((task) => renderTask(task, options)),
      ]),
    );
  }

  #messages(views: Views, options: RenderOptions): readonly string[] {
    const { told, note } = messagesOf(views);
    if (told.length === 0) return [line([["No team has said anything.", "dim"]], options)];
    return this.#keep([told, options.width], () => [
      ...(note ? [line([[note, "dim"]], options)] : []),
      ...told.flatMap((message) => renderMessage(message, options)),
    ]);
  }

  #keep(shown: unknown, render: () => string[]): readonly string[] {
    const of = JSON.stringify(shown);
    if (this.#rendered?.of !== of) this.#rendered = { of, lines: render() };
    return this.#rendered.lines;
  }
}
