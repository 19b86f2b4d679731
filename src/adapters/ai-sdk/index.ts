import type { Context } from "../../index.ts";

export type { FrontEndOptions } from "../../front-end/server.ts";
export { type ChatAgentOptions, chatAgent } from "./agents/chat-agent.ts";
export { type TaskAgentOptions, taskAgent } from "./agents/task-agent.ts";
export { askUserTool } from "./built-ins/ask-user.ts";
export { type DelegateOptions, delegateTool } from "./built-ins/delegate.ts";
export { type TeamOptions, teamTools } from "./built-ins/team-tools.ts";
export { type WaitToolOptions, waitTool } from "./built-ins/wait.ts";
export { type ContextOptions, type ContextSettings, withContext } from "./run/with-context.ts";
export { uiMessageStream } from "./ui/handler.ts";

/** @deprecated The same as `ctx.checkpoint(data)`. */
export const checkpoint = (ctx: Context, data: unknown): Promise<void> => ctx.checkpoint(data);
/** @deprecated The same as `ctx.restored`. */
export const restored = (ctx: Context): unknown => ctx.restored;
