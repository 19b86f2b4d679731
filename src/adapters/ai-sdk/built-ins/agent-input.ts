import { asSchema, type FlexibleSchema, type JSONSchema7 } from "ai";
import type { AgentDefinition } from "../../../index.ts";
import { parseJsonOrText } from "../../json.ts";
import { asText } from "../../team-mail.ts";

/** What the agent takes, if that is not text. A schema that cannot describe itself takes anything. */
export async function typedInputOf({ input }: AgentDefinition): Promise<JSONSchema7 | undefined> {
  if (!input) return undefined;
  try {
    const { $schema, ...schema } = await asSchema(input as FlexibleSchema).jsonSchema;
    return schema.type === "string" ? undefined : schema;
  } catch {
    return {};
  }
}

/** What the model wrote, as the agent takes it. The field is text for every agent, since each provider accepts that. */
export async function readInput(agent: AgentDefinition, written: unknown): Promise<unknown> {
  if (!(await typedInputOf(agent))) return asText(written);
  return typeof written === "string" ? parseJsonOrText(written) : written;
}
