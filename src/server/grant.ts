import * as z from "zod/mini";
import { messageOf } from "../util/errors.ts";
import { inboxesSchema, MISSING_VALUES, nameSchema, personSchema } from "../util/names.ts";
import { validate } from "../util/validate.ts";
import type { Person } from "../views/terms.ts";

/** What one request may do. It has no other fields. */
export interface Grant {
  /** Passed to `client`. It is required if that is a function, and refused if not. */
  readonly scope?: string | undefined;
  /** The name recorded on its answers, runs and mail. What a request says about itself is ignored. */
  readonly by?: string | undefined;
  /** It answers these inboxes, and no other. Without it, it answers all but the calls that `policy.approvals` matches. */
  readonly inboxes?: readonly string[] | undefined;
  /** `true` allows only GET. Default `false`. */
  readonly readOnly?: boolean | undefined;
}

const grantSchema = z.lazy(() =>
  z.strictObject({
    scope: z.optional(
      nameSchema.check(z.refine((scope) => !MISSING_VALUES.includes(scope), "it is made of a missing value")),
    ),
    by: z.optional(personSchema),
    inboxes: z.optional(inboxesSchema),
    readOnly: z.optional(z.boolean()),
  }),
);

/** A `Response`, a `Map` or an error has no fields to refuse, and would pass for a grant of everything. */
function isPlain(value: unknown): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/**
 * A checked copy of what `authorize` gave. `scoped` is whether the server has a client for each scope.
 * A wrong grant is the host's fault and not the caller's, so what this throws is no `SealboxError`.
 */
export function readGrant(given: unknown, scoped: boolean): Grant {
  if (!isPlain(given))
    throw new Error("authorize must give a plain object, such as { scope, by }, or undefined to refuse.");
  let grant: Grant;
  try {
    grant = validate(grantSchema, given, "grant from authorize");
  } catch (error) {
    throw new Error(messageOf(error));
  }
  if (scoped && grant.scope === undefined)
    throw new Error(
      'authorize gave no scope, which would put every user into the same one. Give the user\'s own, or scope: "default" to share.',
    );
  if (!scoped && "scope" in grant)
    throw new Error(
      "authorize gave a scope, which one fixed client would ignore. Pass client: ({ scope }) => storeClient(store, { scope }).",
    );
  return Object.freeze(grant);
}

export const personOf = ({ by, inboxes }: Grant): Person => ({ by, inboxes, trusted: false });
