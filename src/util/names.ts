import * as z from "zod/mini";

/** The name of a scope, a session, an agent or an inbox. Half of a surrogate pair would be stored as another name's character. */
export const nameSchema = z.lazy(() =>
  z
    .string()
    .check(
      z.minLength(1),
      z.maxLength(256),
      z.regex(/^[^\p{Cc}\p{Cs}]*$/u, "expected no control characters and no half of a surrogate pair"),
    ),
);
