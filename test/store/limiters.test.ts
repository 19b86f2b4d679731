import { describe } from "vitest";
import { memory } from "../simulation/memory-store.js";
import { sqlite } from "../support/durable.ts";
import { limiterProcessSuite, limiterSuite } from "./limiters.ts";

describe("on SQLite", () => {
  limiterSuite(sqlite);
  limiterProcessSuite(sqlite);
});
describe("on the simulation's store", () => limiterSuite(memory));
