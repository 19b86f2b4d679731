import { mkdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";
import { scratch } from "../support/files.ts";

const decide = (options, file_path) => createPolicy(options).decide("Read", { file_path }).decision;
const allowing = (pattern, options) => ({ ...options, allow: [`Read(${pattern})`] });
const denying = (pattern, options) => ({ ...options, mode: "allow", deny: [`Read(${pattern})`] });

describe("P2 patterns, with no links followed", () => {
  const place = { cwd: "/w/project", realpath: false };

  test.each([
    ["notes.md", "./notes.md", "notes.md/a"],
    ["notes.md", "/w/project/notes.md", "docs/notes.md"],
    ["src/**", "src", "."],
    ["src/*", "src/a", "src"],
    ["~/notes/*.md", path.join(homedir(), "notes/a.md"), "notes/a.md"],
    ["~", homedir(), "./~"],
    ["a~/*", "a~/b", "a/b"],
    ["~a/*", "~a/b", "a/b"],
    ["x/{a,b/c}/*", "x/b/c/d", "x/b/d"],
    ["x/a{,/b}", "x/a/b", "x/a/c"],
  ])("%s allows %s and not %s", (pattern, covered, other) =>
    expect([covered, other].map((file) => decide(allowing(pattern, place), file))).toEqual(["allow", "ask"]),
  );

  test.each([
    ["~/notes/**", "~/notes/a", "notes/a"],
    ["~/notes/**", "~/x/../notes/a", "~/x/a"],
    ["~", "~", "/w/project/a/~"],
    ["docs/a", "docs/a", "src/docsa"],
    ["docs/a", "docs/a/b", "src/docs/a"],
    ["..", "../a", "/elsewhere/a"],
    ["**/a", "/elsewhere/a", "/elsewhere/b"],
    ["**/*.pem", "/elsewhere/a.pem", "/elsewhere/a.txt"],
    ["**/key*", "/elsewhere/key1", "/elsewhere/a"],
    ["**/secrets", "/elsewhere/secrets/a", "/elsewhere/a"],
    ["**/*", "a", "/elsewhere/a"],
    ["a**/b", "a1/b", "x/ab"],
    ["project", "a/project/b", "a"],
  ])("%s denies %s and not %s", (pattern, covered, other) =>
    expect([covered, other].map((file) => decide(denying(pattern, place), file))).toEqual(["deny", "allow"]),
  );

  test.each(["{/etc,b}/*", "{src,/etc}/*", "a/{../c,b}/*", "a/{src,../c}/*"])(
    "%s, with a choice that leaves the folder, is refused",
    (pattern) => expect(() => createPolicy(denying(pattern))).toThrow("one rule for each"),
  );

  test.each([
    ["empty", ""],
    ["no text", 5],
    ["missing", undefined],
    ["cut by a NUL", "a\0b"],
    ["longer than any system takes", "a".repeat(4097)],
  ])("a path that is %s is not allowed, and a deny rule cannot check it", (_, file_path) => {
    expect(decide(allowing("**", place), file_path)).toBe("ask");
    expect(createPolicy(denying("vault/**", place)).decide("Read", { file_path })).toEqual({
      decision: "ask",
      why: expect.stringContaining('no usable "file_path"'),
    });
  });

  test("a path from ~ is not allowed by a pattern, since a tool may not expand it", () =>
    expect(decide({ ...place, allow: ["Read(~/**)", "Read(**)"] }, "~/a")).toBe("ask"));

  test("without cwd, paths start in the process's working folder", () =>
    expect(decide(allowing("src/**", { realpath: false }), path.resolve("src/a"))).toBe("allow"));
});

describe("P2 links", () => {
  function linked(links) {
    const cwd = scratch();
    for (const folder of ["src", "vault", "public/inner"])
      mkdirSync(path.join(cwd, folder), { recursive: true });
    for (const [link, target] of Object.entries(links))
      symlinkSync(target.replace("CWD", cwd), path.join(cwd, link));
    return cwd;
  }

  test.each([
    [undefined, "deny"],
    [false, "allow"],
    [(file) => file, "allow"],
    [
      () => {
        throw new Error("no such file");
      },
      "allow",
    ],
  ])("with realpath %s, a local link into a denied folder → %s", (realpath, decision) => {
    const cwd = linked({ "src/link": "../vault" });
    expect(decide(denying("vault/**", { cwd, realpath }), "src/link/a")).toBe(decision);
  });

  test("a path from ~ is followed to where it leads", () => {
    const realpath = (file) => (file === path.join(homedir(), "link") ? "/vault/a" : file);
    expect(decide(denying("/vault/**", { realpath }), "~/link")).toBe("deny");
  });

  test("a link to an absolute path that does not exist yet is followed", () => {
    const cwd = linked({ "src/link": "CWD/vault/new" });
    expect(decide(denying("vault/**", { cwd }), "src/link")).toBe("deny");
  });

  test("a deny rule knows a link by its own name, also when reached through another link", () => {
    const cwd = linked({ "vault/out": "../public", door: "vault" });
    expect(decide(denying("vault/*", { cwd }), "door/out")).toBe("deny");
  });

  test("a deny rule covers what is reached through a link in its folder", () => {
    const cwd = linked({ "vault/out": "../public" });
    expect(decide(denying("vault/**", { cwd }), "vault/out/inner/a")).toBe("deny");
  });

  test("it does so too when the working folder is itself a link", () => {
    const cwd = path.join(linked({ "vault/out": "../public", here: "." }), "here");
    expect(decide(denying("vault/**", { cwd }), "vault/out/inner/a")).toBe("deny");
  });

  test(".. after a link leaves the link's target, and not the folder that holds the link", () => {
    const cwd = linked({ "vault/out": "../public/inner" });
    expect(decide(denying("vault/**", { cwd }), "vault/out/../a")).toBe("allow");
  });

  test("the real name of a linked working folder is not denied as a name inside it", () => {
    const cwd = path.join(linked({ here: "vault" }), "here");
    expect(decide(denying("vault", { cwd }), "a")).toBe("allow");
  });

  test("a pattern that starts in a loop of links matches nothing", () => {
    const cwd = linked({ loop: "loop" });
    expect(decide(allowing("loop/**", { cwd }), "a")).toBe("ask");
    expect(decide(denying("loop/**", { cwd }), "a")).toBe("allow");
  });
});
