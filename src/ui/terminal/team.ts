import { plainText } from "../../util/text.ts";
import type { Views } from "../../views/views.ts";
import { boardsOf, messagesOf, type ToldMessage, type ToldTask } from "../team.ts";
import { TODO_MARKS } from "./cards.ts";
import { line, type RenderOptions, type Style, wrap } from "./line.ts";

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

/** The tasks of each board in the session, with their owners and results. Empty if no agent has added a task. */
export function renderBoard(views: Pick<Views, "board" | "tree">, options: RenderOptions): string[] {
  return boardsOf(views).flatMap(({ title, tasks }) => [
    line([[title, "bold"]], options),
    ...tasks.flatMap((task) => renderTask(task, options)),
  ]);
}

/** Who said what to whom in the session's teams, oldest first. Empty if nobody has said anything. */
export function renderMessages(views: Pick<Views, "messages" | "tree">, options: RenderOptions): string[] {
  const { told, note } = messagesOf(views);
  return [
    ...(note ? [line([[note, "dim"]], options)] : []),
    ...told.flatMap((message) => renderMessage(message, options)),
  ];
}
