import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";

// Every command in this file is only decided. None is run.
const decide = (options, command) => createPolicy(options).decide("Bash", { command });
const DENYING = { mode: "allow", deny: ["Bash(rm *)", "Bash(git push *)"] };

describe("P1 a deny rule and wrappers", () => {
  test.each([
    "env PATH=. rm a",
    "time LANG=C rm a",
    "nice -n 10 rm a",
    "env -iS 'rm a'",
    "env -S'rm a'",
    "env --split-string='rm a'",
    "env --split-string 'rm a'",
    "env -S git push",
    "env -S '-i rm a'",
    "su bob -lc 'rm a'",
    "su bob -c'rm a'",
    "su bob --command 'rm a'",
    "su bob --command='rm a'",
    "npx --call 'rm a'",
    "bash -euxc 'rm a'",
    "bash -ce 'rm a'",
    "fish --command 'rm a'",
    "eval -- rm a",
    "watch -d 'rm a'",
    "pnpm dlx rm a",
    "xargs -I rm -n 1 rm",
    "xargs -I rm -IJ rm ls",
    "xargs -I rm -E -I rm ls",
    "find . -exec ls {} + -exec rm {} +",
  ])("it finds the command in %j", (line) => expect(decide(DENYING, line).decision).toBe("deny"));

  test.each([
    "nohup -- echo rm",
    "sudo -- echo rm",
    "chroot rm ls",
    "timeout --signal=KILL 5 echo rm",
    "env A=1 echo rm",
    "env LANG=C ls",
    "env cat a--s.txt",
    "command",
    "su bob -c ls a-c rm",
    "su -c ls",
    "sudo -u web-site -l",
    "doas -u bob ls",
    "doas -C doas.conf",
    "bash -c ls",
    "bash -c 'ls -s'",
    "bash -c ls -s",
    "bash my-scripts/build.sh",
    "bash build.sh rm-c rm",
    "grep -c rm notes",
    "git exec rm",
    "npm",
    "npm run rm",
    "npm fix rm",
    "npm execute rm",
    "eval",
    "eval echo rm",
    "mapfile lines",
    "find src* -name a",
    "find . -exec",
    "find . -exec git \\; -name push",
    "xargs wc",
    "xargs -I rm wc rm",
    "xargs -0I rm wc rm",
    "xargs git log a-Ilog",
  ])("%j runs no denied command", (line) => expect(decide(DENYING, line).decision).toBe("allow"));

  test.each([
    ["bash", "reads its commands from elsewhere"],
    ["bash -es -c ls", "reads its commands from elsewhere"],
    ["bash dev/stdin", "reads its commands from elsewhere"],
    ["sudo -u bob -Es", "reads its commands from elsewhere"],
    ["sudo -i LANG=C", "reads its commands from elsewhere"],
    ["su bob -c", "reads its commands from elsewhere"],
    ["eval ls $X", "script is only known when it runs"],
    ["source setup.sh", "source can run or redefine commands"],
    ["mapfile -C ls lines", "mapfile can run or redefine commands"],
    ["test -v 'a[$(ls)]'", "test evaluates its argument"],
    ["parallel ls", "parallel builds its commands from its input"],
    ["env -S ls", "env -S splits its argument"],
    ["find . $X", "argument of find is only known when it runs"],
    ["find . -e*", "argument of find is only known when it runs"],
    ["xargs -0I % % a", "only known when it runs"],
    ["xargs -0I% % a", "only known when it runs"],
    ["xargs -I% % a", "only known when it runs"],
    ["xargs --replace=% % a", "only known when it runs"],
    ["xargs --replace=% sh -c 'ls %'", "only known when it runs"],
  ])("%j needs a person, because of %j", (line, cause) =>
    expect(decide(DENYING, line)).toEqual({ decision: "ask", why: expect.stringContaining(cause) }),
  );

  test.each([
    ["sudo", " -u bob", " -- ls", "too many options"],
    ["su bob", " -c ls", "", "too many options"],
    ["find .", " -exec ls \\;", "", "too many actions"],
  ])("%s is read with %j ten times, but not thirty", (start, repeated, end, cause) => {
    const times = (count) => decide(DENYING, `${start}${repeated.repeat(count)}${end}`);
    expect(times(10).decision).toBe("allow");
    expect(times(30)).toEqual({ decision: "ask", why: expect.stringContaining(cause) });
  });
});

describe("P1 allow rules and wrappers", () => {
  const wrappers = ["find", "nice", "timeout", "xargs", "sh -c", "su", "flock", "command"];
  const allow = [...wrappers.map((name) => `Bash(${name} *)`), "Bash(make)", "Bash(wc *)"];

  test.each([
    "nice -n 10 make",
    "timeout -k 1.5m 30s make",
    "timeout -k 10 30 make",
    "flock lock make",
    "sh -c 'make; wc a'",
    "sh -c make",
    "su bob -c make",
    "find . -exec make \\;",
    "find . -exec make \\; -print",
    "find . -exec wc {} + -exec make \\;",
    "xargs -I % wc %",
    "xargs -0I % wc %",
  ])("%j is allowed, as both the wrapper and what it runs are", (line) =>
    expect(decide({ allow }, line).decision).toBe("allow"),
  );

  test.each([
    "nice 7z",
    "nice python3",
    "nice 2to3",
    "sh -c 'make; curl'",
    "find . -exec make + \\;",
    "find . -exec make clean \\;",
    "command ./a-v",
    "xargs make",
  ])("%j is not allowed by the wrapper's rule alone", (line) =>
    expect(decide({ allow }, line).decision).toBe("ask"),
  );

  test.each([
    ["find . -exec wc {} + -name secret", false],
    ["find . -exec wc {} \\; -name secret", false],
    ["find . -exec wc + secret \\;", true],
    ["find . -exec wc + {} secret \\;", true],
    ["find . -exec wc {} a secret \\;", true],
  ])("an action of find ends at ; or at {} +, so that %j gives wc the secret is %s", (line, given) =>
    expect(decide({ deny: ["Bash(wc * secret *)"] }, line).decision).toBe(given ? "deny" : "ask"),
  );

  test.each([
    [["Bash(sudo make *)"], "allow"],
    [["Bash(sudo make)"], "allow"],
    [["Bash(sudo *)"], "ask"],
    [["Bash(sudo *)", "Bash(sudo make *)"], "allow"],
    [["Bash(sudo make *)", "Bash(sudo *)"], "allow"],
  ])("a rule vouches for the wrapped command that it spells out: %j → %s", (rules, decision) =>
    expect(decide({ allow: rules }, "sudo make").decision).toBe(decision),
  );
});
