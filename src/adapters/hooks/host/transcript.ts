import { createReadStream } from "node:fs";
import type { UsageReport } from "../../../runtime/verbs/types.ts";
import { anthropicUsage } from "../../usage/index.ts";
import { fieldsOf } from "../fields.ts";

const NEWLINE = 10;

/** The usage on one line of a transcript, if it is that of a model call made at `since` or later. */
function usageOn(line: Buffer, since: number): UsageReport | undefined {
  if (!line.includes('"usage"')) return undefined;
  try {
    const { type, message, timestamp } = fieldsOf(JSON.parse(line.toString()));
    // Claude Code writes its own notices, such as an error of the API, as replies of this model.
    if (type !== "assistant" || fieldsOf(message).model === "<synthetic>") return undefined;
    return Date.parse(String(timestamp)) < since ? undefined : anthropicUsage(message);
  } catch {
    // The format is Claude Code's own, and a line that cannot be read must not hide those after it.
    return undefined;
  }
}

/** Follows one of Claude Code's transcripts, a file of JSON lines that only grows. */
export class Transcript {
  readonly #file: string;
  readonly #since: number;
  /** Where the first line that has not been read whole begins. */
  #offset = 0;

  constructor(file: string, since: number) {
    this.#file = file;
    this.#since = since;
  }

  /**
   * Yields the usage in the lines added since the last call. A reply has a line for each of its blocks, and
   * all have its id, by which the meter counts it once. A file that is not there yet has no lines.
   */
  async *newUsage(): AsyncGenerator<UsageReport> {
    let open: Buffer[] = [];
    try {
      for await (const chunk of createReadStream(this.#file, {
        start: this.#offset,
      }) as AsyncIterable<Buffer>) {
        let from = 0;
        for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, from)) {
          const line = Buffer.concat([...open, chunk.subarray(from, end)]);
          open = [];
          from = end + 1;
          this.#offset += line.length + 1;
          const report = usageOn(line, this.#since);
          if (report) yield report;
        }
        open.push(chunk.subarray(from));
      }
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
  }
}
