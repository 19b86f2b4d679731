export { type RunAgentOptions, runAgent } from "./run-agent.ts";
export { currentContext } from "./scope.ts";
