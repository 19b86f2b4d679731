import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test, vi } from "vitest";
import { workspace } from "../../support/cli.ts";
import { storedFile } from "../../support/stored.ts";

function withFile() {
  const space = workspace();
  const file = path.join(space.cwd, "agents.js");
  const write = (by) =>
    writeFileSync(
      file,
      `export const options = { limiters: { post: { concurrency: 1 } } };
       export const agents = { order: (ctx) => console.log("noise") ?? ctx.tool("Ship", { by: "${by}" }, () => 1, { limiter: "post" }) };`,
    );
  write("post");
  return { ...space, file, write };
}

test("its exit code says whether the runs that wait go on under a file's code", async () => {
  const { sealbox, client, file, write } = withFile();
  await sealbox("enqueue", "order", "--id", "o1");
  const worker = sealbox("worker", file);
  try {
    await vi.waitUntil(async () => (await client().inbox.list({ status: "pending" }))[0], {
      timeout: 25_000,
    });
    expect(await sealbox("check", file)).toMatchObject({
      code: 0,
      out: "0 problems in 1 unfinished session.\n",
    });
    write("courier");
    const { code, out } = await sealbox("check", file, "--json");
    const problem = {
      scope: "default",
      session: "o1",
      agent_id: "o1",
      kind: "diverged",
      message: expect.stringContaining("Ship"),
    };
    expect([code, JSON.parse(out)]).toEqual([1, { ok: false, problems: [problem], sessions: 1 }]);
  } finally {
    worker.child.kill("SIGKILL");
  }
});

test("it checks every tenant's runs, unless --scope names one", async () => {
  const { sealbox, file, write } = withFile();
  await sealbox("enqueue", "order", "--id", "o1", "--scope", "acme");
  const worker = sealbox("worker", file, "--scope", "acme");
  try {
    await vi.waitUntil(async () => (await sealbox("inbox", "--scope", "acme")).out.includes("Ship"), {
      timeout: 25_000,
    });
    write("courier");
    expect(await sealbox("check", file)).toMatchObject({ code: 1, out: expect.stringMatching(/^acme o1: /) });
    expect(await sealbox("check", file, "--scope", "globex")).toMatchObject({ code: 0 });
  } finally {
    worker.child.kill("SIGKILL");
  }
}, 60_000);

test("a store that is not there does not pass, and one of an earlier format is left as it is", async () => {
  const { sealbox, file } = withFile();
  expect(await sealbox("check", file)).toMatchObject({ code: 2, err: expect.stringContaining("no store") });
  const old = storedFile("format-2-waiting");
  const before = readFileSync(old);
  expect(await sealbox("check", file, "--store", old)).toMatchObject({
    code: 1,
    err: expect.stringContaining("format 2"),
  });
  expect(readFileSync(old).equals(before)).toBe(true);
});
