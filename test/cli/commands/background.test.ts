import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test, vi } from "vitest";
import { workspace } from "../../support/cli.ts";

const AGENTS = `import { appendFileSync } from "node:fs";
appendFileSync("loads", "x");
const die = (ctx) => ctx.checkpoint(0).then(() => process.kill(process.pid, "SIGKILL"));
export const agents = {
  fatal: die,
  async echo(ctx) {
    for await (const mail of ctx.receive()) mail.reply(String(process.pid));
  },
  async parks(ctx) {
    ctx.progress(String(process.pid));
    return ctx.interrupt("needs a key");
  },
};`;

async function spawned(agent) {
  const place = workspace();
  writeFileSync(path.join(place.cwd, "agents.js"), AGENTS);
  const client = place.client();
  await place.sealbox("spawn", "agents.js", "--agent", agent);
  const [{ session: id }] = await client.sessions();
  return {
    ...place,
    id,
    /** How many processes have loaded the file. */
    processes: () => readFileSync(path.join(place.cwd, "loads"), "utf8").length,
    async kill(pid) {
      process.kill(Number(pid), "SIGKILL");
      await vi.waitUntil(async () => !(await client.session(id).summary()).owned, { timeout: 20_000 });
    },
  };
}

test("wait starts three processes for an agent that kills each, and then says that it is interrupted", async () => {
  const { id, json, processes } = await spawned("fatal");
  expect([(await json("wait", id)).status, processes()]).toEqual(["interrupted", 4]);
});

test("a reply that is stored starts no process, and two asks at once get theirs from the same new one", async () => {
  const { id, json, kill, processes } = await spawned("echo");
  const { mail_id, reply: pid } = await json("ask", id, "first");
  await kill(pid);
  expect([(await json("wait", "--message", mail_id)).reply, processes()]).toEqual([pid, 1]);
  const [one, two] = await Promise.all([json("ask", id, "one"), json("ask", id, "two")]);
  expect(one.reply).not.toBe(pid);
  expect(two.reply).toBe(one.reply);
});

test("an agent that parked itself is left alone by wait, and gets the input of resume in a new process", async () => {
  const { id, json, seen, sealbox, kill, processes } = await spawned("parks");
  await json("wait", id);
  await kill((await seen(id, ({ kind }) => kind === "progress")).status);
  expect([await json("wait", id), processes()]).toMatchObject([{ reason: "needs a key" }, 1]);
  await sealbox("resume", id, "the key");
  expect([(await json("wait", id)).value, processes()]).toEqual(["the key", 2]);
});
