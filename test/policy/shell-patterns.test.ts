import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";

// Every command in this file is only decided. None is run.
const decide = (options, command) => createPolicy(options).decide("Bash", { command }).decision;

describe("an allow pattern", () => {
  const allows = (pattern, line) => decide({ allow: [`Bash(${pattern})`] }, line) === "allow";

  test.each([
    ['git commit -m "fix: "*', "git commit -m 'fix: a'", "git commit -m 'feat: a'"],
    ["git commit -m 'fix: '*", "git commit -m 'fix: a'", "git commit -m 'feat: a'"],
    ['echo "a $B"', "echo 'a $B'", "echo 'a b'"],
    ['echo "a\\"b"', "echo 'a\"b'", "echo ab"],
    ['echo "*"', "echo '*'", "echo a"],
    ["cat a?", "cat 'a?'", "cat ab"],
    ["cat *.md", "cat a.md", "cat a.md b.txt"],
    ["cat a*b*", "cat a1b2 c", "cat a1c"],
    ["git add src/*", "git add src/a b", "git add b"],
    ["git commit -m ''", "git commit -m ''", "git commit -m '' --amend"],
    ["npm run test:* --silent", "npm run test:unit --silent", "npm run test --silent"],
    ["git:*", "git log", "gitk"],
    ["command:*", "make", "make > a"],
    ["git log", "git log", "git -p log"],
  ])("%s allows %j and not %j", (pattern, covered, other) =>
    expect([allows(pattern, covered), allows(pattern, other)]).toEqual([true, false]),
  );

  test.each([
    ["!--force", "a--b", "--force=yes"],
    ["!--force", "--", "--f"],
    ["!--force", "src/*", "--f*"],
    ["!-f", "my-file", "-vf"],
    ["!-f", "--fast", "-f"],
  ])("with %s it takes the argument %j and not %j", (option, harmless, other) =>
    expect([harmless, other].map((word) => allows(`cp * ${option}`, `cp ${word}`))).toEqual([true, false]),
  );
});

describe("a rule for a whole line", () => {
  test.each([
    ["make; make test", "make"],
    ["CI=1 make", "make"],
    ["make > log", "make"],
    ["cd a && make", "cd a"],
    ["CI=1", "CI=2"],
  ])("%s matches that line, with any space around it, and not %j", (line, other) => {
    const rule = [`Bash(${line})`];
    const decisions = (options) => [line, ` ${line}\n`, other].map((command) => decide(options, command));
    expect(decisions({ allow: rule })).toEqual(["allow", "allow", "ask"]);
    expect(decisions({ deny: rule })).toEqual(["deny", "deny", "ask"]);
  });

  test("it does not allow a call without a line", () =>
    expect(decide({ allow: ["Bash(cd a && make)"] }, undefined)).toBe("ask"));

  test.each(["git *; ls", "CI=1 make *", "make * > log"])("%s cannot have a wildcard", (pattern) =>
    expect(() => createPolicy({ allow: [`Bash(${pattern})`] })).toThrow("one rule for each"),
  );

  test("a pattern that is not Bash is refused", () =>
    expect(() => createPolicy({ deny: ['Bash(echo "a)'] })).toThrow(/is wrong: .*quote/));
});

describe("a deny pattern", () => {
  test.each([
    ["git push *", "git --no-pager push", "deny"],
    ["git push *", "git log -p push", "allow"],
    ["git push *", "git -C repo log push", "allow"],
    ["git * --force", "git push a$X", "ask"],
    ["export A=1", "export A=1", "deny"],
    ["export A=1", "export B=1", "allow"],
    ["git push *", "git PUSH", "allow"],
    ["git push *", "git origin/push", "allow"],
    ["git push *", "git pu*", "ask"],
    ["git push *", "git lo*", "allow"],
    ["git push", "git $X", "ask"],
    ["git push origin", "git $X", "ask"],
    ["cat secret*", "cat secrets/*", "deny"],
    ["cat secret*", "cat sec*", "ask"],
    ["cat secret*", "cat public/*", "allow"],
    ["mkfs.*t4 *", "/sbin/MKFS.ext4 a", "deny"],
    ["mkfs.*t4 *", "/sbin/mkfs.xfs a", "allow"],
    ["python* *", "/usr/bin/python3 a", "deny"],
    ["git push * !--dry-run", "git push origin", "deny"],
    ["git push * !--dry-run", "git push --dry-run origin", "allow"],
    ["git push * !--dry-run", "git push --dry-run* origin", "deny"],
  ])("%s takes %j as %s", (pattern, line, decision) =>
    expect(decide({ mode: "allow", deny: [`Bash(${pattern})`] }, line)).toBe(decision),
  );
});
