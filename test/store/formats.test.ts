import { copyFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { sqliteStore } from "sealbox/sqlite";
import { test } from "vitest";
import { scratch } from "../support/files.ts";
import { expectToGoOn, STORED } from "./stored.ts";

test.each(readdirSync(STORED).filter((name) => name.endsWith(".db")))(
  "%s opens whole, and its agent goes on where it was",
  (name) => {
    const file = path.join(scratch(), name);
    copyFileSync(path.join(STORED, name), file);
    return expectToGoOn(sqliteStore(file));
  },
);
