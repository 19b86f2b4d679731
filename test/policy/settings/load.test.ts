import { writeFileSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { createPolicy, loadPolicy } from "sealbox";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../../support/files.ts";
import { settings } from "./support.ts";

function saved(content, name = "settings.json") {
  const file = path.join(scratch(), name);
  writeFileSync(
    file,
    typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  );
  return file;
}

test.each([
  "Bash(time:*)",
  "Bash(done)",
  'Bash(python -c ":*)',
  "Bash(FOO=1 make:*)",
  "mcp__*",
  "bash(ls)",
  "Bash(ls",
  "// git",
  "Cd(~/a)",
  7,
])("P6 the allow rule %j is skipped with a warning, and the good rules hold", (rule) => {
  const { decide, warnings, files } = settings({ project: { allow: [rule, "Bash(make)"] } });
  expect(decide("Bash", "make")).toEqual({ decision: "allow", why: "Allowed by Bash(make)." });
  expect(warnings).toEqual([expect.stringContaining(`${files[0]}: The allow rule "${rule}" is skipped: `)]);
});

test.each([
  ['Bash(python -c ":*)', "Bash"],
  ["Bash(rm *", "Bash"],
  ["Bash(rm *), Bash(mv *)", "Bash"],
  ["Bash()", "Bash"],
  ["Read(a/*/../b)", "Grep"],
  ["WebFetch(https://example.com/a)", "WebFetch"],
  ["WebFetch(domain:example.com:8080)", "WebFetch"],
  ["WebSearch(secret plans)", "WebSearch"],
  ["mcp__web__open(a)", "mcp__web__open"],
])("P6 the deny rule %s cannot be applied, so %s asks, with a warning", (rule, tool) => {
  const { decide, warnings } = settings({ project: { deny: [rule], allow: [tool] } });
  expect(decide(tool, { command: "make" })).toEqual({
    decision: "ask",
    why: `The ask rule ${rule} matches.`,
  });
  expect(warnings).toEqual([expect.stringContaining(`The deny rule "${rule}" cannot be applied`)]);
});

test("a deny rule holds though its tool is in the wrong letter case", () =>
  expect(settings({ project: { deny: ["bash(rm *)"] } }).decide("Bash", "rm a").decision).toBe("deny"));

test("an exception among the allow rules asks, and one among the deny rules is skipped", () => {
  const { decide, warnings } = settings({
    project: { allow: ["Read(src/**)", "Read(!*.key)"], deny: ["Read(.env*)", "Read(!.env.sample)"] },
  });
  expect(["src/a", "src/a.key", ".env.sample"].map((file) => decide("Read", file).decision)).toEqual([
    "allow",
    "ask",
    "deny",
  ]);
  expect(warnings).toEqual([expect.stringContaining("Read(!.env.sample)")]);
});

test("keys that are not applied are named", () => {
  const { warnings } = settings({ project: { Deny: ["Bash"] } }, { keys: { $schema: "a", hooks: {} } });
  expect(warnings).toEqual([expect.stringMatching(/not applied: hooks, permissions\.Deny\.$/)]);
});

test("P6 no text in a list refuses the file, and no deny rule is dropped in silence", () => {
  const piece = fc.constantFrom(
    ..."( ) * ** : / // ~ ! \\ ' \" $ { } [ ] , | ; > .. a domain command ?".split(" "),
    " ",
    "\n",
  );
  const tool = fc.constantFrom(
    "Bash",
    "Read",
    "Edit",
    "Grep",
    "WebFetch",
    "Skill",
    "Agent",
    "Monitor",
    "PowerShell",
    "mcp__a",
    "*",
  );
  const rule = fc
    .tuple(tool, fc.array(piece, { maxLength: 6 }))
    .map(([name, pieces]) => `${name}(${pieces.join("")})`);
  const rules = fc.sample(rule, { seed: 11, numRuns: 1500 });
  const { decide, loaded, warnings } = settings({
    project: { allow: rules, deny: rules, additionalDirectories: rules },
  });
  expect(decide("Bash", "cat a*").decision).not.toBe("allow");
  const applied = new Set(
    loaded.sources.filter(({ list }) => list !== "allow").map(({ written }) => written),
  );
  const named = (text) => warnings.some((warning) => warning.includes(`deny rule "${text.split("\n")[0]}`));
  expect(rules.filter((text) => !applied.has(text) && !named(text))).toEqual([]);
});

test("a loaded policy is plain JSON, and decides the same after a trip through it", () => {
  const { loaded } = settings({ project: { deny: ["Task(Explore)"] } });
  expect(
    createPolicy(JSON.parse(JSON.stringify(loaded))).decide("Agent", { subagent_type: "Explore" }),
  ).toEqual({
    decision: "deny",
    why: "The deny rule Task(Explore) matches.",
  });
});

test("a file in our own format adds to Claude Code's settings, and its mode wins", () => {
  const own = saved(
    { mode: "deny", cwd: "src", allow: ["save(*.md)"], tools: { save: { path: "file" } } },
    "policy.json",
  );
  const loaded = loadPolicy([own, saved({ permissions: { defaultMode: "default", allow: ["WebSearch"] } })]);
  expect(loaded).toMatchObject({ mode: "deny", cwd: path.join(path.dirname(own), "src") });
  expect(loaded.allow).toEqual(expect.arrayContaining(["WebSearch", "save(*.md)"]));
});

test("a file with a BOM and CRLF gives what a clean one does", () => {
  const text = JSON.stringify({ permissions: { deny: [" Bash(rm *) "] } }, null, 2);
  expect(loadPolicy(saved(`\ufeff${text.replaceAll("\n", "\r\n")}\r\n\r\n`)).deny).toEqual(["Bash(rm *)"]);
});

test.each(
  [
    ['{ "permissions": {}, }', "without comments or trailing commas"],
    [Buffer.from("\ufeff{}", "utf16le"), "in UTF-8"],
    [`{${" ".repeat(1024 * 1024)}}`, "over 1048576 bytes"],
    [[], "must be a JSON object"],
    [{ permissions: [] }, "permissions must be an object"],
    [{ permissions: { deny: "Bash" } }, "permissions.deny must be a list"],
    [{ deny: ["Bash(rm *"] }, 'settings.json: Rule "Bash(rm *" is wrong'],
    [{ deny: [], alow: [] }, 'Unrecognized key: "alow"'],
  ].map(([content, words]) => ({ content, words })),
)("a file is refused with: $words", ({ content, words }) =>
  expect(() => loadPolicy(saved(content))).toThrow(
    expect.objectContaining({ code: "invalid", message: expect.stringContaining(words) }),
  ),
);

test("a missing file is refused, since its deny rules would be missing too", () =>
  expect(() => loadPolicy(path.join(scratch(), "settings.json"))).toThrow("Cannot read the policy"));

test("without onWarning, a warning is the process's", () => {
  const emit = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => emit.mockRestore());
  loadPolicy(saved({ permissions: { allow: ["mcp__*"] } }));
  expect(emit.mock.calls).toEqual([[expect.stringContaining("mcp__*"), "SealboxWarning"]]);
});
