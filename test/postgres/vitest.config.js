import { defineConfig } from "vitest/config";
import { alias } from "../../vitest.config.js";

export default defineConfig({
  resolve: { alias },
  test: {
    include: [
      "test/postgres/*.test.ts",
      "test/cli/commands/sessions.test.ts",
      "test/docs/service.test.ts",
      "test/browser/stopped.test.ts",
    ],
    globalSetup: "test/postgres/setup.js",
    maxWorkers: 2,
    expect: { poll: { timeout: 20_000 } },
    testTimeout: 120_000,
    hookTimeout: 60_000,
  },
});
