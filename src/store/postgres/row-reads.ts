import { Batcher } from "../batcher.ts";
import { ROW_COLUMNS } from "../sql.ts";
import type { Row, RowQuery } from "../store.ts";
import type { Database } from "./database.ts";
import { gaveUpOnServer } from "./errors.ts";
import { encodeAll } from "./names.ts";
import { findStatement, rowOf, sourceFor } from "./row-queries.ts";

/** What names a row. */
type RowName = readonly [scope: string, kind: string, key: string, session: string];

/** Past this many reads under way, those of one row wait to go together. */
const ALONE = 2;

/** `OFFSET 0` forces a lookup in the index for each row. */
const READ_MANY = `SELECT n, r.* FROM unnest((SELECT $1::text[]), (SELECT $2::text[]), (SELECT $3::text[]), (SELECT $4::text[]))
    WITH ORDINALITY w(a, b, c, d, n),
  LATERAL (SELECT ${ROW_COLUMNS} FROM ${sourceFor({ kind: ["agent", "note"], session: "", key: "" })}
    WHERE (scope, kind, row_key, session) = (a, b, c, d) OFFSET 0) r`;

/** Whether the same index serves the query whatever its values are. The others rely on partial indexes, or have a list. */
function hasOnePlan({ kind, key, session, state, agent }: RowQuery): boolean {
  if ([kind, key, session, state, agent].some(Array.isArray)) return false;
  return (
    key !== undefined ||
    (session !== undefined && state !== undefined && agent === undefined && kind !== "request")
  );
}

/** Set if the query names one row, and asks nothing more of it. */
function nameOf(scope: string, { kind, key, session, ...rest }: RowQuery): RowName | undefined {
  const named = typeof kind === "string" && typeof key === "string" && typeof session === "string";
  return named && Object.keys(rest).length === 0 ? [scope, kind, key, session] : undefined;
}

/** Reads rows. Many clients that each wait for a run, or many sessions that wake, share their statements. */
export class RowReads {
  readonly #database: Database;
  readonly #together = new Batcher((names: readonly RowName[]) => this.#readMany(names), gaveUpOnServer);
  #underWay = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  async find(scope: string, query: RowQuery): Promise<Row[]> {
    const name = this.#underWay++ >= ALONE && nameOf(scope, query);
    try {
      if (name) return await this.#together.add(name);
      const run = this.#database[hasOnePlan(query) ? "prepared" : "query"];
      return (await run(...findStatement(scope, query))).map(rowOf);
    } finally {
      this.#underWay--;
    }
  }

  async #readMany(names: readonly RowName[]): Promise<Row[][]> {
    const columns = ([0, 1, 2, 3] as const).map((i) => encodeAll(names.map((name) => name[i])));
    const found = names.map((): Row[] => []);
    for (const [n, ...fields] of await this.#database.prepared(READ_MANY, columns))
      found[Number(n) - 1]?.push(rowOf(fields));
    return found;
  }
}
