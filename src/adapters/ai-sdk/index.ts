import type { Context } from "../../index.ts";

export type { FrontEndOptions } from "../../front-end/server.ts";
export { askUserTool } from "./ask-user.ts";
export { type ChatAgentOptions, chatAgent } from "./chat-agent.ts";
export { type DelegateOptions, delegateTool } from "./delegate.ts";
export { uiMessageStream } from "./ui/handler.ts";
export { type ContextOptions, type ContextSettings, withContext } from "./with-context.ts";

/** @deprecated The same as `ctx.checkpoint(data)`. */
export const checkpoint = (ctx: Context, data: unknown): Promise<void> => ctx.checkpoint(data);
/** @deprecated The same as `ctx.restored`. */
export const restored = (ctx: Context): unknown => ctx.restored;
