// An error that someone may not read is told to them as a sentence with an id. The host gets the error under that id.
import { createHash } from "node:crypto";
import { type ErrorCode, isSealboxError, messageOf, type Report, SealboxError } from "./errors.ts";
import { randomIds } from "./ids.ts";
import { Recent } from "./recent.ts";

/** How many ids are remembered, so that an error which is read from a log again is not reported again. */
const REMEMBERED = 10_000;

/** The same id in every process, for an error that these parts identify. */
export function errorIdOf(...parts: readonly (string | number | undefined)[]): string {
  return `err_${createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 12)}`;
}

export const withErrorId = (sentence: string, id: string): string => `${sentence} (error ${id})`;

/** The id that `withErrorId` has put on a text. */
export const errorIdIn = (text: string): string | undefined => / \(error (err_\w{12})\)$/.exec(text)?.[1];

/** Reports an error once for each id, and gives the id. Without one it makes a new one. */
export type ReportWithId = (error: unknown, id?: string) => string;

/** What `report` gets has the id at the start of its message, and the error as its `cause`. */
export function withIds(report: Report, fallback: ErrorCode): ReportWithId {
  const reported = new Recent<string, true>(REMEMBERED);
  return (error, id = randomIds("err")) => {
    if (reported.get(id)) return id;
    reported.set(id, true);
    const code = isSealboxError(error) ? error.code : fallback;
    report(new SealboxError(code, `${id}: ${messageOf(error)}`, { cause: error }));
    return id;
  };
}
