import { describe, expect, test } from "vitest";
import { previewOf, readablePreview } from "../../src/views/preview.ts";

describe("a preview", () => {
  test.each([
    [undefined, ""],
    [[1, "two"], "[1, two]"],
    [["", "", "x"], "[, , x]"],
    [{ files: ["a", "b"], flags: { force: true } }, "files: [a, b], flags: {force: true}"],
    [{ a: { b: { c: { d: { e: "deep" } } } } }, "a: {b: {c: {d: {e: deep}}}}"],
    [{ a: { b: { c: { d: { e: { f: 1 } } } } } }, "a: {b: {c: {d: {e: …}}}}"],
  ])("of %j is %j, with deep nesting marked as left out", (value, text) => {
    expect(previewOf(value)).toBe(text);
  });

  test.each(["githubToken", "sshKey", "DB_PASS", "X-Api-Key"])("masks %s, also inside a list", (key) => {
    expect(previewOf({ env: [{ [key]: "hunter2" }] })).toBe(`env: [{${key}: •••}]`);
  });

  test.each(["monkey", "MONKEY", "bypass", "max_tokens"])("does not take %s for a secret", (key) => {
    expect(previewOf({ [key]: 5 })).toBe(`${key}: 5`);
  });

  test("marks a field that is left out, also when those before it fill the line exactly", () => {
    const full = { a: "x".repeat(76), b: "x".repeat(76), c: "x".repeat(75) };
    expect(previewOf(full)).toMatch(/^.{239}x$/);
    expect(previewOf({ ...full, d: 1 })).toMatch(/^.{239}…$/);
  });
});

test("a reader gets a mark for a line break, and a backslash as it is", () => {
  const input = { command: "cd C:\\new\nmake" };
  const request = { kind: "approval", title: "Bash", input, preview: previewOf(input) };
  expect(readablePreview(request)).toBe("command: cd C:\\new ↵ make");
});
