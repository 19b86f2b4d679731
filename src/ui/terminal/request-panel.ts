import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import { messageOf } from "../../util/errors.ts";
import { visibleLine } from "../../util/text.ts";
import type { TreeView } from "../../views/card.ts";
import { type Person, shownTo, whyNotAllow, whyNotAnswer } from "../../views/terms.ts";
import { line, type RenderOptions, wrap } from "./line.ts";
import { QuestionForm } from "./question-form.ts";
import { renderAsked, renderTerms } from "./request.ts";
import { type Choice, type Confirmation, type Shortcut, shortcutsOf, type TextPrompt } from "./shortcuts.ts";
import type { Key } from "./text-field.ts";

/** One pending request on screen, with what has been typed for it so far. */
export class RequestPanel {
  #masked: InboxRequest;
  #viewer: { readonly person: Person; readonly now: number } = { person: {}, now: 0 };
  #revealed: InboxRequest | undefined;
  readonly #form: QuestionForm | undefined;
  #typing: TextPrompt | undefined;
  #confirming: Confirmation | undefined;
  #touched = false;
  #problem = "";
  #scroll = 0;
  #page = 1;
  #body: { readonly width: number; readonly lines: string[] } | undefined;

  constructor(request: InboxRequest) {
    this.#masked = request;
    this.#form = request.questions && new QuestionForm(request.questions);
  }

