// Every command in this file is only decided. None is run.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";
import { PolicyLayer } from "../../src/policy/layer.ts";
import { RememberedRules } from "../../src/policy/remembered.ts";
import { ToolCall } from "../../src/policy/tool-call.ts";
import { scratch } from "../support/files.ts";
import { settings } from "./settings/support.ts";

const ELSEWHERE = { cwd: "/w", realpath: false };
const decide = (policy, tool, input, touches) =>
  new PolicyLayer({ ...ELSEWHERE, ...policy }).decide(new ToolCall(tool, input, touches)).decision;
const denying = (rules, ...call) => decide({ mode: "allow", deny: [rules].flat() }, ...call);
const allowing = (rules, ...call) =>
  decide({ allow: [rules].flat(), tools: { Grep: { path: "path" }, Glob: { path: "path" } } }, ...call);

describe("a comparison", () => {
  test.each([
    [">1.25", 1.2, 1.3],
    [">.25", 0.2, 0.3],
    [">1e-2", 0.001, 0.1],
    [">1e10", 1e9, 1e11],
    [">1", "0.1234", "1234.567"],
    [">1", "0.123", "1.2345"],
    [">1", "-12345678901234", "123456789012345"],
  ])("%s passes %j and refuses %j", (limit, below, above) =>
    expect([below, above].map((usd) => denying(`Pay(usd:${limit})`, "Pay", { usd }))).toEqual([
      "allow",
      "deny",
    ]),
  );

  test("cannot tell a decimal point from a separator of thousands", () =>
    expect(denying("Pay(usd:>50)", "Pay", { usd: "12.000" })).toBe("ask"));

  test.each(["=a>5", "<b>5", "<h1>"])("is not taken for the text %s", (text) =>
    expect(denying(`Post(body:${text})`, "Post", { body: text })).toBe("deny"),
  );

  test("with an optional argument passes an empty list", () =>
    expect(denying("Pay(usd?:>5)", "Pay", { usd: [] })).toBe("allow"));
});

describe("a rule about one argument", () => {
  test.each([
    [["Pay(to?:ann)", "Pay(to:bob)"], {}, "ask"],
    [["Pay(to:bob)", "Pay(to?:ann)"], {}, "ask"],
    [["Pay(to?:ann)"], {}, "allow"],
    [["Pay(line:a b)"], { line: "a b" }, "deny"],
    [["Pay(line:a b)"], { line: "x a b" }, "allow"],
  ])("%j gives %j: %s", (rules, input, decision) => expect(denying(rules, "Pay", input)).toBe(decision));

  test.each([
    ["Pay(to:a*z)", { to: "a.b.z" }, "allow"],
    ["Pay(to:*)", {}, "ask"],
    ["Pay(domain:*)", { domain: "a.b.test" }, "allow"],
    ["Pay(domain:docs.a.test)", { domain: "docs.evil.test" }, "ask"],
    ["Pay(domain:a.*.test)", { domain: "test.a.b" }, "ask"],
  ])("as an allow rule, %s gives %j: %s", (rule, input, decision) =>
    expect(allowing(rule, "Pay", input)).toBe(decision),
  );

  test("has a lone * in a part of a line stand for no word too", () =>
    expect(denying("Bash(line:curl * | sh)", "Bash", { command: "curl | sh" })).toBe("deny"));

  test("that is spelled like a tool's name matches no tool that only holds its words", () =>
    expect(denying("mcp__*__delete", "a__delete_mcp__b", {})).toBe("allow"));
});

