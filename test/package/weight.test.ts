import { execFileSync } from "node:child_process";
import path from "node:path";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { scratch } from "../support/files.ts";
import { project } from "./project.ts";

const run = (cwd, file) => execFileSync(process.execPath, [file], { cwd, encoding: "utf8" });

test.each([
  ["{ createMailbox }", 16_000],
  ["*", 44_000],
])("a browser's bundle of %s from sealbox/client is at most %i bytes gzipped", (names, most) => {
  const { outputFiles, warnings } = buildSync({
    stdin: { contents: `export ${names} from "sealbox/client";`, resolveDir: project() },
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
  });
  expect(warnings).toEqual([]);
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThanOrEqual(most);
});

test("importing sealbox loads no price list, no parser of rules and none of rxjs's operators", () => {
  const cwd = project({
    "main.js": `
      import { createRequire } from "node:module";
      const loaded = () => Object.keys(createRequire(import.meta.url).cache).join();
      const { createPolicy } = await import("sealbox");
      const atImport = loaded();
      createPolicy({ allow: ["Bash(ls *)"] }).decide("Bash", { command: "ls a" });
      console.log(JSON.stringify([atImport, loaded()]));`,
  });
  const [atImport, afterUse] = JSON.parse(run(cwd, "main.js"));
  expect(atImport).not.toMatch(/genai-prices|unbash|picomatch|operators/);
  expect(afterUse).toContain("unbash");
});

const USES_ALL = `
  import { Observable } from "rxjs";
  import { createMailbox, createPolicy, listPrice } from "sealbox";
  const policy = createPolicy({ allow: ["Bash(ls *)", "Read(src/*.ts)"] });
  console.log(
    policy.decide("Bash", { command: "ls a && ls b" }).decision,
    policy.decide("Read", { file_path: "src/a.ts" }).decision,
    listPrice({ provider: "openai", model: "gpt-4o" }, { input_tokens: 1000, output_tokens: 10 }) !== undefined,
    createMailbox().events$ instanceof Observable,
  );`;

test("what loads on first use is found in an installed package", () => {
  expect(run(project({ "main.js": USES_ALL }), "main.js")).toBe("allow allow true true\n");
});

test.each([
  ["esm", "out.mjs"],
  ["cjs", "out.cjs"],
])("what loads on first use is part of a user's %s bundle", (format, name) => {
  const elsewhere = scratch();
  const { warnings } = buildSync({
    stdin: { contents: USES_ALL, resolveDir: project() },
    outfile: path.join(elsewhere, name),
    bundle: true,
    platform: "node",
    format,
  });
  expect(warnings).toEqual([]);
  expect(run(elsewhere, name)).toBe("allow allow true true\n");
});
