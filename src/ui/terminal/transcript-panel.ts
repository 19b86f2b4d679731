import type { SessionClient } from "../../client/types.ts";
import { wholeTranscript } from "../../client/whole-transcript.ts";
import { messageOf } from "../../util/errors.ts";
import type { TranscriptEntry } from "../../views/transcript-types.ts";
import type { Views } from "../../views/views.ts";
import { line, type RenderOptions } from "./line.ts";
import { Scroller } from "./scroller.ts";
import type { Key } from "./text-field.ts";
import { renderTranscript } from "./transcript.ts";

const RELOAD_MS = 500;
const SHORT_LINES = 12;

/** One agent's transcript in the live view. It shows the end, and follows it until the person scrolls up. */
export class TranscriptPanel {
  readonly #session: SessionClient;
  readonly #agentId: string;
  readonly #onChange: () => void;
  #entries: readonly TranscriptEntry[] = [];
  #notice: string | undefined = "Reading…";
  #rendered: { readonly width: number; readonly lines: readonly string[] } | undefined;
  #full = false;
  readonly #scroller = new Scroller("end");
  #nextLoad = 0;
  #loadedEnd = false;

  constructor(session: SessionClient, agentId: string, onChange: () => void) {
    this.#session = session;
    this.#agentId = agentId;
    this.#onChange = onChange;
  }

  get hints(): string[] {
    return [...Scroller.hints, `f ${this.#full ? "short" : "full"}`, "esc back"];
  }

  render({ tree }: Pick<Views, "tree">, options: RenderOptions, height: number): string[] {
    const card = tree.get(this.#agentId);
    if (!this.#loadedEnd && Date.now() >= this.#nextLoad)
      void this.#load(!card || card.ended_at !== undefined);
    if (this.#rendered?.width !== options.width) {
      const maxLines = this.#full ? Infinity : SHORT_LINES;
      this.#rendered = {
        width: options.width,
        lines: renderTranscript(this.#entries, { ...options, maxLines }),
      };
    }
    const { lines } = this.#rendered;
    const notice = this.#notice === undefined ? [] : [line([[this.#notice, "yellow"]], options)];
    return this.#scroller.render(
      { title: card?.label ?? this.#agentId, fixed: notice, lines },
      options,
      height,
    );
  }

  press(key: Key): void {
    this.#scroller.press(key);
    if (key.name === "f") {
      this.#full = !this.#full;
      this.#rendered = undefined;
    }
  }

  async #load(ended: boolean): Promise<void> {
    const began = Date.now();
    this.#nextLoad = Infinity;
    try {
      const { entries, truncated } = await wholeTranscript(this.#session, this.#agentId);
      this.#notice = truncated && "Its start is no longer in memory.";
      this.#loadedEnd = ended;
      if (JSON.stringify(entries) !== JSON.stringify(this.#entries)) this.#rendered = undefined;
      this.#entries = entries;
    } catch (error) {
      this.#notice = messageOf(error);
    }
    // The view may share its process with the agents, so a long transcript is read less often.
    this.#nextLoad = Date.now() + Math.max(RELOAD_MS, 20 * (Date.now() - began));
    this.#onChange();
  }
}
