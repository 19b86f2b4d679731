import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";
import { code } from "../support/harness.ts";

describe("a pattern for an argument", () => {
  const allows = (rule, tool, input) =>
    createPolicy({ allow: [rule] }).decide(tool, input).decision === "allow";

  test.each([
    ["a*b*c", "a1b2c", "a12c"],
    ["a*b*c", "abc", "acb"],
    ["*b*", "b", "a"],
    ["ab*ba", "abba", "aba"],
    ["*ab*ab*", "abab", "ab"],
    ["a*bc*c", "abcc", "abc"],
    ["Main", "Main", "main"],
    ["4*", 42, 24],
    ["*", "", undefined],
    ["*", "a", ["a"]],
  ])("%s matches %j and not %j", (pattern, covered, other) =>
    expect([covered, other].map((name) => allows(`T(name:${pattern})`, "T", { name }))).toEqual([
      true,
      false,
    ]),
  );

  test.each([
    [" Bash( git * ) ", "Bash", { command: "git log" }],
    ["Bash(description:list*)", "Bash", { command: "ls", description: "list files" }],
    ["Bash(npm run test:unit)", "Bash", { command: "npm run test:unit" }],
    ["Bash(echo '(a), b')", "Bash", { command: "echo '(a), b'" }],
    ["Bash(echo 'a)b,c')", "Bash", { command: "echo 'a)b,c'" }],
    ["Read(limit:*)", "Read", { limit: 5 }],
    ["T(name: a )", "T", { name: "a" }],
    ["github:list", "github:list", {}],
    ["my-Bash:run", "my-Bash:run", {}],
    ["Fetch(domain:Good.Example)", "Fetch", { url: "https://good.example./a" }],
  ])("%j allows %s %j", (rule, tool, input) => expect(allows(rule, tool, input)).toBe(true));

  test("a deny rule says which argument it misses", () =>
    expect(createPolicy({ deny: ["Bash(rm *)"] }).decide("Bash", { cmd: "ls" }).why).toContain(
      'no usable "command"',
    ));

  test("a url that does not parse has no domain, so a deny rule cannot check it", () => {
    const policy = createPolicy({ mode: "allow", deny: ["Fetch(domain:bad.example)"] });
    expect(policy.decide("Fetch", { url: "no url" })).toEqual({
      decision: "ask",
      why: expect.stringContaining('no usable "domain"'),
    });
  });
});

describe("wrong policies", () => {
  test.each([
    ["T(name:)", /nothing follows the colon.*T\(name:\*\)/],
    ["Read(!src/**)", /cannot start with !.*other list/],
    ["Bash(git log) , Read(b)", /several rules/],
    ["Bash, Read src", /not a rule/],
  ])("the rule %j is refused with %s", (rule, words) => {
    expect(() => createPolicy({ allow: [rule] })).toThrow(code("invalid"));
    expect(() => createPolicy({ allow: [rule] })).toThrow(words);
  });

  test("a wrong option is refused with its name and what it takes", () =>
    expect(() => createPolicy({ realpath: "no" })).toThrow(/policy.*realpath.*a function or false/s));
});

describe("an ask rule that cannot check a call", () => {
  const decide = (options) =>
    createPolicy({ ask: ["Bash(git push *)"], ...options }).decide("Bash", { command: "git $X" });

  test.each([{ mode: "allow" }, { mode: "ask" }, { mode: "deny", allow: ["Bash"] }])(
    "asks under %j, and says why",
    (options) =>
      expect(decide(options)).toEqual({
        decision: "ask",
        why: expect.stringMatching(/ask rule Bash\(git push \*\) cannot be checked.*only known when it runs/),
      }),
  );

  test("does not open a call that the mode would deny", () =>
    expect(decide({ mode: "deny" }).decision).toBe("deny"));
});

test("a line of several commands names each rule that allowed it, once", () => {
  const policy = createPolicy({ allow: ["Bash(git *)", "Bash(ls)", "Bash(make)"] });
  expect(policy.decide("Bash", { command: "git pull && make && git log" }).why).toBe(
    "Allowed by Bash(git *) and Bash(make).",
  );
});
