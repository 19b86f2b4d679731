// What both SQL stores share in erasing.
import { createHash } from "node:crypto";
import path from "node:path";
import type { SpendRow } from "./spend.ts";

/**
 * Stands for a scope where its name must not stay, as in the spend of one that was erased. It is found again from
 * the name, so the scope's totals and its budget go on. No scope's own name has a line break.
 */
export const scopeDigest = (scope: string): string =>
  `\n${createHash("sha256").update(scope).digest("base64url")}`;

/** The assignments that leave a row of spend only its time, its model and its amounts. */
export const SPEND_WITHOUT_NAMES = "session = '', agent = '', label = '', path = '', tags = '{}', mail = ''";

export const withoutNames = (row: SpendRow): SpendRow => ({
  ...row,
  agent: "",
  label: "",
  path: "",
  tags: "{}",
  mail: "",
});

/** The folder beside a SQLite file in which the command line keeps the output of background processes. */
export const logFolderOf = (file: string): string => `${file}-logs`;

export const logFileIn = (folder: string, session: string): string =>
  path.join(folder, `${encodeURIComponent(session)}.log`);
