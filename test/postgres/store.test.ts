import { execFile } from "node:child_process";
import { promisify } from "node:util";
import pg from "pg";
import { openRuntime, storeClient } from "sealbox";
import { postgresStore } from "sealbox/postgres";
import { describe, expect, inject, test, vi } from "vitest";
import { migrationTests } from "../store/migration.ts";
import { storedTests } from "../store/stored.ts";
import { AGENTS, ROOT, workspace } from "../support/cli.ts";
import { code } from "../support/harness.ts";
import { postgres, storedSchema } from "../support/postgres.ts";
import { proxy } from "./proxy.ts";

describe("S5 formats", () => {
  const tables = ({ sql, schema }) =>
    sql("SELECT tablename FROM pg_tables WHERE schemaname = $1 ORDER BY 1", [schema]);

  test("many hosts that start at once make the schema once", async () => {
    const connect = postgres();
    expect(await Promise.all(Array.from({ length: 12 }, () => connect().sessions("x")))).toEqual(
      Array(12).fill([]),
    );
    expect(await connect.sql("SELECT * FROM $schema.sealbox_formats")).toEqual([
      { format: 1 },
      { format: 2 },
      { format: 3 },
    ]);
  });

  test("with migrate: false, it makes no schema, and opens one that is up to date", async () => {
    const connect = postgres();
    await expect(connect({ migrate: false }).sessions("x")).rejects.toThrow(/holds no store/);
    expect(await tables(connect)).toEqual([]);
    await connect().sessions("x");
    expect(await connect({ migrate: false }).sessions("x")).toEqual([]);
  });

  test("an empty schema that was made for it is used", async () => {
    const connect = postgres();
    await connect.sql("CREATE SCHEMA $schema");
    expect(await connect().sessions("x")).toEqual([]);
  });

  test.each([
    [
      "another program's tables",
      ({ sql }) => sql("CREATE SCHEMA $schema; CREATE TABLE $schema.sessions (id int)"),
    ],
    [
      "Upgrade sealbox",
      (connect) =>
        connect()
          .orphans()
          .then(() => connect.sql("INSERT INTO $schema.sealbox_formats VALUES (99)")),
    ],
  ])("a schema is refused untouched with “%s”", async (words, make) => {
    const connect = postgres();
    await make(connect);
    const before = await tables(connect);
    await expect(openRuntime({ store: connect() })).rejects.toMatchObject({
      code: "store_format",
      message: expect.stringContaining(words),
    });
    expect([await tables(connect), await connect.sql("SELECT * FROM $schema.sessions")]).toEqual([
      before,
      [],
    ]);
  });

  storedTests(async (name) => (await storedSchema(name))());

  migrationTests(
    async (name) => {
      const connect = name ? await storedSchema(name) : postgres();
      return { open: connect, sql: connect.sql };
    },
    `SELECT relname, attname, atttypid, attnotnull, EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal) AS triggered
       FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
       WHERE relnamespace = '$schema'::regnamespace AND attnum > 0 AND NOT attisdropped ORDER BY relname, attnum`,
  );

  test("many hosts that start at once on format 1 count its spend once", async () => {
    const connect = await storedSchema("format-1");
    const spent = await Promise.all(
      Array.from({ length: 6 }, () => connect().spentOnDays("default", 0, 1e6)),
    );
    expect(spent).toEqual(Array(6).fill(0.5e9));
  });
});

test("the connections of a host do not grow with its sessions, and a command wakes one owner", async () => {
  const connect = postgres();
  const between = await proxy(inject("postgres"));
  const store = connect({}, between.url);
  const runtimes = await Promise.all(
    Array.from({ length: 250 }, (_, i) => openRuntime({ store, session: `${i}` })),
  );
  await Promise.all(runtimes.map((runtime) => runtime.turn((turn) => turn.spawn(() => {}, { id: "a" }))));
  expect(between.connections()).toBeLessThanOrEqual(5);
  const client = storeClient(connect()).session("7");
  const find = vi.spyOn(store, "find");
  // Each owner is woken once more by the first poll that sees it.
  await vi.waitFor(
    async () => {
      find.mockClear();
      await client.cancel("a");
      expect(new Set(find.mock.calls.map(([, { session }]) => session))).toEqual(new Set(["", "7"]));
    },
    { timeout: 30_000 },
  );
  await Promise.all(runtimes.map((runtime) => runtime.close()));
});

