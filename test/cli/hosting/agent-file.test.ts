import { writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { workspace } from "../../support/cli.ts";

function withOptions(options) {
  const space = workspace();
  const source = `export const options = ${options}; export default (ctx) => ctx.scope;`;
  writeFileSync(path.join(space.cwd, "mine.js"), source);
  return space;
}

test.each([
  "run mine.js",
  "spawn mine.js",
  "worker mine.js",
  "enqueue mine --file mine.js",
  "schedule put mine --cron @daily --file mine.js",
])("%s refuses a scope in the file's options that it would not use", async (command) => {
  const { sealbox, json } = withOptions('{ scope: "acme" }');
  const { code, err } = await sealbox(...command.split(" "));
  expect([code, err]).toEqual([2, expect.stringContaining("Give --scope acme")]);
  expect(await json("ls")).toEqual([]);
});

test("with --scope, such a file runs", async () => {
  const { sealbox } = withOptions('{ scope: "acme" }');
  expect(await sealbox("run", "mine.js", "--scope", "acme")).toMatchObject({ code: 0, out: "acme\n" });
});

test("a store in the file's options is refused", async () => {
  const { code, err } = await withOptions("{ store: {} }").sealbox("run", "mine.js");
  expect([code, err]).toEqual([2, expect.stringContaining("give --store")]);
});
