import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";

const ASSIGNED = /\.#?\w+ = (async )?(function\b|\([^()]*\)(: [^=]+)? =>)/;

test("the check knows a function literal that is assigned to a property", () => {
  const lines = ["a.b = () => 1", "this.#b = async (c): void => {", "const b = () => 1", "a.b = c.bind(d)"];
  expect(lines.map((line) => ASSIGNED.test(line))).toEqual([true, true, false, false]);
});

// CONTRIBUTING.md says why.
test.each(["runtime", "mailbox", "inbox"])("src/%s assigns no function literal to a property", (name) => {
  const folder = path.join(import.meta.dirname, "../../src", name);
  const found = readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith(".ts"))
    .flatMap((file) =>
      readFileSync(path.join(folder, file), "utf8")
        .split("\n")
        .filter((line) => ASSIGNED.test(line))
        .map((line) => `${file}: ${line.trim()}`),
    );
  expect(found).toEqual([]);
});
