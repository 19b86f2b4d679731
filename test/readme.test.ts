import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT } from "./support/cli.ts";
import { scratch } from "./support/files.ts";

test("the README's example prints what the README says, and then lets the process end", () => {
  const [, code, output] = /```ts\n(.*?)```\n\n```text\n(.*?)```/s.exec(
    readFileSync(`${ROOT}/README.md`, "utf8"),
  );
  expect(
    execFileSync(process.execPath, ["--input-type=module"], { cwd: ROOT, input: code, encoding: "utf8" }),
  ).toBe(output);
});

test("npm start kills a worker that waits, and the next one repeats no call", () => {
  const cwd = scratch();
  const tour = [`${ROOT}/node_modules/.bin/jiti`, `${ROOT}/examples/tour.ts`, `${ROOT}/scripts`];
  const out = execFileSync(process.execPath, tour, { cwd, encoding: "utf8" });
  const calls = readdirSync(`${ROOT}/scripts`).length + 1;
  expect(out).toMatch(
    new RegExp(
      `After ${calls} tool calls.*kill -9.*# Survey of scripts.*made ${calls} tool calls in all`,
      "s",
    ),
  );
});
