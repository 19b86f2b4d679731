import type { DueQuery } from "../store.ts";
import type { Line } from "../turns.ts";
import type { Survey } from "./lines.ts";

/** Only a survey finds the sessions of an owner that has died, so a guess needs one that is no older than this. */
const SURVEY_MS = 1000;

const keyOf = ({ names, versions, scope, maxPerScope }: DueQuery): string | undefined =>
  scope === undefined && maxPerScope === undefined ? JSON.stringify([names, versions]) : undefined;

/**
 * Remembers the line that surveys keep finding alone in the store. A claim can then go straight to it, with a statement
 * that takes nothing unless it is still alone, and so needs one round trip and not two.
 */
export class OnlyLine {
  #key: string | undefined;
  #line: Line | undefined;
  #foundAgain = false;
  #surveyedAt = -Infinity;

  note(query: DueQuery, { lines, queues }: Survey): void {
    this.#surveyedAt = performance.now();
    if (queues === 0) return;
    const [first] = lines;
    const isAlone = queues === 1 && lines.length === 1 && first?.dueBy === Infinity && first.deaths === 0;
    const line = isAlone ? first : undefined;
    this.#foundAgain = line?.queue === this.#line?.queue && line?.scope === this.#line?.scope;
    this.#line = line;
    this.#key = keyOf(query);
  }

  guess(query: DueQuery): Line | undefined {
    const holds = this.#foundAgain && this.#key !== undefined && this.#key === keyOf(query);
    return holds && performance.now() - this.#surveyedAt < SURVEY_MS ? this.#line : undefined;
  }
}
