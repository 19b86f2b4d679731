// The row of an outcome is JSON, because clients read it. A parent that is resumed needs more than that.
import type { Upload } from "../../mailbox/attachment.ts";
import { moveOut, resultLimits } from "../../store/large-values.ts";
import type { Row } from "../../store/store.ts";
import { restoreError, type StoredError, storeError } from "../../util/stored-error.ts";
import { restoreValue, storeValue } from "../../util/stored-value.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Limits, Outcome } from "../kernel/parts/types.ts";
import { storableOutcome } from "../verbs/outcomes.ts";

export interface ExactOutcome {
  readonly encoded?: string | undefined;
  /** The value would come back as something else. */
  readonly unavailable?: true;
  readonly thrown?: StoredError;
}

type ExactRow = Partial<Row> & { readonly data: ExactOutcome };

/** The row to keep beside the outcome, if JSON does not say it all. What was thrown is kept only for a parent, until that ends. */
function exactOutcome(
  { body, parent, session }: Agent,
  { value }: Outcome,
  limits: Limits,
): ExactRow | undefined {
  if (body.thrown) {
    const data = parent?.resumable &&
      parent.active && { thrown: storeError(body.thrown.error, session.limits) };
    return data ? { state: "scratch", agent: parent.origin, data } : undefined;
  }
  try {
    const { encoded } = storeValue(value, "The result", limits);
    return encoded === undefined ? undefined : { data: { encoded } };
  } catch {
    return { data: { unavailable: true } };
  }
}

/** The data of an outcome's row, and the row to keep beside it. A value over the limit goes to `save` as a file. */
export function outcomeRows(
  agent: Agent,
  outcome: Outcome,
  save: (file: Upload) => string,
): [Outcome, ExactRow | undefined] {
  const { limits } = agent.session;
  const [data, exact] = [storableOutcome(outcome, limits), exactOutcome(agent, outcome, limits)];
  if (!data.value_unavailable && !exact?.data.unavailable) return [data, exact];
  const wider = resultLimits(limits);
  const large = exactOutcome(agent, outcome, wider);
  return [
    moveOut(storableOutcome(outcome, wider), "value", limits, save),
    large && { ...large, data: moveOut(large.data, "encoded", limits, save) },
  ];
}

export function restoreOutcome(agent: Agent, stored: Outcome, exact: ExactOutcome): Outcome {
  const { value: _, value_unavailable: __, ...outcome } = stored;
  if (!exact.thrown)
    return exact.unavailable
      ? { ...outcome, value_unavailable: true }
      : { ...outcome, value: restoreValue(exact) };
  if (!agent.body.thrown) agent.body.recordThrow(restoreError(exact.thrown));
  return stored;
}
