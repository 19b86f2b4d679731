import type { Answers, Question } from "../../mailbox/request-schema.ts";
import { visibleLine, visibleText } from "../../util/text.ts";
import { takesText } from "../../views/requests.ts";
import { isEnter } from "./key-guard.ts";
import { line, type RenderOptions, wrap } from "./line.ts";
import { type Key, TextField } from "./text-field.ts";

/** A request's questions, asked one after the other. The row below the options is for free text. */
export class QuestionForm {
  readonly #questions: readonly Question[];
  readonly #answers: [string, string | string[]][] = [];
  #row = 0;
  #chosen = new Set<string>();
  #field = new TextField();

  constructor(questions: readonly Question[]) {
    this.#questions = questions;
    this.#begin();
  }

  get hints(): string[] {
    const choosing = this.#labels.length > 0 ? ["↑↓ choose"] : [];
    return [...choosing, ...(this.#question.multi ? ["space toggle"] : []), "enter confirm", "ctrl-n deny"];
  }

  /** Whether the left and right keys move a cursor through typed text. */
  get editing(): boolean {
    return this.#row === this.#labels.length && this.#field.text !== "";
  }

  /** Returns the answers once the last question is confirmed. */
  press(key: Key): Answers | undefined {
    const labels = this.#labels;
    const { multi } = this.#question;
    const rows = labels.length + Number(this.#takesText);
    const typing = this.#row === labels.length;
    const numbered = typing ? undefined : labels[Number(key.sequence) - 1];
    if (numbered !== undefined) this.#row = labels.indexOf(numbered);
    const label = labels[this.#row] as string;
    if (key.name === "up" || key.name === "down")
      this.#row = (this.#row + rows + (key.name === "up" ? -1 : 1)) % rows;
    else if (isEnter(key)) return this.#confirm(typing ? undefined : label);
    else if (typing) this.#field.press(key);
    else if (multi && (key.name === "space" || numbered !== undefined) && !this.#chosen.delete(label))
      this.#chosen.add(label);
    return undefined;
  }

  render(options: RenderOptions, height: number): string[] {
    const { text, header, multi, options: choices = [] } = this.#question;
    const count =
      this.#questions.length > 1 ? `(${this.#answers.length + 1}/${this.#questions.length}) ` : "";
    const title = wrap(
      `${count}${header ? `${visibleLine(header)}: ` : ""}${visibleText(text)}`,
      options.width,
    );
    const head = title.length > height - 2 ? [...title.slice(0, Math.max(0, height - 3)), "…"] : title;
    const rows = choices.map(({ label, description = "" }, i) =>
      line(
        [
          [i === this.#row ? "› " : "  ", "bold"],
          multi ? `[${this.#chosen.has(label) ? "x" : " "}] ` : "",
          [`${i + 1} `, "dim"],
          [visibleLine(label), i === this.#row ? "cyan" : undefined],
          [`  ${visibleLine(description)}`, "dim"],
        ],
        options,
      ),
    );
    if (this.#takesText) {
      const prompt = choices.length > 0 ? "other: " : "";
      rows.push(
        this.#row === choices.length
          ? this.#field.render(`› ${prompt}`, options)
          : line([[`  ${prompt}${this.#field.text}`, "dim"]], options),
      );
    }
    const room = Math.max(1, height - head.length);
    const from = Math.max(0, this.#row - room + 1);
    return [...head.map((part) => line([[part, "cyan"]], options)), ...rows.slice(from, from + room)];
  }

  get #question(): Question {
    return this.#questions[this.#answers.length] as Question;
  }

  get #labels(): string[] {
    return (this.#question.options ?? []).map(({ label }) => label);
  }

  get #takesText(): boolean {
    return takesText(this.#question);
  }

  #begin(): void {
    const labels = this.#labels;
    const initial = [this.#question.initial ?? []].flat();
    const typed = initial.find((value) => !labels.includes(value));
    this.#chosen = new Set(initial.filter((value) => labels.includes(value)));
    this.#field = new TextField(typed);
    this.#row = typed && this.#takesText ? labels.length : Math.max(0, labels.indexOf(initial[0] ?? ""));
  }

  #confirm(label: string | undefined): Answers | undefined {
    const { id, multi } = this.#question;
    const typed = this.#field.text.trim();
    const value = multi
      ? [...new Set([...this.#labels.filter((each) => this.#chosen.has(each)), ...(typed ? [typed] : [])])]
      : (label ?? typed);
    if (value === "") return undefined;
    if (this.#answers.length + 1 === this.#questions.length)
      return Object.fromEntries([...this.#answers, [id, value]]);
    this.#answers.push([id, value]);
    this.#begin();
    return undefined;
  }
}
