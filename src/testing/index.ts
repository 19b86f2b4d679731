export { checkLog, type Violation } from "./check-log.ts";
export { type ManualClock, manualClock } from "./manual-clock.ts";
