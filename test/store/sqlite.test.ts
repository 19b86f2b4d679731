import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { sqliteStore } from "sealbox/sqlite";
import { describe, expect, test, vi } from "vitest";
import { durable, sqlite } from "../support/durable.ts";
import { scratch } from "../support/files.ts";
import { code } from "../support/harness.ts";
import { storeContract } from "./contract.ts";
import { recoverySuite } from "./recovery.ts";

storeContract(sqlite);
recoverySuite(sqlite);

function withRaw(file, sql) {
  const db = new DatabaseSync(file);
  db.exec(sql);
  db.close();
}

describe("S5 formats", () => {
  test.each([
    ["not a SQLite database", (file) => writeFileSync(file, "my notes\n".repeat(100))],
    ["another program's database", (file) => withRaw(file, "CREATE TABLE notes (text)")],
    [
      "Upgrade sealbox",
      (file) =>
        sqliteStore(file)
          .close()
          .then(() => withRaw(file, "PRAGMA user_version = 99; PRAGMA wal_checkpoint(TRUNCATE)")),
    ],
    [
      "is damaged",
      (file) =>
        sqliteStore(file)
          .close()
          .then(() => writeFileSync(file, readFileSync(file).fill(7, 100, 4000))),
    ],
  ])("a file is refused untouched with “%s”", async (words, make) => {
    const file = path.join(scratch(), "x.db");
    await make(file);
    const before = readFileSync(file);
    expect(() => sqliteStore(file)).toThrow(words);
    expect(() => sqliteStore(file)).toThrow(code("store_format"));
    // The driver's 1.x line removes SQLite's side files only once its statements are collected.
    await vi.waitFor(() => {
      globalThis.gc();
      expect(readdirSync(path.dirname(file))).toEqual(["x.db"]);
    }, 10_000);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test("a missing event is reported, and the session is left without an owner", async () => {
    const { open, file, client } = durable();
    const runtime = await open({ scope: "x" });
    await runtime.spawn(() => {}).wait();
    await runtime.close();
    withRaw(file, "DELETE FROM events WHERE seq = 2");
    for (let i = 0; i < 2; i++) await expect(open({ scope: "x" })).rejects.toThrow("message 2 is missing");
    expect(await client.sessions()).toEqual([]);
  });
});

test("every file of the store is private", async () => {
  const { open, file } = durable();
  await open();
  const folder = path.dirname(file);
  const files = ["", ...readdirSync(folder, { recursive: true })];
  expect(files.length).toBeGreaterThan(5);
  expect(files.filter((name) => statSync(path.join(folder, name)).mode & 0o077)).toEqual([]);
});

test("a path that cannot hold a store says so", () => {
  const folder = scratch();
  writeFileSync(path.join(folder, "file"), "");
  for (const wrong of [folder, path.join(folder, "file", "x.db")])
    expect(() => sqliteStore(wrong)).toThrow("cannot be opened");
  expect(() => sqliteStore(":memory:")).toThrow(code("invalid"));
});
