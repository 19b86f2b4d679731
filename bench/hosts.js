// Servers and host processes for the cases that need them.
import { fork } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import pg from "pg";
import { postgresStore } from "sealbox/postgres";
import { sqliteStore } from "sealbox/sqlite";
import { givenOrNewServer } from "../test/postgres/server.js";
import { scratchFile, tick } from "./measure.js";

/** Milliseconds on a clock that all processes of the machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export const peers = (file) =>
  import(`./peers/${file}.js`).catch((cause) => {
    throw new Error("The peers are not installed. Run: npm ci --prefix bench/peers", { cause });
  });

export const connect = ({ file, url, schema }) => (file ? sqliteStore(file) : postgresStore(url, { schema }));

let stores = 0;

/** Calls `use` with where a new store of that kind is, a function that runs SQL on its tables, and one that selects a number. Without `serverUrl`, PostgreSQL is started for it. */
export async function withStore(kind, use, serverUrl) {
  if (kind === "SQLite") {
    const file = scratchFile();
    const { DatabaseSync } = await import("@photostructure/sqlite");
    let db;
    const open = () => (db ??= new DatabaseSync(file, { timeout: 5000 }));
    // The store in this process needs the event loop in between.
    const count = (text, values = []) =>
      tick().then(
        () =>
          Object.values(
            open()
              .prepare(text.replace("$1", "?"))
              .get(...values),
          )[0],
      );
    return use({ file }, (text) => open().exec(text), count);
  }
  const server = serverUrl ? { url: serverUrl, remove() {} } : await givenOrNewServer();
  const [url, schema] = [server.url, `bench_${process.pid}_${++stores}`];
  const admin = new pg.Client({ connectionString: url, options: `-c search_path=${schema}` });
  await admin.connect();
  try {
    // One with values is asked again and again, so it is planned once.
    const count = async (text, values) =>
      Number((await admin.query({ text, values, name: values && "count", rowMode: "array" })).rows[0][0]);
    return await use({ url, schema }, (text) => admin.query(text), count);
  } finally {
    // What still polls the schema, as the peers do, could deadlock with the drop.
    const drop = () => admin.query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`);
    await drop().catch(drop);
    await admin.end();
    await server.remove();
  }
}

/** Runs the function `name` of `work/FILE.js` in another process, until `use` is done. It sends a message when it is ready. */
export async function withHost(file, name, job, use) {
  const child = fork(path.join(import.meta.dirname, "child.js"), [file, name, JSON.stringify(job)], {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const exited = once(child, "exit");
  const next = () =>
    Promise.race([
      once(child, "message").then(([message]) => message),
      exited.then(() => Promise.reject(new Error("The host ended."))),
    ]);
  try {
    await next();
    return await use({ next, send: (message) => child.send(message) });
  } finally {
    child.kill("SIGKILL");
    await exited;
  }
}
