export { type ClaudeAgentOptions, claudeAgent } from "./agent.ts";
