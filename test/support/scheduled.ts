import { sessionOf } from "../../src/runtime/api/runtime.ts";

/** Makes a runtime ask as a run of the schedule "nightly" does, for the tests of a surface that need no store. */
export function asScheduled(runtime) {
  sessionOf(runtime).requestManager.schedule = { name: "nightly", id: "schedule_1" };
}
