import type { StandardSchemaV1 } from "@standard-schema/spec";
import { asSchema, type FlexibleSchema, type JSONSchema7, jsonSchema, type Tool } from "ai";
import * as z from "zod/mini";
import type { AgentBody, AgentDefinition, SpawnOptions } from "../../../index.ts";
import { placeholderExecute, type ToolCallContext } from "./built-in.ts";

export interface DelegateOptions extends Omit<SpawnOptions, "id" | "input" | "detached"> {
  /**
   * Tells the model what this sub-agent is for. Default: the definition's own `description`, and a general
   * sentence.
   */
  readonly description?: string | undefined;
}

const DESCRIPTION =
  "Hand a task to a sub-agent and get its result. Call this several times in one reply to run tasks in parallel.";

/** What the model writes for an agent that takes `I`. */
type DelegatedInput<I> = unknown extends I
  ? { task: string }
  : I extends Record<string, unknown>
    ? I
    : { task: I };

interface ToolInput {
  readonly schema: FlexibleSchema;
  /** Whether the model writes the agent's input as the field `task`. */
  isWrapped(): Promise<boolean>;
}

const textInput = (): ToolInput => ({
  schema: z.object({
    task: z
      .string()
      .check(
        z.minLength(1),
        z.describe("The whole task. The sub-agent sees nothing else of this conversation."),
      ),
  }),
  isWrapped: async () => true,
});

/** Only describes the input. `spawn` checks it, so that the schema's transforms run once and its error names the field. */
function typedInput(input: StandardSchemaV1): ToolInput {
  const described = asSchema(input as FlexibleSchema);
  // Providers take only an object as a tool's input.
  const isWrapped = async (): Promise<boolean> => (await described.jsonSchema).type !== "object";
  const describe = async (): Promise<JSONSchema7> => {
    if (!(await isWrapped())) return described.jsonSchema;
    const { $schema, definitions, ...task } = await described.jsonSchema;
    return {
      $schema,
      definitions,
      type: "object",
      properties: { task },
      required: ["task"],
      additionalProperties: false,
    };
  };
  return { schema: jsonSchema(describe), isWrapped };
}

/**
 * The same as below, with the definition's `input` as the tool's schema: as it is if it describes an object,
 * and otherwise as the field `task`. An input that it refuses is the tool's error, which names the field.
 */
export function delegateTool<I, T>(
  agent: AgentDefinition<I, T>,
  options?: DelegateOptions,
): Tool<DelegatedInput<I>, T>;
/**
 * A tool for `withContext` that spawns `agent` as a child, with the model's task as its `ctx.input`, and
 * returns its value. The child's failure or cancellation is the tool's error. It needs no approval itself.
 * Only an agent given by its definition or its registered name goes on after a restart.
 */
export function delegateTool<Result = unknown>(
  agent: AgentBody<Result, string> | string,
  options?: DelegateOptions,
): Tool<{ task: string }, Result>;
export function delegateTool(
  agent: AgentDefinition | AgentBody<unknown, string> | string,
  { description, ...options }: DelegateOptions = {},
): Tool {
  const { schema, isWrapped } =
    typeof agent === "object" && agent?.input ? typedInput(agent.input) : textInput();
  const run = async (
    written: { task?: unknown } | null,
    { ctx, childId, signal, started }: ToolCallContext,
  ): Promise<unknown> => {
    const input = (await isWrapped()) ? written?.task : written;
    signal?.throwIfAborted();
    started();
    const label = typeof written?.task === "string" ? written.task : undefined;
    const child = ctx.spawn(agent as string, { label, ...options, id: childId, input });
    try {
      return await child.result({ signal });
    } finally {
      if (signal?.aborted && !ctx.signal.aborted) child.cancel("The run that delegated to it was aborted.");
    }
  };
  return {
    description:
      description ??
      [typeof agent === "object" ? agent?.description : undefined, DESCRIPTION].join(" ").trim(),
    inputSchema: schema,
    execute: placeholderExecute("delegateTool", { run }),
  };
}
