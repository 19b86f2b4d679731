import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { checkLog } from "sealbox/testing";
import { expect, inject, test, vi } from "vitest";
import { AGENTS, CLI, workspace } from "../../support/cli.ts";

const pidOf = async ({ seen }, session) =>
  Number((await seen(session, ({ status }) => status?.startsWith("pid "))).status.slice(4));
const ownerless = ({ client }) =>
  vi.waitUntil(async () => (await client().sessions()).every(({ owned }) => !owned), {
    timeout: 20_000,
    interval: 10,
  });
const pending = ({ client }, count) =>
  vi.waitUntil(
    () =>
      client()
        .inbox.list({ status: "pending" })
        .then((list) => list.length === count && list),
    { timeout: 20_000, interval: 10 },
  );

test("requests asked before a kill are answered with no owner, by one of eight, and wait resumes the tree", async () => {
  const place = workspace();
  const { sealbox, json, client, cwd } = place;
  const id = await place.background("crashy");
  const [one, two] = await pending(place, 2);
  process.kill(await pidOf(place, id), "SIGKILL");
  await ownerless(place);
  expect((await json("inbox")).map((request) => request.id)).toEqual([one.id, two.id]);
  const racers = await Promise.all(
    Array.from({ length: 8 }, () => sealbox("allow", one.id.slice(4, 12), "--always")),
  );
  expect(racers.map(({ code }) => code).sort()).toEqual([0, 1, 1, 1, 1, 1, 1, 1]);
  const { seq, tree } = await client().session(id).snapshot();
  expect(tree.counts).toMatchObject({ interrupted: 3, completed: 1, running: 0 });
  await client().session(id).cancel("done");
  expect((await client().sessions())[0].seq).toBe(seq);
  await sealbox("deny", two.id, "--message", "not that one");
  for (let i = 0; i < 2; i++)
    expect((await json("wait", id.slice(0, 10))).value).toEqual(["ran one", "not that one"]);
  expect((await sealbox("spawn", AGENTS, "one", "--agent", "commands", "--await")).out).toBe("ran one\n");
  expect(readFileSync(path.join(cwd, "ran.txt"), "utf8")).toBe("one\none\n");
  const [rule] = await json("rules");
  expect(await json("rules", "revoke", rule.id.slice(0, 8))).toEqual({ rule_id: rule.id, revoked: true });
});

test("with a live owner one of eight answers wins, and a paused owner keeps its session", async () => {
  const place = workspace();
  const id = await place.background("crashy");
  const [one] = await pending(place, 2);
  const pid = await pidOf(place, id);
  const racers = await Promise.all(
    Array.from({ length: 8 }, (_, i) => place.json(i % 2 ? "allow" : "deny", one.id)),
  );
  expect(racers.map(({ reason }) => reason ?? "ok").sort()).toEqual([
    ...Array(7).fill("already_resolved"),
    "ok",
  ]);
  process.kill(pid, "SIGSTOP");
  const cancelled = place.client().session(id).cancel(id, "later");
  const waited = await place
    .sealbox("wait", id, "--timeout", "0")
    .finally(() => process.kill(pid, "SIGCONT"));
  expect([waited.code, waited.err]).toEqual([
    3,
    expect.stringContaining("Nothing was cancelled. A request is pending"),
  ]);
  await cancelled;
  await ownerless(place);
  expect(await place.json("cancel", id)).toMatchObject({ status: "cancelled", reason: "later" });
  expect((await place.sealbox("watch", id)).out).not.toContain("interrupted");
});

test("mail reaches an agent, also one whose process has died", async () => {
  const place = workspace();
  const { sealbox, start, json } = place;
  const id = await place.background("echo");
  expect((await start(["ask", id], "\ufefffrom stdin\r\n")).out).toBe("FROM STDIN\n");
  process.kill(await pidOf(place, id), "SIGKILL");
  await ownerless(place);
  const message = (await sealbox("send", id, "later")).out.trim();
  expect(await json("wait", "--message", message)).toEqual({ mail_id: message, reply: "LATER" });
  const [empty, large, unknown, vague] = await Promise.all([
    sealbox("send", id, " "),
    start(["send", id], "x".repeat(300_000)),
    sealbox("resume", "nope"),
    sealbox("wait", "--message", "mail_"),
  ]);
  expect([empty, large, unknown, vague].map(({ code }) => code)).toEqual([2, 3, 2, 2]);
  expect(vague.err).toContain("Give more of the id");
  expect((await json("inbox", id)).mail.map(({ reply }) => reply)).toEqual(["FROM STDIN", "LATER"]);
  await sealbox("cancel", id);
  expect(await json("ask", id, "too late")).toEqual({ outcome: { agent_id: id, status: "cancelled" } });
});

