export { type AgentStep, type AgentTree, treeAgent } from "./agent-tree.ts";
export { arbitraries } from "./arbitraries.ts";
export { checkLog, type Violation } from "./check-log.ts";
export { type ManualClock, manualClock } from "./manual-clock.ts";
