import type { $ZodType, output } from "zod/v4/core";

/** `T` without `readonly`, and with every field required but marked, so that a missing optional field shows too. */
type Fields<T> = T extends readonly (infer Item)[]
  ? Fields<Item>[]
  : T extends object
    ? { [Key in keyof T]-?: [value: Fields<T[Key]>, optional: object extends Pick<T, Key> ? true : false] }
    : T;

/**
 * `true` if the schema gives exactly the type `T`: the same fields at every depth, each as optional and as wide.
 * Write `true satisfies Describes<typeof schema, T>` below a schema, and the two cannot drift apart.
 */
export type Describes<Schema extends $ZodType, T> = [Fields<output<Schema>>, Fields<T>] extends [
  Fields<T>,
  Fields<output<Schema>>,
]
  ? true
  : "the schema and the type differ";
