import fc from "fast-check";
import { createPolicy, gitSafe, readOnly } from "sealbox";
import { describe, expect, test } from "vitest";

// Every command in this file is only decided. None is run.
const decider = (options) => {
  const policy = createPolicy(options);
  return (command) => policy.decide("Bash", { command }).decision;
};
const table = (options, expected) => {
  const rows = Object.entries(expected).flatMap(([decision, lines]) => lines.map((line) => [line, decision]));
  test.each(rows)("%j → %s", (line, decision) => expect(decider(options)(line)).toBe(decision));
};

describe("P1 with git allowed and rm denied", () =>
  table(
    { allow: ["Bash(git *)"], deny: ["Bash(rm *)"] },
    {
      allow: [
        "git",
        "git diff && git log",
        'git commit -m "a; rm b"',
        "git diff $(git merge-base a b)",
        "git log 2>&1 >/dev/null",
        "git add *.ts",
        "git rm x",
        "git log # ; rm x",
      ],
      ask: [
        "gitk",
        "git diff; make",
        "git log > notes.txt",
        'git log "unclosed',
        "",
        "./git log",
        "A=1 git log",
        "git log $X",
        "git log >&out",
        "git log </dev/tcp/h/1",
        "git() { git; }; git",
        "for PATH in .; do git; done",
        "sudo git log",
        "{ git log; } >> f",
        "git log $(make)",
        "git log\0",
      ],
      deny: [
        "git show $(rm x)",
        "git status || rm x",
        "/bin/rm x",
        "RM x",
        "git log\nrm x",
        "git log <<E\n$(rm x)\nE",
        "git log ${X:-`rm x`}",
        "git diff <(rm x)",
        "A=$(rm x) git",
        'rm x "unclosed',
      ],
    },
  ));

describe("P1 with mode allow and rm denied", () =>
  table(
    { mode: "allow", deny: ["Bash(rm *)", "Bash(git push *)"] },
    {
      allow: [
        "echo rm $HOME > out",
        "sudo git rm x",
        "sudo -E ls",
        "sudo -u bob ls -s",
        "chroot /jail ls",
        "su bob -c ls",
        "timeout 5 echo rm",
        "command -v rm",
        "bash build.sh",
        "git log $X",
        "git commit -m push",
        "find . -name '*.ts' -exec wc {} +",
        "ls | xargs -I {} wc {}",
        "[ -f x ] && echo $((1 + 2))",
      ],
      ask: [
        "X=rm; $X a",
        "/bin/r? x",
        "{rm,x}",
        "echo rm x | sh",
        "bash <<< 'ls'",
        'eval "$X"',
        "source x",
        "git $X",
        "echo push | xargs git",
        "echo rm | xargs -I X X a",
        "echo rm x | xargs env",
        "x='a[$(rm y)]'; echo $((x))",
        "printf -v 'a[$(rm y)]' 1",
        "alias ls=rm",
        "sudo -s",
        "echo rm x | sudo -u bob -s",
        "sudo -iu bob <<< 'ls'",
        "doas -u bob -s <<< 'ls'",
        "echo rm x | chroot --userspec bob /jail",
        "echo rm x | fakeroot",
        "sg staff 'rm x'",
        "echo rm x | parallel -j 4",
        "echo push | parallel git",
        "echo rm x | bash -s -- -c ls",
        "echo rm x | bash /dev/stdin -c ls",
        "find . $X",
        "find /bin -name rm -exec {} x ;",
        "bash -o errexit -s",
        "echo 'rm x' | xargs -0 sh -c",
      ],
      deny: [
        "git -C repo push",
        "sudo -u bob rm x",
        "timeout -s KILL 5 rm x",
        "env -S 'rm x'",
        "env - A=1 rm x",
        "trap 'rm x' EXIT",
        "su bob -c 'rm x'",
        "flock lock -c 'rm x'",
        "flock -w 5 lock rm x",
        "chroot /jail rm x",
        "bash -o pipefail -lc 'rm x'",
        "watch -n 1 rm x",
        "xargs -n 1 rm",
        "busybox rm x",
        "npm exec -- rm x",
        "rm.exe x",
        "nohup a=b/rm x",
        "find . -name -exec -o -exec rm {} +",
        "parallel rm ::: x",
        "coproc rm x",
        "flock 9 rm x",
        "timeout 1e1 rm x",
      ],
    },
  ));

describe("patterns", () =>
  table(
    {
      allow: [
        "Bash(npm test)",
        "Bash(make:*)",
        "Bash(command:cargo b*)",
        "Bash(docker * --help)",
        "Bash(find *)",
        "Bash(timeout 5 pytest *)",
        "Bash(cd a && ls > b)",
      ],
    },
    {
      allow: [
        "npm 'test'",
        "make",
        "make all",
        "cargo build --release",
        "docker run --help",
        "find . -exec make {} ;",
        "timeout 5 pytest -x",
        "cd a && ls > b",
      ],
      ask: [
        "npm test --watch",
        "npm",
        "makefile",
        "cargo test",
        "docker run",
        "find . -exec curl {} ;",
        "cd a && ls > c",
        "npm $(make)",
      ],
    },
  ));

