import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { httpClient } from "sealbox/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { ROOT, workspace } from "../support/cli.ts";

const EXAMPLE = path.join(ROOT, "examples/service");
const AGENTS = path.join(EXAMPLE, "agents.ts");

test("the example service pays each tenant's claim once, through a kill and a deploy", async () => {
  const { cwd, connect, sealbox } = workspace();
  const worker = (file) => {
    const running = sealbox("worker", file, "--all-scopes", "--idle", "0s");
    onTestFinished(() => void running.child.kill("SIGKILL"));
    return running;
  };
  const server = spawn(process.execPath, [`${ROOT}/node_modules/.bin/jiti`, `${EXAMPLE}/server.ts`], {
    cwd,
    env: { PORT: "0", SEALBOX_STORE: connect.url },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void server.kill("SIGKILL"));
  const first = worker(AGENTS);
  const [said] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
  const [address] = /http\S+/.exec(String(said));
  const staff = (token) => httpClient(`${address}/staff`, { token });
  const post = (token, route, body) =>
    fetch(`${address}/${route}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
  const returned = (token) => post(token, "webhooks/returned", { id: "evt_1", claim: "c7", intact: true });
  const chat = async (token, ...texts) => {
    const messages = texts.map((content) => ({ id: content, role: "user", content }));
    return (await post(token, "chat", { threadId: "1", runId: "1", messages })).text();
  };

  for (const [tenant, usd] of Object.entries({ acme: 900, globex: 40 }))
    await staff(`${tenant}.sam`).session("c7").enqueue("claim", { id: "claim", input: { usd } });
  expect((await returned("acme.eve")).status).toBe(401);
  expect((await post("acme.carrier", "webhooks/returned", { claim: "c7" })).status).toBe(400);
  for (const _ of ["once", "again"]) expect((await returned("acme.carrier")).status).toBe(204);
  expect(await chat("acme.eve", "my refund")).toContain("acme will look into");
  expect(await chat("acme.max")).not.toContain("my refund");
  const digest = await staff("acme.sam").schedules.run("digest");
  expect(await staff("acme.sam").session(digest).wait(digest)).toMatchObject({ value: "A quiet day." });

  const pending = async (token) => (await staff(token).inbox.list({ status: "pending" }))[0];
  const { id } = await vi.waitUntil(() => pending("acme.ann"), { timeout: 25_000 });
  const allow = (token) => staff(token).inbox.answer(id, { behavior: "allow" });
  for (const token of ["acme.sam", "acme.dan", "globex.ann"]) expect((await allow(token)).ok).toBe(false);
  expect(await allow("acme.ann")).toMatchObject({ ok: true, request: { status: "pending" } });
  const isWorking = async (token) => (await staff(token).stats()).working > 0;
  await vi.waitUntil(async () => !(await isWorking("globex.sam")), { timeout: 25_000 });
  first.child.kill("SIGKILL");
  expect((await first).out).not.toContain("Paid");

  // In the scratch folder the copies cannot find zod by its name.
  const source = readFileSync(AGENTS, "utf8").replace('"zod"', `"${ROOT}/node_modules/zod/index.js"`);
  const [unsafe, safe] = [
    source.replace('"Refund", ctx.input', '"Refund", { usd: 1 }'),
    source.replace("`Refunded", "`Sent"),
  ].map((text, i) => {
    writeFileSync(path.join(cwd, `${i}.ts`), text);
    return `${i}.ts`;
  });
  const checks = await Promise.all([sealbox("check", unsafe), sealbox("check", safe)]);
  expect(checks).toMatchObject([{ code: 1, out: expect.stringMatching(/^acme c7 claim: /) }, { code: 0 }]);

  const second = worker(safe);
  await allow("acme.bob");
  await returned("globex.carrier");
  expect(await staff("acme.sam").session("c7").wait("claim")).toMatchObject({ value: "Sent $900." });
  expect(await staff("globex.sam").session("c7").wait("claim")).toMatchObject({ value: "Sent $40." });
  second.child.kill("SIGTERM");
  const { code, out } = await second;
  expect([code, out.match(/Paid .*/g).sort()]).toEqual([
    0,
    ["Paid $40 for globex c7", "Paid $900 for acme c7"],
  ]);
  const spent = async (token) => (await staff(token).cost()).total.usd;
  expect([await spent("acme.sam"), await spent("globex.sam")]).toEqual([0.03, 0.01]);
}, 90_000);