test("a poll wakes an owner for rows that no notification told of, and not for nothing", async () => {
  const connect = postgres();
  const [store, woken] = [connect(), []];
  await store.sessions("x");
  const watch = (session, topic = "rows") =>
    store.watch({ scope: "x", session }, topic, () => woken.push(session));
  const stamp = (session) =>
    connect.sql(`INSERT INTO $schema.stamps VALUES ('x', '${session}', txid_current())
      ON CONFLICT (scope, session) DO UPDATE SET stamp = excluded.stamp`);
  // Every poll wakes a watcher of this topic.
  watch("poll", "due");
  const afterPolls = async () => {
    await vi.waitFor(() => expect(woken.filter((name) => name === "poll").length).toBeGreaterThan(1), {
      timeout: 20_000,
    });
    return woken.splice(0).filter((name) => name !== "poll");
  };
  await stamp("written before");
  for (const session of ["quiet", "written before"]) watch(session);
  expect(await afterPolls()).toEqual(["written before"]);
  await stamp("");
  woken.splice(0, Infinity, ...woken.filter((name) => name !== "poll"));
  expect(await afterPolls()).toEqual(["quiet", "written before"]);
  watch("after the rule");
  expect(await afterPolls()).toEqual([]);
  await store.close();
});

test("no read or commit scans a scope that is new since the last ANALYZE", async () => {
  const connect = postgres();
  const pool = new pg.Pool({ connectionString: inject("postgres") });
  const store = connect({}, pool);
  const lease = await store.claim({ scope: "x", session: "new" }, { create: true, temporary: false });
  const fill = (scope, session, from) => {
    const rows = (kinds) =>
      `FROM generate_series(${from}, ${from + 4999}) n, (VALUES ${kinds}) v(kind, state)`;
    return connect.sql(`INSERT INTO $schema.sessions (scope, session, owner_is_temporary, created_at, updated_at)
        SELECT ${scope}, 's' || n, FALSE, 0, 0 FROM generate_series(${from}, ${from + 4999}) n;
      INSERT INTO $schema.records SELECT ${scope}, ${session}, kind, 'k' || n, state, 'a' || n, n, n, '1'
        ${rows("('request', 'resolved'), ('mail', 'read')")};
      INSERT INTO $schema.agent_records SELECT (SELECT id FROM $schema.sessions WHERE (scope, session) = (${scope}, ${session})),
        n, n, kind, 'k' || n, state, 'a' || n, ${scope}, '1' ${rows("('agent', 'ended'), ('call', 'scratch')")}`);
  };
  const tables = ["sessions", "records", "agent_records"].map((table) => `$schema.${table}`);
  for (const table of tables) await connect.sql(`ALTER TABLE ${table} SET (autovacuum_enabled = false)`);
  await fill("'u' || n % 500", "'s' || n", 0);
  await connect.sql(`ANALYZE ${tables}`);
  await fill("'x'", "'new'", 5000);
  const [query, scanned] = [pool.query.bind(pool), []];
  pool.query = async (statement) => {
    const client = await pool.connect();
    await client.query("BEGIN");
    const { rows } = await client.query(
      `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${statement.text}`,
      statement.values,
    );
    await client.query("ROLLBACK").finally(() => client.release());
    const [{ Plan: plan }] = rows[0]["QUERY PLAN"];
    const blocks = (node) =>
      Math.max(node["Shared Hit Blocks"] + node["Shared Read Blocks"], ...(node.Plans ?? []).map(blocks));
    // Each value of a list has a lookup of its own.
    if (
      blocks(plan) >
      20 * Math.max(2, ...statement.values.map((value) => (Array.isArray(value) ? 3 * value.length : 0)))
    )
      scanned.push([statement.values, blocks(plan)]);
    return query(statement);
  };
  for (const find of [
    ...["agent", "request", "mail", "call"].map((kind) => ({ kind, session: "new", key: "k7000" })),
    { kind: "request", key: "k7000" },
    { kind: "agent", prefix: "k7000" },
    { kind: "agent", session: "new", state: "live" },
    { kind: "call", session: "new", state: "scratch", agent: "a7000", limit: 2048 },
    { kind: "secret", session: "new", limit: 32 },
    { kind: "command", session: "new", state: "posted" },
    { kind: "mail", session: "new", agent: "a7000" },
    {
      kind: ["snapshot", "agent", "event"],
      session: "new",
      state: ["", "host", "live", "interrupted", "kept"],
    },
    { kind: ["rule", "note"], session: ["", "new"], state: "" },
    { kind: "agent", session: "new", key: ["k7000", "k7001"] },
    {
      kind: "mail",
      session: "new",
      agent: ["a7000", "a7001"],
      limit: 32,
    },
    { kind: "request", agent: "a7000", limit: 10 },
    { kind: "request", state: "pending", limit: 10 },
    { kind: "request", limit: 10 },
  ])
    await store.find("x", find);
  const gone = { session: "new", kind: "call", key: "k7000", state: "", agent: "", at: 0, seq: 0 };
  await lease.commit({ number: 1, events: [], purge: ["a7001"], rows: [gone] });
  expect(scanned).toEqual([]);
  await store.close();
  await pool.end();
});

