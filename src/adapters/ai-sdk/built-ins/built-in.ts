import type { Tool, ToolSet } from "ai";
import { type AgentDefinition, type Context, SealboxError } from "../../../index.ts";

export interface ToolCallContext {
  readonly ctx: Context;
  /** Unique within the agent, and the same after a restart. */
  readonly callId: string;
  readonly signal: AbortSignal | undefined;
  /** Only for a call that an earlier format recorded: the id that its child has. */
  readonly childId?: string | undefined;
  /** Call it when the work begins. Until then no time-out runs. */
  readonly started: () => void;
  /** Tells the model, beside the call's result, what the person said or changed. */
  readonly tell: (note: string) => void;
}

/** A tool that acts through the calling agent and needs no approval itself. */
export interface BuiltIn<Input = unknown, Output = unknown> {
  run(input: Input, call: ToolCallContext): Promise<Output>;
  /** It only waits, so the next model call need not wait for its result to be committed. */
  readonly internal?: boolean | undefined;
  /** Set for a team's tool: the agents that the team may have. */
  readonly team?: readonly AgentDefinition[];
  /**
   * Turns the output into what the model reads, where that needs the agent's context, as reading an attachment does.
   */
  toModelOutput?(ctx: Context, output: Output): ReturnType<NonNullable<Tool["toModelOutput"]>>;
}

/** Keyed by `execute`, which survives a spread of the tool. */
const builtIns = new WeakMap<object, BuiltIn>();

/** An `execute` for `withContext` to replace, so that one tool can be made once and serve many agents. */
export function placeholderExecute<Input, Output>(
  maker: string,
  builtIn: BuiltIn<Input, Output>,
): () => Promise<Output> {
  const execute = async (): Promise<Output> => {
    throw new SealboxError(
      "invalid",
      `A tool from ${maker} does not know which agent calls it. Pass it in the tools of withContext(ctx, { model, tools }).`,
    );
  };
  builtIns.set(execute, builtIn);
  return execute;
}

export function builtInOf({ execute }: Tool): BuiltIn | undefined {
  return execute && builtIns.get(execute);
}

/** Brings back the members that these tools have started. Returns whether any of them is a team's. */
export function openTeam(ctx: Context, tools: ToolSet = {}): boolean {
  const teams = new Set(Object.values(tools).map((tool) => builtInOf(tool)?.team));
  teams.delete(undefined);
  for (const agents of teams) ctx.external.team.open(agents ?? []);
  return teams.size > 0;
}
