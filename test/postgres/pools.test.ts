import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import pg from "pg";
import { openRuntime, storeClient } from "sealbox";
import { postgresStore } from "sealbox/postgres";
import { expect, onTestFinished, test, vi } from "vitest";
import { sql, storedSchema } from "../support/postgres.ts";
import { ownServers, startServer } from "./server.js";

async function newServer() {
  const server = await startServer();
  onTestFinished(() => server.remove());
  return server;
}

function storeOn(target, options) {
  const store = postgresStore(target, options);
  onTestFinished(() => store.close().then(() => target.end?.()));
  return store;
}

/** Takes a session, commits, and is reached by a client. */
async function expectToWork(store) {
  const runtime = await openRuntime({ store, session: "new" });
  runtime.spawn(
    async (ctx) => {
      for await (const mail of ctx.receive()) mail.reply(`${mail.text}!`);
    },
    { id: "echo" },
  );
  await vi.waitUntil(async () => (await store.sessions("default", "new"))[0].seq > 0);
  const session = storeClient(store).session("new");
  expect((await session.ask("echo", "hello")).reply).toBe("hello!");
  expect(await session.summary()).toMatchObject({ owned: true, counts: { running: 1 } });
  await runtime.close();
}

test.runIf(ownServers)("a pool that sets a role on each connection is followed in that", async () => {
  const { url } = await newServer();
  await sql(
    url,
    `CREATE ROLE "App Owner"; GRANT CREATE ON DATABASE postgres TO "App Owner";
     CREATE ROLE visitor LOGIN NOINHERIT PASSWORD 'visiting' IN ROLE "App Owner"`,
  );
  const connectionString = url.replace(/\/\/.*@/, "//visitor:visiting@");
  const pool = new pg.Pool({ connectionString, max: 1 });
  pool.on("connect", (client) => void client.query('SET ROLE "App Owner"'));
  await expectToWork(storeOn(pool));
});

test.runIf(ownServers)(
  "a pool with binary results migrates and works, and stays binary for its host",
  async () => {
    const { url } = await newServer();
    const { schema } = await storedSchema("format-1", url);
    const pool = new pg.Pool({ connectionString: url, binary: true, max: 1 });
    const store = storeOn(pool, { schema });
    await expectToWork(store);
    expect((await storeClient(store).cost()).total.usd).toBe(0.5);
    expect((await pool.query("SELECT $1::int", [1])).fields[0].format).toBe("binary");
  },
);

test.runIf(ownServers)("each failure of TLS names a remedy that works", async () => {
  const server = await newServer();
  const reach = (query, url = server.url) => storeOn(`${url}?${query}`).orphans();
  await expect(reach("sslmode=verify-full")).rejects.toThrow("does not offer TLS");

  const [{ data_directory: folder }] = await sql(server.url, "SHOW data_directory");
  const [key, certificate] = ["server.key", "server.crt"].map((name) => path.join(folder, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", certificate], { stdio: "ignore" });
  chmodSync(key, 0o600);
  chownSync(key, statSync(folder).uid, statSync(folder).gid);
  await sql(server.url, "ALTER SYSTEM SET ssl = on");
  writeFileSync(path.join(folder, "pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256\n");
  await server.stop("fast");
  await server.start();

  await expect(reach("sslmode=disable")).rejects.toThrow("Add sslmode=verify-full");
  await expect(reach("sslmode=require")).rejects.toThrow(/sslrootcert=FILE.*sslmode=no-verify/);
  expect(await reach("sslmode=no-verify")).toEqual([]);
  const byName = server.url.replace("127.0.0.1", "localhost");
  expect(await reach(`sslmode=verify-full&sslrootcert=${certificate}`, byName)).toEqual([]);
});
