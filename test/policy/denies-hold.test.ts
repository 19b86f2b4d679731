import { mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { createPolicy } from "sealbox";
import { expect, test } from "vitest";
import { restrictsCommand } from "../../src/policy/command-pattern.ts";
import { BUILT_IN_SHAPES } from "../../src/policy/compile.ts";
import { findAllowingRules } from "../../src/policy/match.ts";
import { pathRestriction } from "../../src/policy/path-pattern.ts";
import { parseRule } from "../../src/policy/rule.ts";
import { readShell } from "../../src/policy/shell.ts";
import { ToolCall } from "../../src/policy/tool-call.ts";
import { scratch } from "../support/files.ts";

const oneOf = (list) => fc.constantFrom(...list.split(" "));
const joined = (item, between, maxLength) =>
  fc.array(item, { minLength: 1, maxLength }).map((items) => items.join(between));
const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

const quoting = fc.constantFrom(
  (word) => word,
  quote,
  (word) => `"${word}"`,
  (word) => `${word[0]}""${word.slice(1)}`,
  (word) => `\\${word}`,
);
const wrapping = fc.array(
  fc.constantFrom(
    (line) => `sh -c ${quote(line)}`,
    (line) => `sudo -u ada bash -lc ${quote(line)}`,
    (line) => `timeout 5 env A=1 sh -c ${quote(line)}`,
    (line) => `eval ${quote(line)}`,
    (line) => `true && ${line}`,
    (line) => `( ${line} ) | wc`,
    (line) => `echo "$( ${line} )"`,
    (line) => `if true; then ${line}; fi`,
  ),
  { maxLength: 3 },
);
const shellCall = fc.constantFrom(
  (command) => ["Bash", { command }],
  (command) => ["Monitor", { command }],
  (command) => ["shell", { commands: ["ls", command] }],
);
const disguised = (words, quotings, wrappers) =>
  wrappers.reduce(
    (line, wrap) => wrap(line),
    words.map((word, at) => quotings[at % quotings.length](word)).join(" "),
  );
const quotings = fc.array(quoting, { minLength: 1, maxLength: 4 });

test("P4 a denied command stays denied when it is quoted, wrapped or given to another tool", () => {
  const denied = fc.constantFrom(
    ["git push *--force*", "git push origin main --force-with-lease"],
    ["git push *--force*", "/usr/bin/git -C repo push origin --force"],
    ["git push *", "/usr/lib/git-core/git-push origin"],
    ["*.env*", "cat config/.env"],
    ["npm run deploy:*", "npm run deploy:prod"],
    ["rm -rf /*", "rm -rf /srv /opt"],
  );
  fc.assert(
    fc.property(denied, quotings, wrapping, shellCall, ([pattern, line], quotes, wrappers, callOf) => {
      const policy = createPolicy({ allow: ["*"], deny: [`Bash(${pattern})`] });
      expect(policy.decide(...callOf(disguised(line.split(" "), quotes, wrappers))).decision).toBe("deny");
    }),
    { seed: 4, numRuns: 1000 },
  );
});

test("P5 a denied file stays denied by every path, tool and command", () => {
  const cwd = scratch();
  for (const folder of ["vault", "src"]) mkdirSync(path.join(cwd, folder));
  symlinkSync("../vault", path.join(cwd, "src/door"));
  symlinkSync("vault/a.key", path.join(cwd, "link"));
  const rule = oneOf("vault vault/ vault/** ./vault/a.key *.key **/a.key src/door/*");
  const file = oneOf(
    `vault/a.key ./vault//a.key src/../vault/a.key src/door/a.key src/door/../vault/a.key link ${cwd}/link`,
  );
  const byTool = fc.constantFrom(
    ...["Read", "Edit", "Write", "MultiEdit"].map((tool) => (file_path) => [tool, { file_path }]),
    ...["Grep", "Glob", "apply_patch"].map((tool) => (name) => [tool, { path: name }]),
  );
  const byShell = fc
    .tuple(
      fc.constantFrom("cat F", "head -n 1 F", "sed -n p F", "cp F b", "grep -i a F", "tee F", "git diff F"),
      quotings,
      wrapping,
      shellCall,
    )
    .map(
      ([line, quotes, wrappers, callOf]) =>
        (name) =>
          callOf(disguised(line.replace("F", name).split(" "), quotes, wrappers)),
    );
  fc.assert(
    fc.property(rule, file, fc.oneof(byTool, byShell), (pattern, name, callOf) => {
      const policy = createPolicy({ cwd, allow: ["*"], deny: [`Read(${pattern})`] });
      expect(policy.decide(...callOf(name)).decision).toBe("deny");
    }),
    { seed: 5, numRuns: 1000 },
  );
});

const place = { cwd: "/w", realpath: false };
const commandPattern = fc
  .tuple(
    oneOf("git /bin/Git cat * g* *it*"),
    fc.array(oneOf("push log a.key -f * *-f* p* 'a*' *.key"), { maxLength: 3 }),
    fc.constantFrom("", ":*"),
  )
  .map(([program, words, end]) => `Bash(${[program, ...words].join(" ")}${end})`);
const line = fc
  .tuple(
    oneOf("git /bin/Git cat git-push"),
    fc.array(oneOf("push push:a log a.key -f -C ab p* $X <a.key"), { maxLength: 4 }),
  )
  .map(([program, words]) => [program, ...words].join(" "));
const pathPattern = joined(oneOf("a ab b.key * ** *.key a? {a,b.key} [ab] [a]b (a|ab)"), "/", 3).map(
  (glob) => `Read(${glob})`,
);
const file = joined(oneOf("a ab b b.key [ab] .."), "/", 4);
const rules = (rule) => fc.array(rule, { minLength: 1, maxLength: 8 });
const parse = (text) => parseRule(text, BUILT_IN_SHAPES, place);

test("P4 adding a deny rule never allows more, for lines and files alike", () => {
  const rank = { deny: 0, ask: 1, allow: 2 };
  const rule = fc.oneof(commandPattern, pathPattern);
  fc.assert(
    fc.property(
      oneOf("allow ask deny"),
      rules(rule),
      rules(rule),
      line,
      (mode, allow, [added, ...deny], command) => {
        const under = (list) =>
          rank[createPolicy({ ...place, mode, allow, deny: list }).decide("Bash", { command }).decision];
        return under([added, ...deny]) <= under(deny);
      },
    ),
    { seed: 6, numRuns: 1500 },
  );
});

test("the index of commands misses no rule that a look at each would find", () => {
  fc.assert(
    fc.property(rules(commandPattern), line, (list, command) => {
      const results = list.flatMap((text) =>
        readShell(command).all.map((each) => restrictsCommand(parse(text).test.pattern, each)),
      );
      const { decision } = createPolicy({ mode: "allow", deny: list }).decide("Bash", { command });
      if (results.includes(true)) expect(decision).toBe("deny");
      else if (results.includes(undefined)) expect(decision).not.toBe("allow");
      const allowing = findAllowingRules(list.map(parse), new ToolCall("Bash", { command }), "/w").rules;
      expect(createPolicy({ allow: list }).decide("Bash", { command }).decision).toBe(
        allowing.length > 0 ? "allow" : "ask",
      );
    }),
    { seed: 7, numRuns: 3000 },
  );
});

test("the index of paths finds just the rules that a look at each would", () => {
  fc.assert(
    fc.property(rules(pathPattern), file, (list, file_path) => {
      const call = new ToolCall("Read", { file_path });
      const { names } = call.target("file_path", place);
      const denied = list.some((text) => names.some(pathRestriction(parse(text).test.pattern, place)));
      const allowed = findAllowingRules(list.map(parse), call, "/w").rules.length > 0;
      const under = (options) =>
        createPolicy({ ...place, ...options }).decide("Read", { file_path }).decision;
      expect([under({ deny: list }), under({ allow: list })]).toEqual([
        denied ? "deny" : "ask",
        allowed ? "allow" : "ask",
      ]);
    }),
    { seed: 8, numRuns: 3000 },
  );
});

test("a line is parsed once, however often its call is decided", () => {
  const [first, again] = [1, 2].map(() => new ToolCall("Bash", { command: "make once" }).line("command"));
  expect(again).toBe(first);
});
