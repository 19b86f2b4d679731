import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { CLI } from "../../support/cli.ts";
import { scratch } from "../../support/files.ts";
import { SMALL_HEAP } from "../../support/small-heap.ts";

const SERVER = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) =>
  console.log(JSON.stringify({ jsonrpc: "2.0", id: JSON.parse(line).id, result: { content: [] } })))`;
const BYTES = 32 * 1024 * 1024 - 1000;
const list = (item, count) => `[${`${item},`.repeat(count - 1)}${item}]`;

test("the gate answers its largest lines in a heap of 256 MB, and goes on", async () => {
  const cwd = scratch();
  const flags = ["--name", "s", "--approve", "always", "--deny", "Read(.env)", "--store", `${cwd}/store`];
  const gate = spawn(
    process.execPath,
    [SMALL_HEAP, CLI, "mcp", ...flags, "--", process.execPath, "-e", SERVER],
    {
      cwd,
      stdio: ["pipe", "pipe", "ignore"],
    },
  );
  const exited = once(gate, "exit");
  const responses = createInterface({ input: gate.stdout })[Symbol.asyncIterator]();
  const call = async (input) => {
    gate.stdin.write(
      `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":${input}}}\n`,
    );
    const { id, error, result } = JSON.parse((await responses.next()).value);
    return `${id} ${error?.message ?? result.content[0]?.text ?? "ran"}`;
  };
  try {
    expect(await call(`{"a":${list("{}", Math.floor(BYTES / 3))}}`)).toMatch(/^1 .*over 250000 values/);
    expect(await call(`{"a":${"[".repeat(BYTES / 2)}${"]".repeat(BYTES / 2)}}`)).toMatch(/^1 .*nests over/);
    expect(await call(`{"a":"€${"x".repeat(BYTES)}"}`)).toMatch(/^1 .*did not run.*bytes/);
    expect(await call(`{"a":${list("{}", 124_000)}}`)).toBe("1 ran");
    const paths = Array.from({ length: 249_000 }, (_, index) => `file-${index}`);
    expect(await call(JSON.stringify({ paths }))).toMatch(/^1 .*over 10000 files/);
    expect(await call(JSON.stringify({ paths: paths.slice(0, 10_000) }))).toBe("1 ran");
    const repeated = { commands: paths.slice(0, 9000), args: ["x".repeat(4_000_000)] };
    expect(await call(JSON.stringify(repeated))).toMatch(/^1 .*characters of them/);
    expect(await call("{}")).toBe("1 ran");
  } finally {
    gate.stdin.end();
  }
  expect(await exited).toEqual([0, null]);
}, 120_000);
