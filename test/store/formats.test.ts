import path from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { sqliteStore } from "sealbox/sqlite";
import { onTestFinished } from "vitest";
import { scratch } from "../support/files.ts";
import { storedFile } from "../support/stored.ts";
import { migrationTests } from "./migration.ts";
import { storedTests } from "./stored.ts";

storedTests((name) => sqliteStore(storedFile(name)));

function copyOf(name) {
  const file = name ? storedFile(name) : path.join(scratch(), "new.db");
  const [other, stores] = [new DatabaseSync(file), []];
  onTestFinished(async () => {
    other.close();
    for (const store of stores) await store.close();
  });
  return {
    open: () => stores[stores.push(sqliteStore(file)) - 1],
    sql: async (text) => other.prepare(text.replaceAll("$schema", "main")).all(),
  };
}

migrationTests(
  copyOf,
  `SELECT s.type, s.name, c.name AS field, c.type AS holds, c.dflt_value FROM sqlite_schema s
     LEFT JOIN pragma_table_info(s.name) c ORDER BY s.name, c.cid`,
);
