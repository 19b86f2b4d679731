import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { ROOT, workspace } from "../../support/cli.ts";

const FILE = path.join(ROOT, "test/fixtures/defined.js");

test.each([
  ["run", FILE],
  ["spawn", FILE],
  ["enqueue", "ship", "--file", FILE],
])("%s refuses a wrong input with its field's name", async (...command) => {
  const { code, err } = await workspace().sealbox(...command, "--input", '{"item":5}');
  expect([code, err]).toEqual([2, expect.stringMatching(/Invalid input of agent "ship"\. item: /)]);
});

test("T5 retry goes on from the step that failed, in a new process", async () => {
  const { sealbox, json, cwd } = workspace();
  const failed = await sealbox("run", FILE, "--input", '{"item":"tea"}', "--record");
  const [, id] = /Next: sealbox show (\w+)/.exec(failed.err);
  writeFileSync(path.join(cwd, "fixed"), "");
  const { agent_id, status } = await json("retry", id);
  expect(status).toBe("running");
  expect((await sealbox("wait", agent_id)).out).toBe("1 tea\n");
  expect(await json("retry", id)).toMatchObject({ agent_id, status: "completed" });
  expect(readFileSync(path.join(cwd, "ran"), "utf8")).toBe("pack\npost\npost\n");
});

test("retry gives more to an agent that its budget stopped", async () => {
  const { sealbox, json, cwd } = workspace();
  const body = `async (ctx) => { for (const callId of "abc") await ctx.tool("Read", {}, () => {}, { callId }); return "read"; }`;
  writeFileSync(path.join(cwd, "reader.mjs"), `export default ${body};`);
  const failed = await sealbox("run", "reader.mjs", "--record", "--allow", "Read", "--max-tool-calls", "1");
  const [, id] = /Next: sealbox \w+ (\w+)/.exec(failed.err);
  const { agent_id } = await json("retry", id, "--max-tool-calls", "5");
  expect((await sealbox("wait", agent_id)).out).toBe("read\n");
});
