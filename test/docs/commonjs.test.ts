import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { install } from "../support/guide.ts";

test("a CommonJS program can require the package", async () => {
  const program = 'require("sealbox").createRuntime().spawn(() => "hello").result().then(console.log)';
  const args = ["--input-type=commonjs", "--eval", program];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: install([]) });
  expect(stdout).toBe("hello\n");
}, 90_000);
