import { type ScheduleTable, scheduleColumns, scheduleRowOf } from "../schedules.ts";
import type { Connection } from "./connection.ts";
import type { Leases } from "./leases.ts";

const SELECT = `SELECT ${scheduleColumns("sessions")} FROM schedules t`;

const INSERT = `INSERT INTO schedules VALUES (:scope, :name, :version, :dueAt, :lastSession, :data) ON CONFLICT DO NOTHING`;

const UPDATE = `UPDATE schedules SET version = :version, due_at = :dueAt, last_session = :lastSession, data = :data
  WHERE scope = :scope AND name = :name AND version = :was`;

const POSTPONE = "UPDATE schedules SET due_at = ? WHERE scope = ? AND name = ?";

export function scheduleTable(connection: Connection, leases: Leases): ScheduleTable {
  const select = (clauses: string, values: object): ReturnType<typeof scheduleRowOf>[] =>
    (connection.sql(`${SELECT} ${clauses}`).raw().all(values) as unknown[][]).map((row) =>
      scheduleRowOf(row),
    );
  return {
    find(scope, { name, after = "", limit }) {
      const which = name === undefined ? "name > :after" : "name = :name";
      const values = { scope, name, after, limit };
      return connection.read(() =>
        select(`WHERE scope = :scope AND ${which} ORDER BY name LIMIT :limit`, values),
      );
    },
    /** It reads first, so that a worker with nothing to fire never takes the database's write lock. */
    async takeDue(query) {
      const due = `WHERE ${query.scope === undefined ? "" : "scope = :scope AND"} due_at NOT NULL`;
      const values = { ...query, scope: query.scope };
      const first = `SELECT due_at FROM schedules ${due} ORDER BY due_at LIMIT 1`;
      const nextAt = (await connection.read(() => connection.sql(first).pluck().get(values))) as
        | number
        | undefined;
      if ((nextAt ?? Infinity) > query.now) return { rows: [], nextAt };
      const take = (): ReturnType<typeof select> => {
        const rows = select(`${due} AND due_at <= :now ORDER BY due_at LIMIT :limit`, values);
        for (const { scope, name } of rows) connection.sql(POSTPONE).run(query.until, scope, name);
        return rows;
      };
      return { rows: await connection.change([], take, { durable: false }), nextAt };
    },
    change({ start, ...change }) {
      const values = { ...change, data: JSON.stringify(change.data) };
      return connection.changeWithOthers(start ? ["schedules", "due"] : ["schedules"], () => {
        if (connection.sql(change.was === "" ? INSERT : UPDATE).run(values).changes === 0) return false;
        if (start) leases.insert({ scope: change.scope, session: change.lastSession }, start);
        return true;
      });
    },
    delete: ({ scope, name }) =>
      connection.changeWithOthers(
        [],
        () =>
          connection.sql("DELETE FROM schedules WHERE scope = ? AND name = ?").run(scope, name).changes > 0,
      ),
  };
}