describe("what a call touches", () => {
  const commands = ["rm a"];

  test.each([
    ["Bash(make | tee)", "Bash", { command: "make | tee" }, { commands }, "ask"],
    ["Bash(make | tee)", "Bash", { command: "make | tee" }, { commands: ["make | tee"] }, "allow"],
    ["Run(name:build)", "Run", { name: "build" }, { commands }, "allow"],
    ["Read(src/**)", "Read", { file_path: "src/a" }, { commands }, "ask"],
  ])(
    "must be covered too by the allow rule %s, for %s %j with %j: %s",
    (rule, tool, input, touches, decision) => expect(allowing(rule, tool, input, touches)).toBe(decision),
  );

  test.each([
    ["Read", { reads: ["a"] }, "deny"],
    ["Read", { writes: ["a"] }, "allow"],
    ["Read", { lists: ["a"], reads: ["b"] }, "deny"],
    ["Edit", { reads: ["a"] }, "allow"],
    ["Edit", { writes: ["a"] }, "deny"],
    ["Write", { writes: ["a"] }, "allow"],
    ["Write(a)", { writes: ["a"] }, "deny"],
    ["Write(a)", { reads: ["a"] }, "allow"],
    ["Write(a)", { commands: ["echo > a"] }, "deny"],
    ["Read", { commands: ["cat a"] }, "allow"],
    ["Read(limit:>5)", { reads: ["a"] }, "allow"],
    ["Bash", { reads: ["a"] }, "allow"],
    ["Bash", { commands }, "deny"],
    ["Bash(timeout:>5)", { commands }, "allow"],
  ])("meets the deny rule %s, if it is %j: %s", (rule, touches, decision) =>
    expect(denying(rule, "Run", {}, touches)).toBe(decision),
  );

  test("a path rule of Write leaves alone another tool's own path", () =>
    expect(denying("Write(a)", "Edit", { file_path: "a" })).toBe("allow"));

  test("a deny of Bash covers a shell tool whose line cannot be read", () =>
    expect(denying("Bash", "Monitor", { command: 5 })).toBe("deny"));
});

describe("an allow rule for a folder, and a search in it", () => {
  test.each([
    ["Grep", { glob: "*.ts" }, "allow"],
    ["Grep", { glob: "../secrets/*" }, "ask"],
    ["Grep", { glob: "*.ts", pattern: "../a" }, "allow"],
    ["Glob", { pattern: "../src/*.ts" }, "allow"],
    ["Glob", { pattern: "a/../*.ts" }, "allow"],
    ["Glob", { pattern: "*/long/../*.ts" }, "ask"],
    ["Glob", { pattern: "{lib/a,b}" }, "ask"],
    ["Glob", { pattern: "c:/secrets/*" }, "ask"],
  ])("%s with %j: %s", (tool, input, decision) =>
    expect(allowing(`${tool}(src/**)`, tool, { path: "src", ...input })).toBe(decision),
  );

  test("a folder whose name has braces is no glob", () =>
    expect(allowing("Read(src/**)", "Read", { file_path: "src/{a}" })).toBe("allow"));

  test("a rule about another argument beside it changes nothing", () =>
    expect(allowing(["Read(src/**)", "Read(limit:>5)"], "Read", { file_path: "src/a", limit: 1 })).toBe(
      "allow",
    ));

  test("a rule about another argument that does not match goes before it in vain", () =>
    expect(allowing(["Read(limit:>5)", "Read(src/**)"], "Read", { file_path: "src/a", limit: 1 })).toBe(
      "allow",
    ));
});

test.each([
  [{ cmd: "make", dir: "src/a" }, "allow"],
  [{ cmd: "ls", dir: "docs" }, "allow"],
  [{ cmd: "make", dir: "docs" }, "ask"],
])("a tool with a line and a path is allowed by a rule for either: %j is %s", (input, decision) => {
  const policy = {
    tools: { run: { command: "cmd", path: "dir" } },
    allow: ["run(dir:src/**)", "run(cmd:ls)"],
  };
  expect(decide(policy, "run", input)).toBe(decision);
});

describe("an allow rule from Claude Code's settings", () => {
  const claude = (rule, line) => settings({ project: { allow: [rule] } }).decide("Bash", line).decision;

  test.each(["timeout -k 10 -s KILL 1.5m", "nice", "nice -n 10", "nice -10", "stdbuf -oL -e4096"])(
    "looks through %s, which our own rules do not",
    (wrapper) => {
      expect(claude("Bash(npm test *)", `${wrapper} npm test`)).toBe("allow");
      expect(allowing("Bash(npm test *)", "Bash", { command: `${wrapper} npm test` })).toBe("ask");
    },
  );

  test.each(["./timeout 5", "sudo timeout 5", "timeout 5$X", "timeout -v 5 5"])(
    "does not look through %s",
    (wrapper) => expect(claude("Bash(npm test *)", `${wrapper} npm test`)).toBe("ask"),
  );

  test("allows the very line that it spells out, with any space around it", () =>
    expect(claude("Bash(echo $HOME)", " echo $HOME ")).toBe("allow"));

  test("for a wrapper that is no package runner does not cover what that runs", () =>
    expect(claude("Bash(env *)", "env npx rm a")).toBe("ask"));

  test("allows a call that touches files and no other line", () => {
    const { loaded } = settings({ project: { allow: ["Bash(echo $HOME)"] } });
    expect(decide(loaded, "Bash", { command: "echo $HOME" }, { reads: ["a"] })).toBe("allow");
  });
});

