export { type ManualClock, manualClock } from "../util/manual-clock.ts";
export { type AgentStep, type AgentTree, treeAgent } from "./agent-tree.ts";
export { arbitraries } from "./arbitraries.ts";
export { checkLog, type Violation } from "./check-log.ts";
export {
  type CheckReplayOptions,
  checkReplay,
  type ReplayCheck,
} from "./replay/check-replay.ts";
export { type ReplayTestOptions, type ReplayTestResult, replayTest } from "./replay/replay-test.ts";
