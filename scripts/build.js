import { execFileSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { buildSync } from "esbuild";

const typescript = path.dirname(createRequire(import.meta.url).resolve("typescript/package.json"));

rmSync("dist", { recursive: true, force: true });
// Without checking, because the frameworks that the adapters import are not installed here.
execFileSync(process.execPath, [path.join(typescript, "bin/tsc"), "-p", "tsconfig.build.json"], {
  stdio: "inherit",
});
chmodSync("dist/cli/main.js", 0o755);
buildSync({
  entryPoints: ["src/ui/web/page.ts"],
  outfile: "dist/ui/web/page.bundle.js",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  ignoreAnnotations: true,
});
