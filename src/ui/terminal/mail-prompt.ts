import { messageOf } from "../../util/errors.ts";
import { plainLine } from "../../util/text.ts";
import { isEnter } from "./key-guard.ts";
import { fitEnd, line, type RenderOptions, wrap } from "./line.ts";
import { type Key, TextField } from "./text-field.ts";

export interface MailPromptOptions {
  /** The recipient's id. If it is too long its start is cut, since a member's name is at the end. */
  readonly to: string;
  readonly send: (text: string) => Promise<unknown>;
  readonly onChange: () => void;
  readonly onClose: (sent: boolean) => void;
}

/** A line of mail being written in the live view. If it cannot be sent, its text stays. */
export class MailPrompt {
  readonly hints: readonly string[] = ["enter send", "esc back"];
  readonly #options: MailPromptOptions;
  readonly #field = new TextField();
  #state: "typing" | "entered" | "sending" = "typing";
  #problem = "";

  constructor(options: MailPromptOptions) {
    this.#options = options;
  }

  render(options: RenderOptions): string[] {
    const notice = this.#state === "sending" ? "Sending…" : plainLine(this.#problem);
    return [
      this.#field.render(`to ${fitEnd(this.#options.to, Math.floor(options.width / 3))}: `, options),
      ...(notice ? wrap(notice, options.width).map((text) => line([[text, "yellow"]], options)) : []),
    ];
  }

  press(key: Key): void {
    if (key.name === "escape") this.#options.onClose(false);
    else if (this.#state === "sending") return;
    else if (isEnter(key)) {
      this.#state = "entered";
      queueMicrotask(() => void this.#send());
    } else {
      // If a key arrives together with the Enter before it, the text was pasted, so that Enter ends a line and not the mail.
      if (this.#state === "entered") this.#field.press({ sequence: " " });
      this.#state = "typing";
      this.#field.press(key);
    }
  }

  async #send(): Promise<void> {
    if (this.#state !== "entered") return;
    const { text } = this.#field;
    this.#state = "sending";
    try {
      if (text.trim() === "") return;
      await this.#options.send(text);
      this.#options.onClose(true);
    } catch (error) {
      this.#problem = messageOf(error);
    } finally {
      this.#state = "typing";
      this.#options.onChange();
    }
  }
}