test("answer takes questions in order or by id, and a plan's mode", async () => {
  const place = workspace();
  const id = await place.background("everything");
  const next = (kind) =>
    place.seen(id, ({ request }) => request?.kind === kind).then(({ request }) => request.id);
  expect(await place.sealbox("answer", await next("question"), "green", "1")).toMatchObject({
    code: 2,
    err: expect.stringContaining('"green" was not offered'),
  });
  await place.sealbox("answer", await next("question"), "2", "extras=Docs");
  await place.sealbox("answer", await next("plan"), "careful");
  await place.client().inbox.answer(await next("directory"), { behavior: "allow" });
  expect((await place.client().session(id).wait(id)).value).toEqual([
    { color: "blue", extras: ["docs"], name: "Ada" },
    "careful",
    true,
  ]);
});

test("under SEALBOX_AGENT a spawn is that agent's child, even with one slot, and its rights apply", async () => {
  const { out } = await workspace().sealbox("run", AGENTS, CLI, "--agent", "delegates");
  expect(JSON.parse(out)).toEqual([
    "from another file, input undefined\n",
    expect.stringContaining("which is itself"),
    true,
  ]);
});

test("a finished session is listed, costed, exported, replayed and pruned", async () => {
  const { cwd, sealbox, json } = workspace();
  await sealbox("run", AGENTS);
  const [[listed], csv, byModel, exported, kept] = await Promise.all([
    json("ls"),
    sealbox("cost", "--by", "agent", "--csv"),
    json("cost", "--by", "model"),
    sealbox("export", "agent_"),
    json("prune"),
  ]);
  expect([listed.status, byModel.rows, kept.sessions, exported.code]).toMatchObject([
    "completed",
    [{ model: "gpt-4.1", usd: 0.004 }],
    [],
    2,
  ]);
  expect(csv.out).toContain(`,"'=1+1",1,1000,0,0,0,0,0.002,0,0,0\r\n`);
  const lines = (await sealbox("export", listed.session)).out.trim().split("\n");
  expect([lines.length, checkLog(lines.map((line) => JSON.parse(line)))]).toEqual([listed.seq, undefined]);
  writeFileSync(path.join(cwd, "log.jsonl"), `\ufeff${lines.join("\r\n\r\n")}\r\n{"seq":`);
  const [replayed, pruned] = await Promise.all([
    sealbox("replay", "log.jsonl"),
    json("prune", "--older-than", "0"),
  ]);
  expect(replayed).toMatchObject({
    code: 0,
    out: expect.stringContaining("Spent 2,000 tokens in 2 calls"),
    err: expect.stringContaining("the last line is torn"),
  });
  expect([pruned.sessions, await json("ls")]).toEqual([[listed.session], []]);
});

test.skipIf(inject("postgres"))(
  "a store that cannot grow ends the run with a clear error, and what it held still opens",
  async () => {
    const { start, sealbox, json, cwd } = workspace();
    await sealbox("run", AGENTS);
    writeFileSync(
      path.join(cwd, "big.js"),
      'export default async (ctx) => { await ctx.checkpoint("x".repeat(4e6)); return "saved"; };',
    );
    const limited = ["sh", "-c", 'ulimit -f 1024; exec "$0" "$@"', process.execPath];
    const { code, out, err } = await start(["run", "big.js"], undefined, limited);
    expect([code, out, err]).toEqual([
      1,
      "",
      expect.stringContaining("Check that the disk is sound and has room"),
    ]);
    expect((await json("ls"))[0].status).toBe("completed");
  },
);