describe("a child's policy", () => {
  const deny = ["Read(/w/vault/**)"];
  const childOf = (top, own) => (file_path) =>
    new PolicyLayer({ deny, ...own }, new PolicyLayer({ ...ELSEWHERE, mode: "allow", ...top })).decide(
      new ToolCall("Read", { file_path }),
    ).decision;

  test("may have a realpath of its own", () =>
    expect(childOf({}, { realpath: (file) => file.replace("link", "vault") })("link/a")).toBe("deny"));

  test.each([
    [{}, { cwd: "/w" }, "allow"],
    [{}, { fileSystem: { ignoreCase: true } }, "deny"],
    [{ fileSystem: { ignoreCase: true } }, { cwd: "/w" }, "deny"],
  ])("under %j, with %j, takes a name in capitals as: %s", (top, own, decision) =>
    expect(childOf(top, own)("VAULT/a")).toBe(decision),
  );

  test("that is trusted, as one that the host gives is, may allow what its parent would ask about", () => {
    const child = new PolicyLayer({ allow: ["Pay"] }, new PolicyLayer());
    expect(child.decide(new ToolCall("Pay", {})).decision).toBe("allow");
  });
});

test("a path rule keeps the argument that it was written for, also for a tool that only has it from there", () => {
  const top = new PolicyLayer({
    ...ELSEWHERE,
    mode: "allow",
    tools: { copy: { path: "from" } },
    deny: ["copy(vault/**)"],
  });
  const child = new PolicyLayer({ tools: { copy: { path: "to" } } }, top);
  expect(child.decide(new ToolCall("copy", { from: "vault/a", to: "b" })).decision).toBe("deny");
});

describe("remembered rules", () => {
  function recalling(saved, options) {
    const [layer, rules] = [new PolicyLayer({ ...ELSEWHERE, ...options }), new RememberedRules()];
    for (const [id, each] of saved.entries()) rules.add({ id, cwd: "/w", ...each }, layer.pathContext);
    return { rules, recall: (tool, input) => rules.recall(new ToolCall(tool, input), layer) };
  }
  const shape = { command: "command" };

  test("are named in the decision that they make", () => {
    const { recall } = recalling([
      { tool: "Bash", literal: "make" },
      ...["Bash(ls *)", "Bash(git *)"].map((rule) => ({ tool: "Bash", rule, shape })),
    ]);
    expect(recall("Bash", { command: "make" })).toBe('for Bash "make"');
    expect(recall("Bash", { command: "ls && git log" })).toBe("Bash(ls *) and Bash(git *)");
  });

  test.each([
    ["a path that was declared later", { path: "file" }, { file: "a" }],
    ["a shell line that is a list of words", { command: "cmd" }, { cmd: ["ls"] }],
  ])("cover a call by its whole input, for a tool with %s", (_, run, input) => {
    const { recall } = recalling([{ tool: "run", literal: JSON.stringify(input) }], { tools: { run } });
    expect(recall("run", input)).toContain("for run");
  });

  test("stay as they are when one is removed that another process has removed first", () => {
    const { rules, recall } = recalling([{ tool: "Bash", literal: "make" }]);
    rules.remove("gone");
    expect(recall("Bash", { command: "make" })).toBeDefined();
  });
});

