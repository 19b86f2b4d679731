import * as z from "zod/mini";
import { messageOf } from "../util/errors.ts";
import { nameSchema } from "../util/names.ts";
import { validate } from "../util/validate.ts";

/** What one request may do. It has no other fields. */
export interface Grant {
  /** Passed to `client`. It is required if that is a function, and refused if not. */
  readonly scope?: string | undefined;
  /** The name recorded on its answers. What a request says about itself is ignored. */
  readonly by?: string | undefined;
  readonly readOnly?: boolean | undefined;
}

/** What `String(user.id)` gives for everyone, when there is no such field or it is no text. */
const NO_ONES = ["undefined", "null", "NaN", "[object Object]"];

const grantSchema = z.lazy(() =>
  z.strictObject({
    scope: z.optional(
      nameSchema.check(z.refine((scope) => !NO_ONES.includes(scope), "it is made of a missing value")),
    ),
    by: z.optional(z.string()),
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
