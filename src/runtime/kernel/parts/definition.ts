import type { StandardSchemaV1 } from "@standard-schema/spec";
import { reading } from "../../../util/arguments.ts";
import { SealboxError } from "../../../util/errors.ts";
import { isRecord } from "../../../util/json.ts";
import { clip } from "../../../util/text.ts";
import { checkStandard } from "../../../util/validate.ts";
import type { BodyFunction } from "./body.ts";
import type { OnDiverge } from "./types.ts";

/** A named agent, as the runtime sees what `defineAgent` gives. A bare function in `agents` has only `name` and `run`. */
export interface Definition {
  readonly name: string;
  readonly aliases?: readonly string[] | undefined;
  readonly version?: number | undefined;
  readonly input?: StandardSchemaV1 | undefined;
  readonly output?: StandardSchemaV1 | undefined;
  readonly onDiverge?: OnDiverge | undefined;
  readonly run: BodyFunction;
  /** It is a function in `agents`, which `defineAgent` did not make. */
  readonly bare?: boolean | undefined;
  /** It was given to `spawn`, and is not in `agents`. So the next process knows it only once it is spawned again. */
  readonly inline?: boolean | undefined;
}

/** By shape, so that a definition from another copy of sealbox counts too. */
export function isDefinition(value: unknown): value is Definition {
  return reading(
    "The agent's definition or name",
    () => isRecord(value) && typeof value.name === "string" && typeof value.run === "function",
  );
}

function problemOf({ path = [], message }: StandardSchemaV1.Issue): string {
  const field = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
  return field ? `${field}: ${message}` : message;
}

/** The first few wrong fields, without a full stop. */
export function problemsOf(issues: readonly StandardSchemaV1.Issue[]): string {
  return clip(issues.slice(0, 3).map(problemOf).join("; "), 600).replace(/\.$/, "");
}

/**
 * What the agent's schema makes of its input or output. Throws `invalid` naming each wrong field.
 * It gives a promise only if the schema does.
 */
export function parseWith(
  definition: Definition,
  side: "input" | "output",
  given: unknown,
): { readonly value: unknown } | Promise<{ readonly value: unknown }> {
  const accept = (result: StandardSchemaV1.Result<unknown>): { readonly value: unknown } => {
    if (!result.issues) return result;
    throw new SealboxError(
      "invalid",
      `Invalid ${side} of agent "${definition.name}". ${problemsOf(result.issues)}.`,
    );
  };
  const schema = definition[side];
  const result = schema ? checkStandard(schema, given) : { value: given };
  return result instanceof Promise ? result.then(accept) : accept(result);
}
