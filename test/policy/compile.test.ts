import { mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { createPolicy } from "sealbox";
import { expect, onTestFinished, test, vi } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { scratch } from "../support/files.ts";

const read = (options, file_path) => createPolicy(options).decide("Read", { file_path }).decision;

test("equal options are parsed once, and a later change to them reaches no policy that was made before", () => {
  const options = { deny: ["Read(first)"] };
  const first = compilePolicy(options);
  expect(compilePolicy({ deny: ["Read(first)"] })).toBe(first);
  options.deny.push("Read(second)");
  expect([first, compilePolicy(options)].map((each) => each.options.deny.length)).toEqual([1, 2]);
});

test("a policy sees a link that was made after an equal one had decided", () => {
  const cwd = scratch();
  const options = { cwd, mode: "allow", deny: ["Read(vault/**)"] };
  mkdirSync(path.join(cwd, "open"));
  expect(read(options, "open/key")).toBe("allow");
  symlinkSync("open", path.join(cwd, "vault"));
  expect(read(options, "open/key")).toBe("deny");
});

test("equal options mean other paths in another working folder or home", () => {
  const options = { mode: "allow", deny: ["Read(./key)", "Read(~/token)"] };
  onTestFinished(() => vi.unstubAllEnvs());
  const cwd = vi.spyOn(process, "cwd");
  onTestFinished(() => cwd.mockRestore());
  for (const [folder, home] of [
    ["/a", "/home/a"],
    ["/b", "/home/a"],
    ["/b", "/home/b"],
  ]) {
    cwd.mockReturnValue(folder);
    vi.stubEnv("HOME", home);
    expect([read(options, `${folder}/key`), read(options, `${home}/token`)]).toEqual(["deny", "deny"]);
  }
});
