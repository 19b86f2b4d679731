import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { buildSync } from "esbuild";
import manifest from "../package.json" with { type: "json" };

const typescript = path.dirname(createRequire(import.meta.url).resolve("typescript/package.json"));
const exported = Object.values(manifest.exports).flatMap(
  (target) => target.default?.slice("./dist/".length, -".js".length) ?? [],
);
const ON_DEMAND = "dist/util/on-demand.cjs";
const PROGRAMS = ["cli/main", "cli/background", "cli/acp-agent", "cli/hook-host"];
/** What the fuzzer, the benchmarks and the API report load without a TypeScript loader. */
const INSPECTED = [
  "cli/output/lines",
  "cli/program",
  "cli/commands/replay",
  "ui/terminal/dashboard",
  "views/reply",
];

function write(file, text) {
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, text);
}

rmSync("dist", { recursive: true, force: true });
// Only types, and without checking, because the frameworks that the adapters import are not installed here.
execFileSync(process.execPath, [path.join(typescript, "bin/tsc"), "-p", "tsconfig.build.json"], {
  stdio: "inherit",
});
// Of the declarations, only those that an entry leads to are published.
const declarations = new Set(exported.map((name) => path.join("dist", `${name}.d.ts`)));
for (const file of declarations)
  for (const [, name] of readFileSync(file, "utf8").matchAll(/(?:from |import ?\(?)"(\.[^"]+)\.[jt]s"/g))
    declarations.add(path.join(file, "..", `${name}.d.ts`));
const kept = [...declarations].map((file) => [file, readFileSync(file)]);
rmSync("dist", { recursive: true });
for (const [file, text] of kept) write(file, text);

// Node takes longer to load many small files than a few large ones. Each module is in one chunk only.
const { outputFiles } = buildSync({
  entryPoints: [...exported, ...PROGRAMS, ...INSPECTED].map((name) => `src/${name}.ts`),
  outdir: "dist",
  // As deep as dist/cli, so that a path from import.meta.url means the same in both.
  chunkNames: "shared/[name]-[hash]",
  bundle: true,
  splitting: true,
  packages: "external",
  external: ["*/on-demand.cjs"],
  platform: "node",
  format: "esm",
  target: "node20.19",
  write: false,
});
for (const { path: file, text } of outputFiles) {
  const onDemand = path.relative(path.dirname(file), ON_DEMAND).replaceAll(path.sep, "/");
  const code = text
    // No chunk has side effects, and a user's bundler would warn of each import that is there for them.
    .replace(/^import "[./\w]+\/chunk-\w+\.js";\n/gm, "")
    .replace(/"[./\w]+\/on-demand\.cjs"/g, `"${onDemand.replace(/^(?!\.)/, "./")}"`);
  write(file, code);
}
// unbash is an ES module, which Node 21 and Node 22 before 22.12 cannot `require`.
write(ON_DEMAND, readFileSync("src/util/on-demand.cjs", "utf8").replace('"unbash"', '"./unbash.cjs"'));
const unbash = createRequire(import.meta.url).resolve("unbash");
buildSync({
  entryPoints: [unbash],
  outfile: "dist/util/unbash.cjs",
  banner: { js: `/*! unbash\n${readFileSync(path.join(unbash, "../../LICENSE"), "utf8")}*/` },
  bundle: true,
  platform: "node",
  target: "node20.19",
});
// A hook runs at every tool call, and Node loads one CommonJS file, and its own modules from there, the fastest.
buildSync({
  entryPoints: ["src/cli/hook/call.ts"],
  outfile: "dist/cli/hook-call.cjs",
  define: { "import.meta.dirname": "__dirname" },
  bundle: true,
  packages: "external",
  platform: "node",
  target: "node20.19",
});
chmodSync("dist/cli/main.js", 0o755);
buildSync({
  entryPoints: ["src/ui/web/page/page.ts"],
  outfile: "dist/ui/web/page.bundle.js",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  ignoreAnnotations: true,
});
