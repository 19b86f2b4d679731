import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT } from "./support/cli.ts";

test("the README's example prints what the README says, and then lets the process end", () => {
  const [, code, output] = /```ts\n(.*?)```\n\n```text\n(.*?)```/s.exec(
    readFileSync(`${ROOT}/README.md`, "utf8"),
  );
  expect(
    execFileSync(process.execPath, ["--input-type=module"], { cwd: ROOT, input: code, encoding: "utf8" }),
  ).toBe(output);
});
