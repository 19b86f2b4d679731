import { gitSafe, readOnly } from "sealbox";
import { expect, test } from "vitest";
import { lintPolicy } from "../../../src/policy/settings/lint.ts";
import { settings } from "./support.ts";

const lint = (project) => {
  const { loaded, cwd } = settings({ project });
  return lintPolicy({ ...loaded, cwd }).map(({ kind, rule }) => [kind, rule]);
};

test.each([
  ["Bash(aws s3 ls)", "Bash(aws *)", true],
  ["Bash(git push *)", "Bash(git:*)", true],
  ["Bash(git *)", "Bash(git push *)", false],
  ["Bash(git push *)", "Bash(git push)", false],
  ["Bash(make)", "Bash", true],
  ["Bash", "Bash(make)", false],
  ["Bash(cat .env)", "Read(.env)", true],
  ["Edit(secrets/a/**)", "Read(secrets/**)", true],
  ["Read(src/**)", "Read(src/*.key)", false],
  ["Read(docs/**)", "Edit(docs/**)", false],
  ["WebFetch(domain:a.example.com)", "WebFetch(domain:*.example.com)", true],
  ["WebFetch(domain:*.example.com)", "WebFetch(domain:a.example.com)", false],
  ["mcp__web__open", "mcp__web", true],
  ["mcp__web", "mcp__web__open", false],
  ["Skill(deploy)", "Skill(deploy *)", true],
])("the allow rule %s under the deny rule %s is shadowed: %s", (allow, deny, shadowed) =>
  expect(lint({ allow: [allow], deny: [deny] })).toEqual(shadowed ? [["shadowed", allow]] : []),
);

test("an ask rule shadows an allow rule, and a deny rule an ask rule", () =>
  expect(lint({ deny: ["Bash(rm *)"], ask: ["Bash(rm a)", "Bash(mv *)"], allow: ["Bash(mv a b)"] })).toEqual([
    ["shadowed", "Bash(rm a)"],
    ["shadowed", "Bash(mv a b)"],
  ]));

test.each([
  ["allow", "Bash(export:*)"],
  ["allow", "Bash(source *)"],
  ["allow", "Read(/Users/ada/**)"],
  ["allow", "Read($HOME/notes/**)"],
  ["deny", "Bash(git:* push)"],
  ["deny", "Bash(git push –force *)"],
  ["deny", "Delete"],
])("the %s rule %s never matches", (list, rule) =>
  expect(lint({ [list]: [rule] })).toEqual([["never_matches", rule]]),
);

test.each(["mcp__github", "WebFetch(domain:https://example.com)", "bash"])(
  "in our own policy, %s never matches",
  (rule) => expect(lintPolicy({ deny: [rule] })).toMatchObject([{ kind: "never_matches", rule }]),
);

test("the presets are clean", () =>
  expect(lintPolicy({ allow: [...readOnly, ...gitSafe], deny: ["Read(.env)"] })).toEqual([]));
