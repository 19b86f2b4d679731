import { test } from "vitest";
import { follow } from "../../test/support/guide.ts";

test.each([
  [6, "ai6"],
  [7, "ai"],
])(
  "a reader who follows the guide to teams with ai %i sees the output that it shows",
  async (_, name) => {
    await follow("docs/guides/lead-a-team.md", { packages: [`integrations/node_modules/${name}`] });
  },
  90_000,
);
