import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";

// Every command in this file is only decided. None is run.
const anyCommand = (command) => createPolicy({ allow: ["Bash(*)"] }).decide("Bash", { command });
const allButRm = (command) =>
  createPolicy({ mode: "allow", deny: ["Bash(rm *)"] }).decide("Bash", { command });
const asks = (cause) => ({ decision: "ask", why: expect.stringContaining(cause) });

describe("P1 what no pattern allows", () => {
  test.each([
    "sort < list.txt",
    "cat < fixtures/dev/tcp/a",
    "ls >&12",
    "ls 2>&-",
    "ls 3>&1-",
    "printf '%s' a",
    "printf",
    "env ls",
    "env ls --color=auto",
    "sudo ls",
    "make CC=clang",
    "git -C repo log",
    "cat $'a\\tb'",
  ])("%j writes nothing and touches no variable, so a pattern allows it", (line) =>
    expect(anyCommand(line).decision).toBe("allow"),
  );

  test.each([
    ["ls > 1", "writes through a redirect"],
    ["ls >&log1", "writes through a redirect"],
    ["ls >&1.log", "writes through a redirect"],
    ["cat < $(ls)", "redirect"],
    ["ls {fd}>/dev/null", "redirect"],
    ["select a in b; do ls; done", "sets variables"],
    ["for ((;;)); do ls; done", "sets variables"],
    ["coproc ls", "sets variables"],
    ["export PATH=.", "sets variables"],
    ["read line", "sets variables"],
    ["printf -v PATH .", "sets variables"],
    ["env A=1 ls", "sets variables"],
    ["env PATH=. ls", "sets variables"],
    ["sudo PATH=. ls", "sets variables"],
    ["f() { ls; }", "defines a function"],
    ["ls ${HOME}", "depends on variables"],
  ])("%j is left to the mode, because of %j", (line, cause) => {
    expect(anyCommand(line)).toEqual(asks(cause));
    expect(anyCommand(line).why).toContain("No pattern can allow this line");
    expect(allButRm(line).decision).toBe("allow");
  });
});

describe("P1 variables under a deny rule", () => {
  test.each([
    "echo $((a1))",
    "echo $((16#a + 1x))",
    "echo $((1x))",
    "echo $(( $(cat n) + 1 ))",
    "echo ${a@P}",
    "echo ${a:1}",
    "echo ${!a}",
    "echo ${a[i]}",
    "echo ${a[i+1]}",
    "echo ${a[1+i]}",
    "[[ -v a ]]",
    "[[ a -eq 1 ]]",
    "a[i]=1",
    "a='$(ls)'",
    "a='`ls`'",
  ])("%j needs a person, because Bash may evaluate a value as code", (line) =>
    expect(allButRm(line)).toEqual(asks("evaluates the contents of a variable")),
  );

  test.each([
    "echo $((10 + 200))",
    "echo ${a}",
    "echo ${#a}",
    "echo ${a[10]}",
    "echo ${a[@]}",
    "[[ -n a ]]",
    "[[ a == b ]]",
    "[[ a -ef b ]]",
    "a=1",
    "a=$(ls)",
    "a=(b c)",
    "declare a=(b c)",
  ])("%j evaluates nothing, so the mode decides", (line) => expect(allButRm(line).decision).toBe("allow"));
});

describe("P1 a program's name", () => {
  test.each(['"rm" a', "$'\\x72m' a", '"r"m a', "$'rm\\0x' a"])("%j is read through its quotes", (line) =>
    expect(allButRm(line).decision).toBe("deny"),
  );

  test.each(['"r$M" a', "l$X* a", "=rm a"])("%j is only known when it runs", (line) =>
    expect(allButRm(line)).toEqual(asks("name is only known when it runs")),
  );

  test.each(["r.exem a", "=1 a"])("%j is another program than rm", (line) =>
    expect(allButRm(line).decision).toBe("allow"),
  );
});

describe("P1 the size of a line", () => {
  const long = (length) => "ls ".padEnd(length, "a");
  const substituted = (depth) => `${"ls $(".repeat(depth)}ls${")".repeat(depth)}`;

  test.each([
    ["of 65,536 characters", long(65_536)],
    ["wrapped 15 deep", `${"nohup ".repeat(15)}ls`],
    ["substituted 15 deep", substituted(15)],
  ])("a line %s is read", (_, line) => expect(allButRm(line).decision).toBe("allow"));

  test("a line of 65,537 characters is not, and the reason names the limit", () =>
    expect(allButRm(long(65_537))).toEqual(asks("over 65536 characters")));

  test.each([
    ["wrapped 30 deep", `${"nohup ".repeat(30)}ls`],
    ["substituted 30 deep", substituted(30)],
    ["evaluated 40 deep", `${"eval ".repeat(40)}ls`],
    ["that is long and is evaluated again and again", `${"eval ".repeat(8)}${long(60_000)}`],
  ])("a line %s needs a person", (_, line) =>
    expect(allButRm(line)).toEqual(asks("too long or too deeply nested")),
  );
});
