import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";

const decide = (options, file_path) => createPolicy(options).decide("Read", { file_path }).decision;
const denied = (place, pattern, file) =>
  decide({ ...place, mode: "allow", deny: [`Read(${pattern})`] }, file);
const allowed = (place, pattern, file) => decide({ ...place, allow: [`Read(${pattern})`] }, file);

describe("P4 on Windows", () => {
  const place = { cwd: "C:\\Work\\app", realpath: false, fileSystem: { windows: true } };

  test.each([
    ["secrets/**", "secrets\\key"],
    ["secrets\\**", "secrets/key"],
    ["secrets/**", "c:/WORK/App/Secrets/key"],
    ["secrets/**", "src\\..\\secrets\\key"],
    ["secrets/**", "\\Work\\app\\secrets\\key"],
    ["secrets/**", "\\\\?\\C:\\Work\\app\\secrets\\key"],
    ["secrets/**", "/c/Work/app/secrets/key"],
    ["secrets/**", "secrets.\\key"],
    ["./.env", ".env. "],
    ["./.env", ".env::$DATA"],
    ["*.pem", "D:\\keys\\A.PEM"],
    ["C:\\Users\\ada\\**", "c:\\users\\ADA\\a"],
    ["C:/*.key", "C:\\a.key"],
    ["/c/**/.env", "C:\\a\\.env"],
    ["/**/a/.env", "D:\\a\\.env"],
    ["\\\\server\\share\\hr\\**", "\\\\SERVER\\share\\hr\\a"],
    ["app\\[id]\\**", "app\\[id]\\page.tsx"],
  ])("%s denies %s", (pattern, file) => expect(denied(place, pattern, file)).toBe("deny"));

  test.each([
    ["src/**", "SRC\\a.ts", "src\\..\\a.ts"],
    ["src\\*.ts", "src/a.ts", "src\\deep\\a.ts"],
    ["src/**", "C:\\Work\\app\\src\\a", "D:\\Work\\app\\src\\a"],
  ])("%s allows %s and not %s", (pattern, covered, other) =>
    expect([covered, other].map((file) => allowed(place, pattern, file))).toEqual(["allow", "ask"]),
  );

  test("a junction is followed", () => {
    const realpath = (file) => (file === "C:\\Work\\app\\door" ? "D:\\vault" : file);
    expect(denied({ ...place, realpath }, "D:\\vault\\**", "door\\a")).toBe("deny");
  });

  test.each(["cat 'secrets\\key'", "'C:\\Git\\usr\\bin\\CAT.exe' secrets/key"])("%s is denied", (command) =>
    expect(createPolicy({ ...place, deny: ["Read(secrets/**)"] }).decide("Bash", { command }).decision).toBe(
      "deny",
    ),
  );
});

describe("P4 letter case", () => {
  const place = (ignoreCase) => ({ cwd: "/w", realpath: false, fileSystem: { windows: false, ignoreCase } });

  test.each([
    [".env", ".ENV"],
    ["Secrets/*.Key", "/W/secrets/a.KEY"],
    ["caf\u00e9/**", "cafe\u0301/a"],
  ])("%s denies %s only where the disk ignores it", (pattern, file) =>
    expect([true, false].map((ignores) => denied(place(ignores), pattern, file))).toEqual(["deny", "allow"]),
  );

  test("elsewhere a backslash is part of a name", () =>
    expect(allowed(place(false), "src/**", "src\\a")).toBe("ask"));
});

test.each([
  "app/[...slug]",
  "app/[[...all]]",
  "app/[id]/(admin)",
  "a/{x,y}",
  "a/@(b)",
  "a/(b|c)",
  "[2024-06] Reports",
  "a/[!x]",
])("P4 the path %s matches itself", (folder) => {
  const place = { cwd: "/w", realpath: false };
  expect([
    denied(place, folder, `${folder}/a`),
    denied(place, `${folder}/**`, `${folder}/a`),
    allowed(place, `${folder}/*`, `${folder}/a`),
  ]).toEqual(["deny", "deny", "allow"]);
});
