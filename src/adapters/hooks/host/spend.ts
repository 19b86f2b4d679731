import type { Context } from "../../../runtime/api/types.ts";
import { Transcript } from "./transcript.ts";

/** Meters Claude Code from its transcripts: one for the conversation, and one for each sub-agent. */
export class TranscriptSpend {
  readonly #followed = new Map<string, { readonly transcript: Transcript; ctx: Context }>();
  readonly #onError: (error: unknown) => void;
  #reading = Promise.resolve();

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  /** From now on, the file's new calls are this agent's. Calls made before `since` are left out. */
  follow(file: string, ctx: Context, since: number): void {
    const transcript = this.#followed.get(file)?.transcript ?? new Transcript(file, since);
    this.#followed.set(file, { transcript, ctx });
  }

  /** Counts what the transcripts have gained. Claude Code writes them late, so those of ended agents are read too. */
  read(): Promise<void> {
    this.#reading = this.#reading.then(async () => {
      for (const [file, { transcript, ctx }] of this.#followed) {
        try {
          for await (const report of transcript.newUsage()) ctx.usage(report);
        } catch (error) {
          this.#followed.delete(file);
          this.#onError(error);
        }
      }
    });
    return this.#reading;
  }
}
