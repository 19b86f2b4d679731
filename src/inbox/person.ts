import * as z from "zod/mini";
import { readOptions } from "../util/arguments.ts";
import { inboxesSchema, personSchema } from "../util/names.ts";
import { validate } from "../util/validate.ts";
import type { Person } from "../views/terms.ts";

export const PERSON_FIELDS = { by: "string", inboxes: "any", trusted: "boolean" } as const;

const schema = z.lazy(() =>
  z.object({
    by: z.optional(personSchema),
    inboxes: z.optional(inboxesSchema),
    trusted: z.optional(z.boolean()),
  }),
);

/** A checked copy of who answers. Throws `invalid`. */
export function readPerson(given: Person | undefined): Person {
  return validate(schema, readOptions(given, PERSON_FIELDS), "options");
}
