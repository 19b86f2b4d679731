import type { FlexibleSchema, Tool } from "ai";
import * as z from "zod/mini";
import type { AgentDefinition } from "../../../index.ts";
import { type BuiltIn, placeholderExecute, type ToolCallContext } from "./built-in.ts";

export const field = (description: string): z.ZodMiniString<string> =>
  z.string().check(z.minLength(1), z.describe(description));

/** A built-in tool whose run hears from its team, of which `agents` can be members. */
export function teamTool<Input>(
  agents: readonly AgentDefinition[],
  description: string,
  inputSchema: FlexibleSchema<Input>,
  run: (input: Input, call: ToolCallContext) => Promise<unknown>,
  { internal }: Pick<BuiltIn, "internal"> = {},
): Tool {
  return {
    description,
    inputSchema,
    execute: placeholderExecute("teamTools", { run, team: agents, internal }),
  } as Tool;
}
