import { execFileSync } from "node:child_process";
import path from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { createRuntime, localClient } from "sealbox";
import { expect, test } from "vitest";
import { workspace } from "../support/cli.ts";
import { durable, sqlite } from "../support/durable.ts";
import { eraseSuite } from "./erase.ts";

const READ_ALL = `for (const entry of fs.readdirSync(process.argv[1], { recursive: true, withFileTypes: true }))
  process.stdout.write(entry.name + (entry.isFile() ? fs.readFileSync(path.join(entry.parentPath, entry.name), "latin1") : ""))`;

/** The names and bytes of every file in a folder. Another process reads them, since closing a file here would drop SQLite's locks on it. */
const filesIn = (folder) =>
  execFileSync(process.execPath, ["-e", READ_ALL, folder], { encoding: "utf8", maxBuffer: 1e9 });

eraseSuite(sqlite, ({ file }) => filesIn(path.dirname(file)));

test("erasing waits for a reader that keeps the old pages in the WAL", async () => {
  const { open, client, file } = durable();
  const runtime = await open();
  await runtime.spawn(() => "zelda").result();
  await runtime.close();
  const reader = new DatabaseSync(file);
  reader.exec("BEGIN; SELECT count(*) FROM events");
  setTimeout(() => reader.close(), 200);
  await client.session("s").delete({ erase: true });
  expect([reader.isOpen, filesIn(path.dirname(file)).includes("zelda")]).toEqual([false, false]);
});

test("without a store, an erased session's spend has no names", async () => {
  const runtime = createRuntime({ session: "zelda" });
  const usage = {
    route: { provider: "p", model: "m" },
    usage: { input_tokens: 1, output_tokens: 1 },
    cost_usd: 1,
  };
  await runtime.spawn((ctx) => ctx.usage(usage), { id: "zelda", tags: { who: "zelda" } }).result();
  const client = localClient(runtime);
  await client.erase();
  const reports = await Promise.all(["session", "agent", "tag"].map((by) => client.cost({ by })));
  expect([reports[0].total.usd, JSON.stringify(reports).includes("zelda")]).toEqual([1, false]);
});

test("sealbox erase takes a whole name or --all, and removes the logs of background processes too", async () => {
  const { sealbox, background, json, cwd, client } = workspace();
  const [first, second] = [await background("echo", "zelda"), await background("echo", "bob")];
  const files = () => filesIn(path.join(cwd, ".sealbox"));
  expect(files()).toContain(`${first}.log`);
  expect([(await sealbox("erase")).code, (await sealbox("erase", first, "--all")).code]).toEqual([2, 2]);
  expect((await sealbox("erase", first.slice(0, -1))).err).toContain("nothing of a session");
  expect(await json("erase", first)).toEqual({ scope: "default", sessions: [first], erased: true });
  expect([first, "zelda", second].map((text) => files().includes(text))).toEqual([false, false, true]);
  await client().session(second).delete();
  expect((await sealbox("erase", "--all")).out).toBe("Erased the scope default, with 0 sessions.\n");
  expect(files()).not.toContain(second);
});
