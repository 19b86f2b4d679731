import { writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { workspace } from "../../support/cli.ts";

const FILE = `export const agents = {
  refund: (ctx) => ctx.tool("Refund", ctx.input, ({ order }) => "refunded " + order, { callId: "r" }),
  spend: (ctx) => {
    ctx.usage({ route: { provider: "own", model: "m" }, usage: { input_tokens: 1e6, output_tokens: 0 } });
    return ctx.step("look", () => "the step's result").then(() => "done");
  },
  fatal: () => process.kill(process.pid, "SIGKILL"),
};`;

function withFile() {
  const space = workspace();
  const file = path.join(space.cwd, "agents.js");
  writeFileSync(file, FILE);
  const worker = (...flags) => {
    const running = space.sealbox("worker", file, ...flags);
    onTestFinished(() => void running.child.kill("SIGKILL"));
    return running;
  };
  const pending = () =>
    vi.waitUntil(async () => (await space.client().inbox.list({ status: "pending" }))[0], {
      timeout: 25_000,
    });
  return { ...space, file, worker, pending };
}

test("an enqueued agent outlives a worker's SIGTERM, and an answer wakes it on the next", async () => {
  const { sealbox, json, worker, pending } = withFile();
  expect(await json("enqueue", "refund", "--input", '{"order":7}', "--session", "o7", "--id", "r1")).toEqual({
    session: "o7",
    agent_id: "r1",
  });
  const old = worker("--json");
  const request = await pending();
  old.child.kill("SIGTERM");
  const { code, out } = await old;
  expect([
    code,
    out
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).event),
  ]).toEqual([0, ["took", "left"]]);
  worker();
  expect((await sealbox("allow", request.id)).code).toBe(0);
  expect(await sealbox("wait", "r1")).toMatchObject({ code: 0, out: "refunded 7\n" });
}, 60_000);

test("a worker records and prices by its flags, and an agent without an id is listed by its name", async () => {
  const { sealbox, json, worker, cwd, client } = withFile();
  writeFileSync(path.join(cwd, "prices.json"), JSON.stringify({ m: { input_mtok: 2, output_mtok: 0 } }));
  const { agent_id } = await json("enqueue", "spend");
  worker("--record", "--prices", "prices.json");
  await sealbox("wait", agent_id);
  expect((await sealbox("show", agent_id)).out).toContain("the step's result");
  expect(await client().sessions()).toMatchObject([{ label: "spend", spend: { usd: 2 } }]);
}, 60_000);

test("a session that kills three workers is parked by the fourth", async () => {
  const { sealbox, worker, pending } = withFile();
  await sealbox("enqueue", "fatal", "--session", "poison");
  for (let i = 0; i < 3; i++) expect((await worker()).code).toBe(null);
  const fourth = worker();
  expect((await pending()).title).toBe('Session "poison" is parked');
  fourth.child.kill("SIGTERM");
  expect((await fourth).code).toBe(0);
}, 90_000);

test("a run with --priority goes before an earlier one", async () => {
  const { sealbox, worker } = withFile();
  await sealbox("enqueue", "spend", "--id", "plain");
  await sealbox("enqueue", "spend", "--id", "urgent", "--priority", "10");
  const running = worker("--max-per-scope", "1");
  await sealbox("wait", "plain");
  running.child.kill("SIGTERM");
  expect((await running).out.match(/took \w+|left urgent/g)).toEqual([
    "took urgent",
    "left urgent",
    "took plain",
  ]);
}, 60_000);

test("with --all-scopes one worker serves every tenant, and its log names them", async () => {
  const { sealbox, worker } = withFile();
  const scopes = ["acme", "globex"];
  const running = worker("--all-scopes");
  for (const scope of scopes) {
    await sealbox("enqueue", "spend", "--id", "s", "--scope", scope);
    expect((await sealbox("wait", "s", "--scope", scope)).out).toBe("done\n");
  }
  running.child.kill("SIGTERM");
  expect((await running).out.match(/took .*/g)).toEqual(["took acme s", "took globex s"]);
}, 60_000);

test("a worker's own options count in the file too", async () => {
  const { sealbox, worker, file, client } = withFile();
  const onOpen = `(runtime) => runtime.setPolicy({ deny: ["Refund"] })`;
  writeFileSync(file, `${FILE} export const options = { maxPerScope: 1, onOpen: ${onOpen} };`);
  for (const id of ["a", "b"])
    await client()
      .session(id)
      .enqueue("refund", { id, input: { order: 7 } });
  const running = worker();
  expect(await sealbox("wait", "b", "--timeout", "20s")).toMatchObject({ code: 1 });
  running.child.kill("SIGTERM");
  expect((await running).out.match(/took \w+|left a/g)).toEqual(["took a", "left a", "took b"]);
}, 60_000);

test("wrong arguments are refused with their names", async () => {
  const { sealbox, file } = withFile();
  for (const [args, words] of [
    [["worker", file, "--max-sessions", "0"], "--max-sessions"],
    [["worker", file, "--max-per-scope", "0"], "--max-per-scope"],
    [["enqueue", "refund", "--priority", "high"], "priority"],
    [["worker", file, "--allow", "Bash("], "Bash("],
    [["enqueue", "refund", "--input", "{order"], "Give JSON"],
    [["enqueue", "refund", "text", "--input", "1"], "not both"],
  ])
    expect(await sealbox(...args)).toMatchObject({ code: 2, err: expect.stringContaining(words) });
}, 60_000);