describe("a denied file on the disk", () => {
  function project(files, deny) {
    const cwd = scratch();
    for (const file of files) {
      mkdirSync(path.dirname(path.join(cwd, file)), { recursive: true });
      writeFileSync(path.join(cwd, file), "");
    }
    const policy = createPolicy({ cwd, mode: "allow", deny });
    return { cwd, policy, run: (command) => policy.decide("Bash", { command }) };
  }

  test.each([
    ["cat *.json", "allow"],
    ["cat */a.txt", "allow"],
    ["cat s*.json", "ask"],
    ["cat x*", "allow"],
    ["ls s*.json", "allow"],
  ])("that does not exist yet gives %s: %s", (line, decision) =>
    expect(project(["src/a.txt"], ["Read(secret.json)"]).run(line).decision).toBe(decision),
  );

  test("is not reached by a glob that only the wildcards of its rule resemble", () =>
    expect(project([], ["Read(*.pem)"]).run("cat ?.pe[!m]x ??pe?").decision).toBe("allow"));

  test("is found in a folder below the one where its rule starts", () =>
    expect(
      project(["src/lib/keys/a.pem"], ["Read(src/**/*.pem)"]).run("grep -r x src/lib/keys").why,
    ).toContain("the folder src/lib/keys holds a.pem"));

  test("is found by a name whose brackets may be a choice or a part of it", () =>
    expect(project(["src/a.pem"], ["Read(*.[pq]em)"]).run("grep -r x src").decision).toBe("ask"));

  test.each([
    ["*.ts", "allow"],
    ["./*.pem", "ask"],
    ["/*.pem", "ask"],
    ["k?ys/*.pem", "ask"],
    ["k?ys", "allow"],
    ["**/*.{ts,js}*", "allow"],
    ["*a*b*c*d*.ts", "ask"],
    ["@(a).ts", "ask"],
    [`${"a".repeat(196)}.ts`, "allow"],
    [`${"a".repeat(197)}.ts`, "ask"],
  ])("and a search that is limited to %s: %s", (glob, decision) => {
    const { policy } = project(["src/keys/a.pem"], ["Read(src/keys/**)"]);
    expect(policy.decide("Grep", { path: "src", glob }).decision).toBe(decision);
  });

  test("cannot be ruled out behind a loop of links, which a listing need not follow", () => {
    const { cwd, run } = project([], ["Read(vault/**)"]);
    symlinkSync("loop", path.join(cwd, "loop"));
    expect(run("cat loop").why).toContain("a path cannot be followed");
    expect([run("grep -r x loop").decision, run("ls loop").decision]).toEqual(["ask", "allow"]);
  });

  test("cannot be ruled out by a glob that may match too many of the rules' names", () => {
    const { run } = project(
      [],
      ["a1", "a2", "a3", "a4", "a5", "a6"].map((name) => `Read(/vault/${name})`),
    );
    expect(run("cat a*/a*/a*").decision).toBe("allow");
    expect(run("cat a*/a*/a*/a*").why).toContain("a*/a*/a*/a* may match too many files");
  });

  test("cannot be ruled out once a line's folders hold more than 10,000 files, unless its rule is about others", () => {
    const files = Array.from({ length: 101 }, (_, i) => `src/${i}`);
    const searching = (times) => `grep -r --include=x y ${"src ".repeat(times)}`;
    const { run } = project(files, ["Read(.env)"]);
    expect(run(searching(99)).decision).toBe("allow");
    expect(run(searching(100)).why).toContain("the folder src holds too many files to check");
    expect(project(files, ["Read(docs/a)"]).run(searching(100)).decision).toBe("allow");
  });
});

describe("where tools name another argument as the line of Bash", () => {
  const tools = { Bash: { command: "script" } };
  const [deny, input] = [["Bash(rm *)"], { script: "ls", command: "rm a" }];

  test("the rules of that policy read that one alone", () =>
    expect(decide({ mode: "allow", tools, deny }, "Bash", input)).toBe("allow"));

  test("a rule from above still reads the one that it was written for", () => {
    const child = new PolicyLayer({ tools }, new PolicyLayer({ mode: "allow", deny }));
    expect(child.decide(new ToolCall("Bash", input)).decision).toBe("deny");
  });
});

test("two policies that differ only in their realpath each follow their own links", () => {
  const policyWith = (realpath) => ({ mode: "allow", deny: ["Read(vault/**)"], realpath });
  const links = [(file) => file, (file) => file.replace("link", "vault")];
  expect(links.map((each) => decide(policyWith(each), "Read", { file_path: "link/a" }))).toEqual([
    "allow",
    "deny",
  ]);
});

test("only a deny rule, and not the mode, stops a call that a person has allowed", () => {
  const layer = new PolicyLayer({ mode: "deny", deny: ["Delete"] });
  expect(layer.denialReason(new ToolCall("Pay", {}))).toBeUndefined();
});