test("a commit waits for the disk even where the default is not to", async () => {
  const connect = postgres();
  const pool = new pg.Pool({
    connectionString: inject("postgresDirect"),
    options: "-c synchronous_commit=off",
  });
  const store = connect({}, pool);
  const runtime = await openRuntime({ store });
  await connect.sql(`CREATE TABLE $schema.seen (setting text);
    CREATE FUNCTION $schema.note() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO $schema.seen VALUES (current_setting(''synchronous_commit'')); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON $schema.records INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION $schema.note()`);
  await runtime.spawn(() => {}, { id: "a" }).wait();
  await storeClient(store).session("default").cancel("a");
  await runtime.close();
  await store.close();
  expect(await connect.sql("SELECT DISTINCT setting FROM $schema.seen")).toEqual([{ setting: "on" }]);
  expect((await pool.query("SHOW synchronous_commit")).rows).toEqual([{ synchronous_commit: "off" }]);
  await pool.end();
});

test("a store that is left open does not keep its process alive", async () => {
  const program = `import { openRuntime } from "sealbox"; import { postgresStore } from "sealbox/postgres";
    await (await openRuntime({ store: postgresStore(process.env.URL) })).close(); console.log("done");`;
  const options = { cwd: ROOT, env: { URL: postgres().url } };
  expect(
    (await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], options)).stdout,
  ).toBe("done\n");
});

test.each([
  [[undefined], "takes a URL or a pg.Pool"],
  [["mysql://127.0.0.1/db"], "is malformed"],
  [["postgres://127.0.0.1:port/db"], "cannot be used"],
  [["postgres://127.0.0.1/db?schema=a-b"], "schema: expected up to 63"],
  [["postgres://127.0.0.1/db", { lease: 1 }], "Use schema, leaseMs"],
])("wrong arguments are refused at once (%#)", (args, words) => {
  expect(() => postgresStore(...args)).toThrow(words);
  expect(() => postgresStore(...args)).toThrow(code("invalid"));
});

test("no error of the command line shows the password, and each names its cause", async () => {
  const { sealbox } = workspace();
  const { host, username, password } = new URL(inject("postgres"));
  const secret = "s3cr3t";
  const cases = [
    [["ls", "--store", `postgres://${username}x:${secret}@${host}/postgres`], "refused the login"],
    [
      ["serve", "--store", `postgres://${username}x@${host}/postgres?password=${secret}`],
      "refused the login",
    ],
    [["spawn", AGENTS, "--store", `postgres://${username}:${password}@${host}/no_such_db`], "does not exist"],
    [["run", AGENTS, "--store", `postgres://u:1/${secret}@${host}/db`], "percent-encoded"],
    [["inbox", "--json", "--store", `postgres:/u:${secret}@${host}/db`], "malformed"],
    [["inbox", "--store", `postgress://u:${secret}@${host}/db`], "begins with postgres://"],
    [["inbox", "--store", `host=127.0.0.1 password=${secret}`], "begins with postgres://"],
    [["inbox", "--store", `u:${secret}@${host}/db`], "begins with postgres://"],
    [["inbox", `--stor=postgres://u:${secret}@${host}/db`], "unknown option"],
    [["ls", `postgres://u:${secret}@${host}/db`], "u:***@"],
  ];
  for (const [args, words] of cases) {
    const { out, err, code: exit } = await sealbox(...args);
    expect([exit > 0, err]).toEqual([true, expect.stringContaining(words)]);
    expect(out + err).not.toMatch(new RegExp(password ? `${secret}|${password}` : secret));
  }
});
