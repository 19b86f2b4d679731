// A throwaway PostgreSQL server on loopback, in a temporary folder.
import { execFile, execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { promisify } from "node:util";

const DEBIAN = "/usr/lib/postgresql";

/** The folder of `initdb`: on PATH, or where Debian keeps it. */
export const programs = [
  ...process.env.PATH.split(path.delimiter),
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => path.join(DEBIAN, version, "bin")) : []),
].find((folder) => existsSync(path.join(folder, "initdb")));

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

export async function startServer() {
  if (!programs)
    throw new Error(
      "initdb was not found. Install PostgreSQL, or set SEALBOX_TEST_POSTGRES to a server's URL.",
    );
  const folder = mkdtempSync(path.join(tmpdir(), "sealbox-postgres-"));
  // PostgreSQL refuses to run as root.
  const [uid, gid] =
    process.getuid() === 0 ? ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"]))) : [];
  if (uid) chownSync(folder, uid, gid);
  const run = (program, ...args) =>
    promisify(execFile)(path.join(programs, program), ["-D", "data", ...args], { cwd: folder, uid, gid });
  const [password, port] = [randomUUID(), await freePort()];
  writeFileSync(path.join(folder, "password"), password, { mode: 0o644 });
  await run(
    "initdb",
    "-U",
    "sealbox",
    "--pwfile=password",
    "--auth=scram-sha-256",
    "-E",
    "UTF8",
    "--no-locale",
    "--no-sync",
  );
  const start = () => run("pg_ctl", "start", "-l", "log", "-o", `-h 127.0.0.1 -p ${port} -k ''`);
  const stop = (mode) => run("pg_ctl", "stop", "-m", mode);
  await start();
  return {
    url: `postgres://sealbox:${password}@127.0.0.1:${port}/postgres`,
    start,
    stop,
    async remove() {
      await stop("immediate");
      rmSync(folder, { recursive: true });
    },
  };
}

/** The server that SEALBOX_TEST_POSTGRES names, or else a new one. */
export async function givenOrNewServer() {
  const url = process.env.SEALBOX_TEST_POSTGRES;
  return url ? { url, remove() {} } : startServer();
}
