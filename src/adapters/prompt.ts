import { type Context, SealboxError } from "../index.ts";

/** The agent's input, which has to be text that is not blank. */
export function promptOf({ id, input }: Pick<Context, "id" | "input">): string {
  if (typeof input === "string" && input.trim() !== "") return input;
  throw new SealboxError("invalid", `Agent "${id}" has no prompt. Spawn it with { input: "what to do" }.`);
}
