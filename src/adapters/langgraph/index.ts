export { type RunGraphOptions, runGraph } from "./run-graph.ts";
