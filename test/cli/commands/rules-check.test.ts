import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { workspace } from "../../support/cli.ts";

const [SHARED, LOCAL] = [".claude/settings.json", ".claude/settings.local.json"];

function withSettings(shared, local) {
  const { cwd, sealbox } = workspace();
  mkdirSync(path.join(cwd, ".claude"));
  writeFileSync(path.join(cwd, SHARED), JSON.stringify({ permissions: shared }));
  writeFileSync(path.join(cwd, LOCAL), JSON.stringify({ permissions: local }));
  return {
    cwd,
    check: (...args) => sealbox("rules", "check", ...args, "--policy", SHARED, "--policy", LOCAL),
  };
}

test("it prints the decision with the rules and files behind it, runs nothing and makes no store", async () => {
  const { cwd, check } = withSettings(
    { deny: ["Read(./.env)"], allow: ["Bash(touch:*)"] },
    { allow: ["Bash(make)"] },
  );
  const [denied, allowed, asked] = await Promise.all([
    check("Grep", '{"path":".env"}', "--json"),
    check("Bash", "touch made && make"),
    check("WebFetch", "https://example.com/"),
  ]);
  expect(JSON.parse(denied.out)).toEqual({
    decision: "deny",
    why: "The deny rule Read(./.env) matches.",
    rules: [{ rule: "Read(./.env)", file: SHARED }],
  });
  expect([allowed.code, allowed.out]).toEqual([
    0,
    `allow: Allowed by Bash(touch:*) and Bash(make).\n  Bash(touch:*)  (${SHARED})\n  Bash(make)  (${LOCAL})\n`,
  ]);
  expect(asked.out).toBe('ask: No rule matches, and the mode is "ask".\n');
  expect(["made", ".sealbox"].filter((name) => existsSync(path.join(cwd, name)))).toEqual([]);
});

test("it names the part of a line that made it ask", async () => {
  const { check } = withSettings({ allow: ["Bash(git *)"] }, {});
  const line = "git add . && npm publish --tag '\u001b[2J' && git push";
  const [text, json] = await Promise.all([check("Bash", line), check("Bash", "git log > out", "--json")]);
  expect(text.out).toMatch(/^ask: No rule matches.*\n {2}because of: npm publish --tag '.*\[2J'\n$/);
  expect(text.out).not.toContain("\u001b");
  expect(JSON.parse(json.out).parts).toEqual(["> out"]);
});

test("it compares a number", async () => {
  const { check } = withSettings({ ask: ["mcp__pay__refund(usd:>500)"] }, { allow: ["mcp__pay__refund"] });
  const results = await Promise.all([900, 500].map((usd) => check("mcp__pay__refund", `{"usd":${usd}}`)));
  expect(results.map(({ out }) => out.split(":")[0])).toEqual(["ask", "allow"]);
});

test("without a call it lists skipped, shadowed and never-matching rules, and fails", async () => {
  const { check } = withSettings(
    { deny: ["Bash(aws *)"] },
    { allow: ["mcp__*", "Bash(aws s3 ls)", "Bash(export:*)"] },
  );
  const { code, out } = await check("--json");
  expect([code, JSON.parse(out).map(({ kind, rule, file }) => [kind, rule, file])]).toEqual([
    1,
    [
      ["skipped", "mcp__*", LOCAL],
      ["shadowed", "Bash(aws s3 ls)", LOCAL],
      ["never_matches", "Bash(export:*)", LOCAL],
    ],
  ]);
});

test("a clean policy passes, and a rule's control characters do not reach the terminal", async () => {
  const [clean, odd] = await Promise.all([
    withSettings({ deny: ["Bash(rm *)"] }, {}).check(),
    withSettings({ allow: ["\u001b[2J"] }, {}).check(),
  ]);
  expect([clean.code, clean.out]).toEqual([0, ""]);
  expect([odd.code, odd.out.includes("\u001b")]).toEqual([1, false]);
});

test("wrong use says what to give", async () => {
  const { sealbox } = workspace();
  const results = await Promise.all(
    [[], ["Bash", '{"command":', "--deny", "Bash"], ["mcp__a__b", "text", "--deny", "Bash"]].map((args) =>
      sealbox("rules", "check", ...args),
    ),
  );
  expect(results.map(({ code, err }) => [code, err])).toEqual(
    ["Give --policy FILE", "not JSON", "Give its input as JSON"].map((words) => [
      2,
      expect.stringContaining(words),
    ]),
  );
});
