// Compiles the tests and the source into one function. Each call of it makes a new copy of every module, in
// milliseconds, so that a mutant also reaches code that runs only once: a constant, or a schema that is built on first use.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";
import { build } from "esbuild";
import * as vitest from "./collect.js";

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
const require = createRequire(path.resolve("package.json"));

/**
 * Has instrumented code add to `reached` of its copy, in place of Stryker's coverage. A mutant that makes an
 * expression `true` or `false` is reached only where that has another value, which spares it most of the tests.
 */
function withReach(code) {
  if (!code.includes("stryCov_9fa48")) return code;
  const constants = [...code.matchAll(/stryMutAct_9fa48\(("\d+")\) \? (true|false) :/g)];
  const lists = [];
  const named = (ids) => `stryLists[${lists.push(`[${ids}]`) - 1}]`;
  const changed = code
    .replace(/: \(stryCov_9fa48\(([^)]+)\), /g, (_, ids) => `: stryValue(stryReach(${named(ids)}, true), `)
    .replace(/stryCov_9fa48\(("[^)]+)\)/g, (_, ids) => `stryReach(${named(ids)})`);
  return `
    var stryLists = [${lists}];
    var stryConstants = new Map([${constants.map(([, id, value]) => `[${id}, ${value}]`)}]);
    function stryReach(ids, untilValue) {
      const { reached } = stryNS_9fa48();
      if (reached) for (const id of ids) if (!(untilValue && stryConstants.has(id))) reached.add(id);
      return ids;
    }
    function stryValue(ids, value) {
      const { reached } = stryNS_9fa48();
      if (reached) for (const id of ids) if (stryConstants.get(id) !== value) reached.add(id);
      return value;
    }
    ${changed}`;
}

/** Lets the runner empty a module's cache before each test, since what was cached without a mutant would hide it. */
const withResets = (code) =>
  code.replace(
    /^const (\w+) = (new Recent\b.*);$/gm,
    "let $1 = $2; __stryker__.resets.push(() => ($1 = $2));",
  );

/** The package's name gives its source, and `import.meta` stays that of each file. */
const source = {
  name: "source",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^sealbox(\/|$)/ }, (entry) => {
      const built = exports[entry.path.replace("sealbox", ".")].default;
      return { path: path.resolve(built.replace("dist", "src").replace(/js$/, "ts")) };
    });
    // Resolved here, a file does not get Node's rule that a default import of CommonJS is the whole module.
    onResolve({ filter: /^\./ }, (file) => ({ path: path.resolve(file.resolveDir, file.path) }));
    // Tests import it to have the runtime loaded ahead of time. Here it is, and a function can hold no top-level await.
    onLoad({ filter: /simulation.simulate\.js$/ }, () => ({ contents: "" }));
    onLoad({ filter: /\.[jt]s$/ }, (file) => {
      const meta = JSON.stringify({ url: pathToFileURL(file.path), dirname: path.dirname(file.path) });
      return {
        loader: "ts",
        contents: withResets(withReach(readFileSync(file.path, "utf8"))).replaceAll(
          "import.meta",
          `(${meta})`,
        ),
      };
    });
  },
};

/** Resolves with a function that makes a copy: an object with a function for each test file, which loads it. */
export async function bundle(files) {
  const loaders = files.map((file) => `"${file}": () => require("./test/${file}")`);
  const { outputFiles } = await build({
    stdin: { contents: `module.exports = { ${loaders.join(",")} };`, resolveDir: process.cwd() },
    bundle: true,
    write: false,
    platform: "node",
    packages: "external",
    target: "node20",
    supported: { "dynamic-import": false },
    banner: { js: '"use strict";' },
    logLevel: "error",
    plugins: [source],
  });
  const evaluate = compileFunction(outputFiles[0].text, ["module", "require"]);
  return () => {
    const module = {};
    evaluate(module, (name) => (name === "vitest" ? vitest : require(name)));
    return module.exports;
  };
}
