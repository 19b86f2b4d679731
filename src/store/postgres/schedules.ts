import { weigh } from "../../util/weigh.ts";
import { Batcher } from "../batcher.ts";
import {
  type ScheduleChange,
  type ScheduleRow,
  type ScheduleTable,
  scheduleColumns,
  scheduleRowOf,
} from "../schedules.ts";
import { binder } from "../sql.ts";
import { EVERY_SESSION } from "../store.ts";
import { type ChangeNotifier, changeKey, DUE_KEY } from "./change-notifier.ts";
import type { Database } from "./database.ts";
import { gaveUpOnServer } from "./errors.ts";
import { decode, encode, encodeAll } from "./names.ts";
import { newSessionSteps } from "./new-sessions.ts";
import { array, lines, placeholder } from "./records.ts";
import { type Fields, FORCE_SYNC_COMMIT } from "./schema.ts";

const COLUMNS = scheduleColumns("$schema.sessions");
const SCHEDULES_KEY = changeKey(EVERY_SESSION, "schedules");

const DELETE = `DELETE FROM $schema.schedules WHERE scope = $1 AND name = $2 RETURNING ${FORCE_SYNC_COMMIT}`;

const rowOf = (fields: Fields): ScheduleRow => scheduleRowOf(fields, decode);

/** One statement for all. A repeat of it, after a reply was lost, finds its own versions and changes nothing. */
async function changeAll(database: Database, all: readonly ScheduleChange[]): Promise<boolean[]> {
  const [bind, values] = binder(placeholder);
  const texts = (["scope", "name", "was", "version", "lastSession"] as const).map((field) =>
    array(bind, "text", encodeAll(all.map((change) => change[field]))),
  );
  const dueAts = array(
    bind,
    "float8",
    all.map(({ dueAt }) => dueAt),
  );
  const data = lines(
    bind,
    all.map((change) => JSON.stringify(change.data)),
  );
  const starts = all.flatMap(({ scope, lastSession: session, start: commit }) =>
    commit ? { ref: { scope, session }, commit } : [],
  );
  const steps = [
    `changes AS (SELECT scope COLLATE "C", name COLLATE "C", was, version, last_session COLLATE "C", due_at, data
       FROM unnest(${texts}, ${dueAts}, ${data}) c(scope, name, was, version, last_session, due_at, data))`,
    `updated AS (UPDATE $schema.schedules t SET version = c.version, due_at = c.due_at, last_session = c.last_session, data = c.data
       FROM changes c WHERE (t.scope, t.name, t.version) = (c.scope, c.name, c.was) RETURNING t.scope, t.last_session, t.version)`,
    `inserted AS (INSERT INTO $schema.schedules SELECT scope, name, version, due_at, last_session, data FROM changes
       WHERE was = '' ON CONFLICT DO NOTHING RETURNING version)`,
    `won AS (SELECT version FROM updated UNION ALL SELECT version FROM inserted
       UNION ALL SELECT version FROM changes JOIN $schema.schedules USING (scope, name, version))`,
    ...(starts.length > 0
      ? newSessionSteps(bind, starts, "(scope, session) IN (SELECT scope, last_session FROM updated)")
      : []),
  ];
  const [[versions] = []] = await database.prepared(
    `WITH ${steps.join(", ")} SELECT json_agg(version), ${FORCE_SYNC_COMMIT} FROM won`,
    values,
  );
  const won = new Set(JSON.parse(versions ?? "[]") as string[]);
  return all.map(({ version }) => won.has(version));
}

export function scheduleTable(database: Database, notifier: ChangeNotifier): ScheduleTable {
  const changes = new Batcher((all: readonly ScheduleChange[]) => changeAll(database, all), gaveUpOnServer);
  return {
    async find(scope, { name, after = "", limit }) {
      const select = `SELECT ${COLUMNS} FROM $schema.schedules t WHERE scope = $1 AND name ${name === undefined ? ">" : "="} $2 ORDER BY name LIMIT $3`;
      return (await database.prepared(select, [encode(scope), encode(name ?? after), limit])).map(rowOf);
    },
    async takeDue({ now, scope, limit, until }) {
      const scoped = scope === undefined ? [] : [encode(scope)];
      const due = `FROM $schema.schedules WHERE ${scope === undefined ? "" : "scope = $1 AND"} due_at IS NOT NULL`;
      const [[first] = []] = await database.prepared(`SELECT due_at ${due} ORDER BY due_at LIMIT 1`, scoped);
      const nextAt = first ? Number(first) : undefined;
      if ((nextAt ?? Infinity) > now) return { rows: [], nextAt };
      const [bind, values] = binder(placeholder);
      for (const each of scoped) bind(each);
      const take = `UPDATE $schema.schedules t SET due_at = ${bind(until)} WHERE ctid = ANY (ARRAY(SELECT ctid ${due}
          AND due_at <= ${bind(now)} ORDER BY due_at LIMIT ${bind(limit)} FOR UPDATE SKIP LOCKED))
        RETURNING ${COLUMNS}, set_config('synchronous_commit', 'off', true)`;
      return { rows: (await database.query(take, values)).map(rowOf), nextAt };
    },
    async change(change) {
      const changed = await changes.add(change, weigh([change.data, change.start?.rows]));
      if (changed) notifier.notify(SCHEDULES_KEY);
      if (changed && change.start) notifier.notify(DUE_KEY);
      return changed;
    },
    delete: async ({ scope, name }) => (await database.query(DELETE, [scope, name].map(encode))).length > 0,
  };
}
