import { expect, test } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { judge } from "../../src/policy/judge.ts";
import { ToolCall } from "../../src/policy/tool-call.ts";

const allow = ["Bash(git *)", "Bash(cat *)"];
const partsOf = (options, command) => judge(compilePolicy(options), new ToolCall("Bash", { command })).parts;

test.each([
  ["git add . && npm test 2>&1 | tail -5", ["npm test", "tail -5"]],
  ["git diff `make 'a b'`", ["make 'a b'"]],
  ["git log >> out.txt", [">> out.txt"]],
  ["A=1 git log", ["A=1"]],
  ['git add . && git commit -m "$TEXT"', ["$TEXT"]],
  ["for f in a; do git add a; done", ["for f"]],
  ["git log | sh", ["sh"]],
  ["git status", undefined],
])("what no rule allows in %j is %j", (line, parts) => expect(partsOf({ allow }, line)).toEqual(parts));

test.each([
  ["git add . && sudo git push origin", "sudo git push origin"],
  ["git add . && git $VERB", "git $VERB"],
  ["git status; cat .env", "cat .env"],
  ["git status; cat < .env", "< .env"],
  ["git status; cat $FILE", "cat $FILE"],
])("what an ask rule objects to in %j is %j", (line, part) =>
  expect(partsOf({ allow, ask: ["Bash(git push *)", "Read(.env)"] }, line)).toEqual([part]),
);
