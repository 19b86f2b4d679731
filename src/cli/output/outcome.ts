import type { Outcome } from "../../runtime/kernel/parts/types.ts";
import { safeJson } from "../../util/text.ts";
import { formatCauses } from "../../views/errors.ts";
import { note, printJson, printRaw, printText } from "./print.ts";

export function printValue(value: unknown): void {
  if (typeof value === "string") printText(value);
  else if (value !== undefined) printRaw([safeJson(value, 2)]);
}

export function describeOutcome({
  agent_id,
  status,
  error,
  causes,
  reason,
  value_unavailable,
}: Outcome): string {
  const detail =
    error ??
    reason ??
    (value_unavailable && "its value is not JSON within the limits, so it cannot be shown");
  return [`${agent_id} ${status}${detail ? `: ${detail}` : "."}`, ...formatCauses(causes)].join("\n  ");
}

export function exitCodeOfOutcome({ status, stopped_by }: Outcome): number {
  return status === "completed" ? 0 : stopped_by ? 3 : 1;
}

/** Prints the value on stdout and the rest on stderr, and returns the exit code. */
export function printOutcome(outcome: Outcome, json: boolean | undefined): number {
  if (json) printJson(outcome);
  else {
    printValue(outcome.value);
    note(describeOutcome(outcome));
  }
  return exitCodeOfOutcome(outcome);
}
