import { test } from "vitest";
import { survivesLargestBodies } from "../support/small-heap.ts";

test.each(["http", "ag-ui"])(
  "the %s handler outlives its largest bodies in a heap of 256 MB",
  (kind) => survivesLargestBodies(kind),
  240_000,
);
