/** With `values`, one statement. Without, any number of them, whose rows are not read. `$schema` is the store's schema. */
export interface Statement {
  readonly sql: string;
  readonly values?: readonly unknown[];
}

/**
 * Work on a database that yields each statement and is given its rows, each as a list of fields. So the same code
 * runs on SQLite, which answers at once, and on PostgreSQL, which answers later.
 */
export type Script<Result = void> = Generator<Statement, Result, readonly (readonly unknown[])[]>;

/** What a migration needs to know of a kind of database. */
export interface Dialect {
  /** Step n takes a store from format n to n + 1. What a released step leaves for the next never changes. */
  readonly steps: readonly string[];
  placeholder(n: number): string;
  /** Brings the totals by day in line with the spend rows, if the database does not do so by itself. */
  readonly recountDays?: string;
}
