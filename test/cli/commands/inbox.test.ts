import { spawn } from "node:child_process";
import path from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { ROOT, workspace } from "../../support/cli.ts";

test("after a kill, inbox names the one request whose agent no answer can reach", async () => {
  const { cwd, connect, sealbox, client } = workspace();
  const patience = { timeout: 25_000 };
  const pending = () => client().inbox.list({ status: "pending" });
  await pending();
  const place = connect.url ?? path.join(cwd, ".sealbox/sealbox.db");
  const host = spawn(process.execPath, [path.join(ROOT, "test/fixtures/dying-host.js"), place]);
  onTestFinished(() => void host.kill("SIGKILL"));
  await vi.waitUntil(async () => (await pending()).length === 5, patience);
  host.kill("SIGKILL");
  await vi.waitUntil(async () => (await client().session("s").summary()).status === "died", patience);
  const { id } = (await pending()).find(({ tool }) => tool === "Lost");
  const { err } = await sealbox("inbox");
  expect(err.match(/^\S+ No answer can reach its agent\./gm)).toEqual([
    `${id}: No answer can reach its agent.`,
  ]);
}, 90_000);
