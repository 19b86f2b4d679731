// What `chatAgent` and `taskAgent` share beside their turns.
import type { ToolSet } from "ai";
import {
  type AgentBody,
  type AgentDefinition,
  type Context,
  defineAgent,
  SealboxError,
} from "../../../index.ts";
import { openTeam } from "../built-ins/built-in.ts";
import type { TurnOptions } from "./chat-turn.ts";

export interface LoopOptions<Tools extends ToolSet = ToolSet> extends Omit<TurnOptions<Tools>, "tools"> {
  /** Makes it a definition, as `defineAgent` gives. Without one it is a body. */
  readonly name?: string | undefined;
  /** What it is good for, in words for a model that may start it. */
  readonly description?: string | undefined;
  /**
   * The model's tools. A function is called once in each run of the body, and so again after a restart. Default:
   * none.
   */
  readonly tools?: Tools | ((ctx: Context) => Tools | Promise<Tools>) | undefined;
}

/** Gives the body, or with a `name` its definition. `run` gets the options with this agent's own tools. */
export function loopAgent<T>(
  maker: string,
  options: LoopOptions,
  run: (ctx: Context, options: TurnOptions) => Promise<T>,
): AgentBody<T> | AgentDefinition<unknown, T> {
  if (!options?.model)
    throw new SealboxError(
      "invalid",
      `${maker} needs a model: call it as ${maker}({ model, tools, instructions }).`,
    );
  const { name, description, tools: given, ...rest } = options;
  const body = async (ctx: Context): Promise<T> => {
    const tools = typeof given === "function" ? await given(ctx) : given;
    openTeam(ctx, tools);
    return run(ctx, { ...rest, tools });
  };
  return name === undefined ? body : defineAgent({ name, description, run: body });
}