describe("gitSafe and readOnly", () =>
  table(
    { allow: [...gitSafe, ...readOnly] },
    {
      allow: [
        "git status",
        "git diff --stat HEAD~1 -- src/*.ts",
        "git log --oneline -n 5 | head",
        "git show HEAD:a",
        "git add -A",
        "git branch",
        "git grep -n x",
        "ls -la",
        "find . -name x -print",
        "rg --pretty x",
      ],
      ask: [
        "git -c core.pager=x log",
        "git --exec-path=x status",
        "git diff --ext-diff",
        "git diff --output=a",
        "git log --outp a",
        "git diff '--out'put=a",
        "git diff *",
        "git diff $(cat a)",
        "git grep -nOvi x",
        "git grep --open x",
        "git add -e",
        "git status --help",
        "git difftool",
        "git fetch --upload-pack=x",
        "git rebase -x y",
        "git bisect run x",
        "git submodule foreach x",
        "git config alias.x y",
        "git commit -m x",
        "git reset --hard",
        "git checkout .",
        "git restore a",
        "git clean -fd",
        "git stash",
        "git stash drop",
        "git branch -D a",
        "git tag -d a",
        "git push -f",
        "GIT_PAGER=x git log",
        "find . -delete",
        "find . -exec ls ;",
        "rg --pre x y",
        "cat a > b",
      ],
    },
  ));

test.each([
  ["1 MB long", `git log ${"a ".repeat(500_000)}`],
  ["nested 1,000 deep", `${"git log $(".repeat(1000)}git${")".repeat(1000)}`],
  ["grouped 1,000 deep", `${"( ".repeat(1000)}git${" )".repeat(1000)}`],
  ["wrapped 5,000 times", `${"sudo -n ".repeat(5000)}git`],
])("a line %s is not allowed by a pattern", (_, line) => {
  expect(decider({ allow: ["Bash(*)"] })(line)).toBe("ask");
  expect(decider({ mode: "allow", deny: ["Bash(rm *)"] })(line)).toBe("ask");
});

const quote = (line) => `'${line.replaceAll("'", `'\\''`)}'`;
const spelled = fc.constantFrom(
  "rm",
  "/bin/rm",
  '"rm"',
  "'r'm",
  "r\\m",
  "\\rm",
  'r""m',
  "$'\\x72m'",
  "../../usr/bin/rm",
  "r\\\nm",
);
const prefix = fc.constantFrom(
  "sudo",
  "sudo -u bob",
  "sudo -n --",
  "env",
  "env -i A=1",
  "env -u A",
  "nice -n 5",
  "nohup",
  "timeout 5",
  "timeout -k 1 5s",
  "command",
  "exec",
  "xargs",
  "xargs -0 -n 1",
  "stdbuf -oL",
  "/usr/bin/time -p",
  "setsid",
  "doas",
);
const { line: denied } = fc.letrec((tie) => ({
  simple: fc.oneof(
    { maxDepth: 4 },
    spelled.map((name) => `${name} x`),
    fc.tuple(prefix, tie("simple")).map((words) => words.join(" ")),
    fc
      .tuple(fc.constantFrom("sh -c", "bash -ec", "/bin/zsh -c --", "su -c"), tie("line"))
      .map(([shell, line]) => `${shell} ${quote(line)}`),
  ),
  line: fc.oneof(
    { maxDepth: 4 },
    tie("simple"),
    tie("simple").map((command) => `find . -exec ${command} \\;`),
    tie("line").map((line) => `eval ${quote(line)}`),
    fc
      .tuple(
        fc.constantFrom(
          "git log; @",
          "@ && git log",
          "git log || @",
          "git log | @",
          "git log & @",
          "git log\n@",
          "( @ )",
          "{ @; }",
          "git show $( @ )",
          'git show "$( @ )"',
          "git diff <( @ )",
          "git log > >( @ )",
          "if git log; then @; fi",
          "while @; do git log; done",
          "for i in 1; do @; done",
          "case a in a) @;; esac",
          "f() { @; }; f",
          "A=$( @ )",
          "git log ${A:-$( @ )}",
          "git log <<< $( @ )",
          "[[ -n $( @ ) ]]",
          "! { @; }",
          "time { @; }",
        ),
        tie("line"),
      )
      .map(([frame, line]) => frame.replace("@", () => line)),
  ),
}));

test("however a denied command is chained, nested, quoted or wrapped, the line is never allowed", () => {
  const deciders = [{ mode: "allow" }, { allow: ["Bash"] }, { allow: ["Bash(*)"] }].map((options) =>
    decider({ ...options, deny: ["Bash(rm *)"] }),
  );
  fc.assert(
    fc.property(denied, (line) => deciders.every((decide) => decide(line) !== "allow")),
    { seed: 1, numRuns: 1500 },
  );
});
