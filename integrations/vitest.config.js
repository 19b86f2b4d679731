import { defineConfig } from "vitest/config";
import { alias } from "../vitest.config.js";
import manifest from "./package.json" with { type: "json" };

// The adapters live outside this folder, so their imports of a framework are resolved from here.
const dedupe = Object.keys(manifest.devDependencies);
const project = (name, include, more = []) => ({
  resolve: { alias: [...more, ...alias], dedupe },
  test: {
    name,
    include,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    env: { OPENAI_AGENTS_DISABLE_TRACING: "1" },
  },
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      project("adapters", ["test/**/*.test.ts"]),
      project("ai 6", ["test/ai-sdk/*.test.ts"], [{ find: /^ai(\/.*)?$/, replacement: "ai6$1" }]),
    ],
  },
});
