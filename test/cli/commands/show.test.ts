import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { ROOT, workspace } from "../../support/cli.ts";

const RECORDED = path.join(ROOT, "test/fixtures/recorded.js");
const idIn = ({ err }) => /Next: sealbox show (\w+)/.exec(err)[1];

test("show tells why a recorded run failed, and replay tells the same from its export", async () => {
  const { sealbox, json, start } = workspace();
  const id = idIn(await sealbox("run", RECORDED, "--record"));
  const { out, code } = await sealbox("show", id.slice(0, 10));
  expect(code).toBe(0);
  expect(out).toMatch(
    /model claude-haiku-4-5 · \S+ · 1\.2k in, 80 out · \$0\.0016\n +user: Sum up the news\./,
  );
  expect(out).toMatch(/tool Bash denied\n +input: \{"command":"rm -r cache"\}\n +why: The deny rule/);
  expect(out).toMatch(
    /failed\n +error: TypeError: fetch failed\n +at .*recorded\.js[\s\S]*caused by: no route \(EHOSTUNREACH\)/,
  );
  expect([out.includes("sk-12345"), out.includes("\u001b")]).toEqual([false, false]);
  expect((await json("show", id)).entries).toContainEqual(expect.objectContaining({ result: "Allow: /" }));
  const log = (await sealbox("export", id)).out;
  expect((await start(["replay", "-", "--agent", id.slice(0, 10)], log)).out).toBe(out);
  expect((await start(["replay", "-"], log)).out).toContain("[recorded] Fetch gave: Allow: /");
  expect(await start(["replay", "-", "--agent", "nobody"], log)).toMatchObject({ code: 2, out: "" });
});

test("without --record a failure still names its causes, and show says how to keep more", async () => {
  const { sealbox } = workspace();
  const run = await sealbox("run", RECORDED);
  const { out, err } = await sealbox("show", idIn(run));
  for (const text of [run.err, out]) expect(text).toContain("caused by: no route (EHOSTUNREACH)");
  expect(out).not.toMatch(/example\.test|Sum up the news/);
  expect(err).toContain("--record");
});

test("spawn --record records in the background, through the file's own redactor", async () => {
  const { sealbox, json, cwd } = workspace();
  const file = path.join(cwd, "redacts.mjs");
  writeFileSync(file, `export const options = { record: { redact: () => "gone" } }; export default () => 1;`);
  const inputOf = async (agentFile) => {
    const id = (await sealbox("spawn", agentFile, "task", "--record")).out.trim();
    await sealbox("wait", id);
    return (await json("show", id)).entries.find(({ type }) => type === "input").input;
  };
  expect([await inputOf(RECORDED), await inputOf(file)]).toEqual(["task", "gone"]);
});

test("without a terminal, a quiet run records, and prints its result once and little else", async () => {
  const { sealbox, json, cwd } = workspace();
  for (let i = 0; i < 20; i++) mkdirSync(path.join(cwd, `folder-${i}`));
  const run = await sealbox("run", "--record", "--quiet", path.join(ROOT, "examples/survey.ts"));
  expect((run.out + run.err).match(/# Survey of/g)).toHaveLength(1);
  expect(run.err.trim().split("\n").length).toBeLessThanOrEqual(3);
  const { entries } = await json("show", /agent_\w+/.exec(run.err)[0]);
  expect(entries).toContainEqual(expect.objectContaining({ tool_name: "List", result: expect.any(Object) }));
});
