import * as z from "zod/mini";
import type { RuntimeOptions } from "../../runtime/api/types.ts";
import { runtimeOptionsSchema } from "../../runtime/kernel/options.ts";
import { shapeOf } from "../../util/validate.ts";

/** The options of a runtime that both checks take. */
export type CheckedRuntimeOptions = Omit<RuntimeOptions, "session" | "signal" | "clock" | "ids" | "onError">;

/** The fields of a schema for those, and for `timeoutMs`. */
export function sharedShape() {
  const {
    session: _,
    signal: __,
    clock: ___,
    ids: ____,
    onError: _____,
    ...shape
  } = shapeOf(runtimeOptionsSchema);
  return { ...shape, timeoutMs: z._default(z.number().check(z.positive()), 10_000) };
}
