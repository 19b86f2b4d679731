import { test } from "vitest";
import { follow } from "../../test/support/guide.ts";

test("a reader who follows the guide to teams sees the output that it shows", async () => {
  await follow("docs/guides/lead-a-team.md", { packages: ["integrations/node_modules/ai"] });
}, 90_000);
