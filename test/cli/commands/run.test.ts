import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test, vi } from "vitest";
import { AGENTS, ROOT, workspace } from "../../support/cli.ts";

const SURVEY = path.join(ROOT, "examples/survey.ts");

test("the survey copes with binaries, link loops and pipes, and prints its report when denied", async () => {
  const { cwd, sealbox } = workspace();
  const at = (name) => path.join(cwd, "input", name);
  mkdirSync(at("a|b/c/d/e"), { recursive: true });
  writeFileSync(at("a|b/c/d/e/text"), "x\n".repeat(1000));
  writeFileSync(at("binary"), Buffer.from([1, 0, 2]));
  symlinkSync("..", at("a|b/loop"));
  execFileSync("mkfifo", [at("pipe")]);
  const [denied, allowed] = await Promise.all([
    sealbox("run", SURVEY, "input"),
    sealbox("run", SURVEY, "input", "--approve", "always", "--no-store"),
  ]);
  expect(denied.out).toContain("| . | 0 | 0 |\n| a\\|b | 1 | 1000 |\n");
  expect(denied.err).toMatch(/Denied "Write".*no terminal[\s\S]*Spent 0 tokens/);
  expect([denied.code, allowed.code, readFileSync(path.join(cwd, "survey-report.md"), "utf8")]).toEqual([
    0,
    0,
    denied.out,
  ]);
});

test("Ctrl-C cancels the tree, prints what was spent and exits 1", async () => {
  const { start, client, seen } = workspace();
  client();
  const running = start(["run", AGENTS, "--agent", "echo"]);
  const { session } = await vi.waitUntil(async () => (await client().sessions())[0], {
    timeout: 20_000,
    interval: 10,
  });
  await seen(session, ({ kind }) => kind === "progress");
  running.child.kill("SIGINT");
  expect(await running).toMatchObject({
    code: 1,
    err: expect.stringMatching(/cancelled: Interrupted[\s\S]*Spent 1,000 tokens/),
  });
});

test("an agent's own broken pipe does not stop a run, and one that parks itself says why", async () => {
  const { code, err } = await workspace().sealbox("run", AGENTS, "--agent", "parks");
  expect([code, err]).toEqual([1, expect.stringMatching(/^agent_\w+ interrupted: needs a key$/m)]);
});

test("failing exits 1, a limit exits 3, and a wrong flag exits 2", async () => {
  const { sealbox } = workspace();
  const results = await Promise.all(
    [
      ["--agent", "fails"],
      ["--max-tokens", "10"],
      ["--approve", "maybe"],
    ].map((args) => sealbox("run", AGENTS, "--no-store", ...args)),
  );
  expect(results.map(({ code }) => code)).toEqual([1, 3, 2]);
  expect(results[0].err).toContain("failed: boom");
});

test("bad input names its cause and remedy, with no stack trace, and records nothing", async () => {
  const { cwd, sealbox } = workspace();
  const files = {
    "none.js": "export const x = 1;",
    "broken.js": "throw new Error('at the top');",
    "stuck.mjs": "await new Promise(() => {});",
    "bad.json": '{"alow":[]}',
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(path.join(cwd, name), content);
  const cases = [
    [["missing.ts"], "There is no file missing.ts. Give the path"],
    [["none.js"], "no default export that is a function. Add: export default"],
    [["stuck.mjs"], "stuck.mjs failed to load: a top-level await never finishes"],
    [["broken.js"], "broken.js failed to load: at the top"],
    [[AGENTS, "--policy", "bad.json"], 'bad.json: Invalid policy. Unrecognized key: "alow". Use mode, allow'],
    [
      [AGENTS, "--no-store", "--deny", "bash(rm *)"],
      'Rule "bash(rm *)" is wrong: tool names are case-sensitive. Write Bash(rm *)',
    ],
    [[AGENTS, "--deadline", "90"], "Give a number with a unit"],
  ];
  for (const [[, words], { code, err }] of await Promise.all(
    cases.map(async (each) => [each, await sealbox("run", ...each[0])]),
  )) {
    expect([code, err, /^\s+at /m.test(err)]).toEqual([2, expect.stringContaining(words), false]);
  }
  expect(existsSync(path.join(cwd, ".sealbox"))).toBe(false);
});

test("the supervisor answers the easy requests and leaves the hard one", async () => {
  const { out, err } = await workspace().sealbox(
    "run",
    path.join(ROOT, "examples/supervisor.ts"),
    "--no-store",
  );
  expect(out).toMatch(
    /git status: allowed[\s\S]*\.env: denied. Leave secrets[\s\S]*npm publish: denied. Nobody[\s\S]*rm -r dist: denied. The deny rule/,
  );
  expect(err).toContain("left to a person: command: npm publish");
});
