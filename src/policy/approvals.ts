// Rules that send a call to named inboxes, and say how many people must allow it.
import * as z from "zod/mini";
import { nameSchema } from "../util/names.ts";

/** Sends the calls that match to the people of one inbox. No agent or remembered rule can answer for them. */
export interface ApprovalRule {
  /** A rule such as `Refund(usd:>500)`. It is read as an ask rule is, so a call that it cannot check matches. */
  readonly when: string;
  /** Only the people of this inbox may answer. */
  readonly inbox: string;
  /** How many different people must allow the call. Default 1. */
  readonly count?: number | undefined;
  /** Each step lets the people of one more `inbox` answer, from `afterMs` after the request opened. */
  readonly escalate?: readonly { readonly afterMs: number; readonly inbox: string }[] | undefined;
}

const MOST_PEOPLE = 100;
const MOST_ESCALATIONS = 16;
const TEN_YEARS_MS = 3650 * 86_400_000;

export const approvalRuleSchema = z.lazy(() =>
  z.strictObject({
    when: z.string(),
    inbox: nameSchema,
    count: z.optional(z.int().check(z.positive(), z.lte(MOST_PEOPLE))),
    escalate: z.optional(
      z
        .array(
          z.strictObject({
            afterMs: z.number().check(z.nonnegative(), z.lte(TEN_YEARS_MS)),
            inbox: nameSchema,
          }),
        )
        .check(z.maxLength(MOST_ESCALATIONS)),
    ),
  }),
);
