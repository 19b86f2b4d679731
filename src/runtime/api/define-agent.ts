import type { StandardSchemaV1 } from "@standard-schema/spec";
import * as z from "zod/mini";
import { functionSchema } from "../../mailbox/mailbox.ts";
import { validate } from "../../util/validate.ts";
import { nameSchema, onDivergeSchema } from "../kernel/options.ts";
import type { OnDiverge } from "../kernel/parts/types.ts";
import type { AgentDefinition } from "../kernel/types.ts";
import type { Context } from "./types.ts";

type Schema = StandardSchemaV1 | undefined;
type InputOf<S extends Schema, Otherwise> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<S>
  : Otherwise;
type OutputOf<S extends Schema, Otherwise> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : Otherwise;

/** `Input` and `Value` are inferred from `run` where there is no schema. */
interface AgentSpec<In extends Schema, Out extends Schema, Input, Value> {
  /** What a store and its workers know it by, in up to 256 characters. */
  readonly name: string;
  /** What it is good for, in words for a model that may start it. */
  readonly description?: string | undefined;
  /** Its earlier names, so that runs which began under one of them resume. */
  readonly aliases?: readonly string[] | undefined;
  /**
   * A whole number from 1 up, which each run keeps and reads as `ctx.version`. A lower version never resumes that run.
   * Default 1.
   */
  readonly version?: number | undefined;
  /** Checks the input before the agent is spawned. The body gets what the schema makes of it. */
  readonly input?: In;
  /** Checks what the body returns. A wrong value fails the agent. */
  readonly output?: Out;
  /** In place of the runtime's option of this name. */
  readonly onDiverge?: OnDiverge | undefined;
  /** The body. */
  readonly run: (ctx: Context<OutputOf<In, Input>>) => InputOf<Out, Value> | Promise<InputOf<Out, Value>>;
}

const specSchema = z.lazy(() => {
  const schema = z.custom<StandardSchemaV1>(
    (given) => typeof (given as StandardSchemaV1 | null)?.["~standard"]?.validate === "function",
    "expected a Standard Schema, such as one of zod's",
  );
  return z.strictObject({
    name: nameSchema,
    description: z.optional(z.string()),
    aliases: z.optional(z.array(nameSchema)),
    version: z.optional(z.int().check(z.positive())),
    input: z.optional(schema),
    output: z.optional(schema),
    onDiverge: z.optional(onDivergeSchema),
    run: functionSchema<(ctx: never) => unknown>(),
  });
});

/**
 * Gives an agent a name and types. The result goes in a runtime's `agents`, and to `spawn`, `ctx.map` and `enqueue`.
 * `input` and `output` take any Standard Schema. Throws `invalid` for a wrong field.
 */
export function defineAgent<
  In extends Schema = undefined,
  Out extends Schema = undefined,
  Input = unknown,
  Value = unknown,
>(spec: AgentSpec<In, Out, Input, Value>): AgentDefinition<InputOf<In, Input>, OutputOf<Out, Value>> {
  return Object.freeze(validate(specSchema, spec, "agent definition"));
}
