import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import manifest from "./package.json" with { type: "json" };

/** Tests import the package by its name and get its source. */
export const alias = Object.entries(manifest.exports)
  .filter(([, target]) => target.default)
  .map(([entry, target]) => ({
    find: new RegExp(`^sealbox${entry.slice(1)}$`),
    replacement: fileURLToPath(
      new URL(target.default.replace("dist", "src").replace(/js$/, "ts"), import.meta.url),
    ),
  }));

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/browser/**", "test/postgres/**"],
    execArgv: ["--expose-gc"],
    isolate: false,
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