  /** The request as it is shown. */
  get request(): InboxRequest {
    const { person, now } = this.#viewer;
    return shownTo({ ...(this.#revealed ?? this.#masked), votes: this.#masked.votes }, person, now);
  }

  /** Updates the request's votes and escalations. An edited request needs a panel of its own. */
  follow(request: InboxRequest, person: Person, now: number): void {
    this.#masked = request;
    this.#viewer = { person, now };
  }

  get #isTheirs(): boolean {
    return !whyNotAnswer(this.#masked, this.#viewer.person, this.#viewer.now);
  }

  /** Shows the real values until the person leaves this request. */
  reveal(request: InboxRequest | undefined): void {
    this.#revealed = request;
    this.#body = undefined;
  }

  /** Whether the left and right keys move a text cursor, so that the dashboard must not act on them. */
  get takesArrows(): boolean {
    return this.#typing !== undefined || this.#form?.editing === true;
  }

  /** Whether letter keys type text, so that the dashboard must not take them for shortcuts. */
  get takesText(): boolean {
    return this.#typing !== undefined || this.#form !== undefined;
  }

  /** Whether the person is in the middle of typing an answer or of filling in the form. */
  get halfAnswered(): boolean {
    return this.takesText && this.#touched;
  }

  get hints(): string[] {
    if (!this.#isTheirs) return [];
    if (this.#typing) return ["enter send", "esc back"];
    const hintOf = ([key, label]: Shortcut): string => `${key} ${label}`;
    if (this.#confirming) return [...this.#confirming.shortcuts.map(hintOf), "esc back"];
    if (!this.#form) return shortcutsOf(this.request).map(hintOf);
    return [...this.#form.hints, ...(this.request.masked ? ["ctrl-r reveal"] : [])];
  }

  /** `pending` is what "deny all" would deny. */
  press(key: Key, pending: readonly InboxRequest[]): Choice | undefined {
    const choice = this.#press(key, pending);
    if (choice !== "reveal") this.#touched = choice === undefined;
    return choice;
  }

  #press(key: Key, pending: readonly InboxRequest[]): Choice | undefined {
    // Keys are ignored until the request or its confirmation has been drawn, so that nobody answers what they have not seen.
    if (!this.#body) return undefined;
    this.#problem = "";
    const steps: Record<string, number> = {
      pageup: -this.#page,
      pagedown: this.#page,
      ...(!this.takesText && { up: -1, down: 1, space: this.#page }),
    };
    this.#scroll += steps[key.name ?? ""] ?? 0;
    if (!this.#isTheirs) return undefined;
    if (this.#typing) return this.#type(this.#typing, key);
    if (this.#form) {
      if (key.ctrl && key.name === "n") return { behavior: "deny" };
      if (key.ctrl && key.name === "r" && this.request.masked) return "reveal";
      const answers = this.#form.press(key);
      return answers && { behavior: "allow", answers };
    }
    if (this.#confirming && key.name === "escape") this.#confirm(undefined);
    const shortcuts = this.#confirming?.shortcuts ?? shortcutsOf(this.request, pending);
    const action = shortcuts.find(([shortcut]) => shortcut === key.sequence)?.[2];
    if (typeof action !== "function") return action;
    const step = action();
    if ("field" in step) this.#typing = step;
    else this.#confirm(step);
    return undefined;
  }

  /** Drops an open confirmation and what was revealed, so that the masked request is what the person sees on coming back to it. */
  leave(): void {
    if (this.#confirming) this.#confirm(undefined);
    if (this.#revealed) this.reveal(undefined);
  }

  render(tree: TreeView, options: RenderOptions, height: number): string[] {
    if (this.#body?.width !== options.width)
      this.#body = { width: options.width, lines: this.#renderBody(tree, options) };
    const lines = [...this.#body.lines, ...(this.#confirming ? [] : renderTerms(this.#masked, options))];
    const barrier = whyNotAllow(this.#masked, this.#viewer.person, this.#viewer.now);
    const foot = [
      ...(barrier ? wrap(visibleLine(barrier), options.width) : []).map((part) =>
        line([[part, "yellow"]], options),
      ),
      ...(this.#form?.render(options, Math.max(2, height - Math.min(lines.length, 3))) ?? []),
      ...(this.#typing ? [this.#typing.field.render(this.#typing.prompt, options)] : []),
      ...(this.#problem ? [line([[this.#problem, "red"]], options)] : []),
    ];
    if (lines.length + foot.length <= height) return [...lines, ...foot];
    this.#page = Math.max(1, height - foot.length - 1);
    this.#scroll = Math.max(0, Math.min(this.#scroll, lines.length - this.#page));
    const range = `… lines ${this.#scroll + 1}-${this.#scroll + this.#page} of ${lines.length}, ${this.takesText ? "PgDn" : "↓"} for more`;
    return [
      ...lines.slice(this.#scroll, this.#scroll + this.#page),
      line([[range, "yellow"]], options),
      ...foot,
    ];
  }

  #confirm(confirmation: Confirmation | undefined): void {
    this.#confirming = confirmation;
    this.#body = undefined;
    this.#scroll = 0;
  }

  #renderBody(tree: TreeView, options: RenderOptions): string[] {
    if (this.#confirming) {
      const { title, paragraphs } = this.#confirming;
      return [title, ...paragraphs].flatMap((text, i) =>
        wrap(text, options.width).map((part) => line([[part, i === 0 ? "bold" : undefined]], options)),
      );
    }
    if (this.#revealed?.questions) {
      // The form keeps the masked questions, and with them what has been typed.
      const body = [this.request.body, ...this.#revealed.questions.map(({ text }) => text)]
        .filter(Boolean)
        .join("\n");
      return renderAsked({ ...this.request, body }, options, tree);
    }
    // The form shows the question, which is also the default title.
    return this.request.questions?.[0]?.text === this.request.title
      ? renderAsked({ ...this.request, title: "" }, options, tree).slice(1)
      : renderAsked(this.request, options, tree);
  }

  #type(typing: TextPrompt, key: Key): Answer | undefined {
    if (key.name === "escape") this.#typing = undefined;
    else if (key.name !== "return") typing.field.press(key.name === "enter" ? { sequence: " " } : key);
    else {
      try {
        return typing.answer(typing.field.text);
      } catch (error) {
        this.#problem = messageOf(error);
      }
    }
    return undefined;
  }
}
