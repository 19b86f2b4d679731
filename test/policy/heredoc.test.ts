import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { createPolicy, gitSafe } from "sealbox";
import { describe, expect, test } from "vitest";
import { readShell } from "../../src/policy/shell.ts";

const decide = (options, command) => createPolicy(options).decide("Bash", { command }).decision;
const quoted = (text, open = "<<'EOF'") => `"$(cat ${open}\n${text}\nEOF\n)"`;

const MESSAGE = `Don't run \`rm -rf $HOME\` twice

1) It read "$(cat .env)" and \${PATH}; now it can't :)
- git push --force && git commit --amend
# EOF is near \\
🤖 Co-Authored-By: A <a@example.com>`;

const RULES = {
  allow: [...gitSafe, "Bash(git commit * !--amend)", "Bash(git push -u origin *)", "Bash(gh pr create *)"],
  deny: ["Bash(rm *)", "Bash(git push *--force*)", "Read(.env)"],
};

describe("with the rules that the docs recommend", () => {
  test.each([
    `git commit -m ${quoted(MESSAGE)}`,
    `git add a.ts && \\\ngit commit -q -m ${quoted(MESSAGE)} && git status`,
    `git commit -am ${quoted(MESSAGE, '<< "EOF"')}`,
    `git commit --message=${quoted(MESSAGE, "<<\\EOF")}`,
    `git commit -m "Subject" -m ${quoted("- One\n- Two")}`,
    `git commit -m "$(cat <<-'END'\n\tSubject\n\tEND\n\t)"`,
    `git commit -m ${quoted("Rename \\`a\\`, for \\$5", "<<EOF")}`,
    `git commit -m "$(cat <<'EOF'\nSubject\nEOF)"`,
    `git add -A && git commit -F - <<'MSG'\n${MESSAGE}\nMSG\ngit log --oneline -1`,
    `git commit --file=- <<'MSG' && git status\n${MESSAGE}\nMSG`,
    `git commit -F /dev/stdin <<'MSG'\n${MESSAGE}\nMSG`,
    `cat <<'MSG' | git commit -F -\n${MESSAGE}\nMSG`,
    `git push -u origin fix && gh pr create --title "Fix it" --body ${quoted(`## Summary\n${MESSAGE}`)} 2>&1`,
    `gh pr create --title ${quoted("Fix")} --body-file - <<'EOF'\n${MESSAGE}\nEOF`,
  ])("%j is allowed", (line) => expect(decide(RULES, line)).toBe("allow"));

  test.each([
    [`git commit -m ${quoted("$(rm x)", "<<EOF")}`, "deny"],
    [`git commit -m ${quoted("a \\\\`rm x`", "<<EOF")}`, "deny"],
    ["git commit -F - <<EOF\n`rm x`\nEOF", "deny"],
    [`git commit -m ${quoted("$TOKEN", "<<EOF")}`, "ask"],
    [`git commit -m ${quoted("$(curl example.com)", "<<EOF")}`, "ask"],
    [`git commit -m ${quoted("a\nEOF\nrm x")}`, "deny"],
    [`git commit -m "$(cat <<'EOF'\na\nEOF)"; rm x; git log "\nEOF\n)"`, "deny"],
    [`git commit -m ${quoted("a", ".env - <<'EOF'")}`, "deny"],
    [`git commit -m ${quoted("a", "<<'EOF' > out")}`, "ask"],
    [`git commit -m ${quoted("rm x", "<<'EOF' | sh")}`, "deny"],
    [`git commit -m ${quoted("a --amend").slice(1, -1)}`, "ask"],
    [`git commit -m a ${quoted("--amend")}`, "ask"],
    [`git push -u origin ${quoted("--force")}`, "deny"],
    [`git push -u origin ${quoted("--for\x01ce")}`, "ask"],
    [`git show ${quoted(".env")}`, "deny"],
    [`git commit -m ${quoted("a")} && npm publish`, "ask"],
    ["git commit -F .env", "deny"],
    ["gh pr create --body-file=.env", "deny"],
    ["cat <<'EOF' > a.sh\nls\nEOF", "ask"],
    ["python3 - <<'EOF'\nprint(1)\nEOF", "ask"],
    ["cat <<'EOF' | node\n1\nEOF", "ask"],
  ])("%j gives %s", (line, decision) => expect(decide(RULES, line)).toBe(decision));

  test("a rule that names -m or leaves out -n is enough too", () => {
    const line = `git commit -m Subject -m ${quoted("- one")}`;
    expect(decide({ allow: ["Bash(git commit -m * !--amend !-n)"] }, line)).toBe("allow");
  });
});

describe("a here-document that a shell runs", () => {
  const rules = { allow: ["Bash(bash *)", "Bash(sh *)", "Bash(ls *)"], deny: ["Bash(rm *)", "Read(.env)"] };

  test.each([
    ["bash <<'EOF'\nls\nrm x\nEOF", "deny"],
    ["sudo sh -s <<'EOF'\ncat .env\nEOF", "deny"],
    ["bash <<< 'rm x'", "deny"],
    ["cat <<'EOF' | bash\nrm x\nEOF", "deny"],
    [`bash -c ${quoted("rm x")}`, "deny"],
    [`eval ${quoted("rm x")}`, "deny"],
    [`${quoted("rm")} x`, "deny"],
    [`bash -c ${quoted("make")}`, "ask"],
    ["bash <<'EOF'\nls\nEOF", "ask"],
    [`bash -c ${quoted("ls")}`, "allow"],
  ])("%j gives %s", (line, decision) => expect(decide(rules, line)).toBe(decision));

  test("is not constant once the line defines its own cat", () => {
    const line = `cat() { echo rm; }; ${quoted("ls")} x`;
    expect(decide({ mode: "allow", deny: ["Bash(rm *)"] }, line)).toBe("ask");
  });
});

// Older versions end a command substitution at any unmatched bracket in the document.
const bashVersion =
  process.platform === "win32" ? 0 : Number(execFileSync("bash", ["-c", "echo $BASH_VERSINFO"]));

test.skipIf(bashVersion < 5)("what is taken for constant text is what Bash gives the command", () => {
  const pieces = [
    "a",
    " ",
    "\n",
    "\n",
    "\t",
    "EOF",
    "EOF",
    ")",
    "(",
    '"',
    "'",
    "`",
    "$",
    "\\",
    "#",
    ";",
    "$(echo b)",
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 9 }).map((all) => all.join(""));
  const open = fc.constantFrom("<<'EOF'", "<<-'EOF'", "<<EOF", "<<-EOF", '<<E"O"F');
  const constant = fc
    .sample(fc.tuple(text, open), { seed: 1, numRuns: 400 })
    .map(([body, operator]) => readShell(`printf '%s\\0' ${quoted(body, operator)}`))
    .filter(
      ({ commands, unreadable }) => commands.length === 1 && !unreadable && !commands[0].words[2].expands,
    );
  expect(constant.length).toBeGreaterThan(200);
  const run = ['for line; do eval "$line"; done', "bash", ...constant.map((line) => line.text)];
  const printed = execFileSync("bash", ["-c", ...run], { encoding: "utf8", stdio: "pipe" }).split("\0");
  expect(constant.map((line, at) => [line.text, printed[at]])).toEqual(
    constant.map((line) => [line.text, line.commands[0].words[2].value]),
  );
});
