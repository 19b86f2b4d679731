import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import path from "node:path";
import { gunzipSync } from "node:zlib";
import pg from "pg";
import { postgresStore } from "sealbox/postgres";
import { inject, onTestFinished } from "vitest";
import { STORED } from "./stored.ts";

export async function sql(url, text, values) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Gives a function that opens one more store on the same new schema, which is dropped when the test ends. */
export function postgres(server = inject("postgres")) {
  const schema = `test_${randomUUID().replaceAll("-", "")}`;
  const url = `${server}${server.includes("?") ? "&" : "?"}schema=${schema}`;
  const stores = [];
  onTestFinished(async () => {
    await Promise.all(stores.map((store) => store.close()));
    await sql(server, `DROP SCHEMA IF EXISTS ${schema} CASCADE`);
  });
  const connect = (options, target = url) =>
    stores[stores.push(postgresStore(target, { schema, ...options })) - 1];
  return Object.assign(connect, {
    url,
    schema,
    sql: (text, values) => sql(server, text.replaceAll("$schema", schema), values),
  });
}

/** Like `postgres`, on a schema that holds a copy of the fixture `name`. */
export async function storedSchema(name, server = inject("postgres")) {
  const connect = postgres(server);
  const dump = gunzipSync(readFileSync(path.join(STORED, `${name}.sql.gz`))).toString();
  await connect.sql(dump.replaceAll("stored_schema", "$schema"));
  return connect;
}
