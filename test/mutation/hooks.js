// Lets plain Node load the tests: the package's name gives its source, and TypeScript loses its types.
import { readFileSync } from "node:fs";
import { transformSync } from "esbuild";

const root = new URL("../../", import.meta.url);
const { exports } = JSON.parse(readFileSync(new URL("package.json", root), "utf8"));
const collector = new URL("collect.js", import.meta.url).href;

export function resolve(specifier, context, next) {
  if (specifier === "vitest" && context.parentURL !== collector) return next(collector);
  if (!/^sealbox(\/|$)/.test(specifier)) return next(specifier);
  const built = exports[specifier.replace("sealbox", ".")].default;
  return next(new URL(built.replace("dist", "src").replace(/js$/, "ts"), root).href);
}

export function load(url, _context, next) {
  if (!url.endsWith(".ts")) return next(url);
  const { code } = transformSync(readFileSync(new URL(url), "utf8"), { loader: "ts", target: "node20" });
  return { format: "module", source: code, shortCircuit: true };
}
