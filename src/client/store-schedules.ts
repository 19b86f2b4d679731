import { isDeepStrictEqual } from "node:util";
import * as z from "zod/mini";
import type { RememberedRule } from "../mailbox/request-schema.ts";
import type { Actor } from "../runtime/host/commands.ts";
import { timesOf } from "../schedules/times.ts";
import { CATCH_UPS, OVERLAPS, SCHEDULE_TAG, type Schedule, type ScheduleRun } from "../schedules/types.ts";
import { RULES_VERSION, row, WHOLE_SCOPE } from "../store/rows.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import { defined } from "../util/json.ts";
import { MAIL_BYTES } from "../util/limits.ts";
import { nameSchema } from "../util/names.ts";
import { validate } from "../util/validate.ts";
import { toCardBudget } from "../views/budget.ts";
import { NO_SPEND } from "../views/spend.ts";
import { commandData } from "./command-data.ts";
import { checkQuery, hostOnly } from "./commands.ts";
import { identityOf } from "./named.ts";
import {
  type Reach,
  type RunRecord,
  type ScheduleRecord,
  type ScheduleTerms,
  StoredSchedule,
} from "./schedule-record.ts";
import type { StoredSummaries } from "./store-summaries.ts";
import type { ClientSchedules, ScheduleSpec } from "./types.ts";

const PAGE = 256;

/** A run's session is named after its schedule, with a time behind that. */
const scheduleNameSchema = z.lazy(() => nameSchema.check(z.maxLength(200)));

const timingSchema = z.lazy(() =>
  z.object({
    cron: z.string().check(z.maxLength(1000)),
    timeZone: z._default(z.string(), "UTC"),
    overlap: z._default(z.enum(OVERLAPS), "skip"),
    catchUp: z._default(z.enum(CATCH_UPS), "latest"),
  }),
);

async function termsOf(spec: ScheduleSpec): Promise<ScheduleTerms> {
  const { agent, cron: _, timeZone: __, overlap: ___, catchUp: ____, ...options } = spec;
  const { cron, timeZone, overlap, catchUp } = validate(timingSchema, spec, "schedule");
  if ((options as { id?: unknown }).id !== undefined)
    throw new SealboxError("invalid", "A schedule takes no id, since each run gets its own. Leave it out.");
  const command = { op: "enqueue", ...(await identityOf(agent, options.input)), options } as const;
  const enqueue = (await commandData(command, () => {
    throw new SealboxError(
      "too_large",
      `A schedule's input and options may have ${MAIL_BYTES} bytes. Give a reference to the data, such as a file name.`,
    );
  })) as ScheduleTerms["enqueue"];
  const { tags = {} } = enqueue.options ?? {};
  if (tags === null || typeof tags !== "object" || Array.isArray(tags) || SCHEDULE_TAG in tags)
    throw new SealboxError(
      "invalid",
      `tags must be an object without "${SCHEDULE_TAG}", which each run gets by itself.`,
    );
  return { cron, time_zone: timeZone, overlap, catch_up: catchUp, enqueue };
}

/** The schedules of a scope. */
export function schedulesOf(
  reach: Reach,
  scope: string,
  summaries: StoredSummaries,
  as: Actor | undefined,
): ClientSchedules {
  const { store, clock, ids } = reach;
  const find = async (name: string): Promise<StoredSchedule | undefined> => {
    const [found] = await store.schedules.find(scope, { name, limit: 1 });
    return found && new StoredSchedule(reach, found);
  };
  const read = async (name: string): Promise<StoredSchedule> =>
    (await find(name)) ??
    Promise.reject(
      new SealboxError("not_found", `There is no schedule "${name}". List them for their names.`),
    );
  const nextFromNow = async ({ cron, time_zone, last_at = 0 }: ScheduleRecord): Promise<number | undefined> =>
    (await timesOf(cron, time_zone))(Math.max(clock.now(), last_at));

  async function runOf(run: RunRecord): Promise<ScheduleRun> {
    try {
      const { status, spend } = await summaries.get(run.session);
      return { ...run, status, spend };
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      const [group] = await store.spend(scope, { session: run.session, groupBy: ["session"] });
      return { ...run, status: "deleted", spend: group?.spend ?? NO_SPEND };
    }
  }

  async function shown(name: string, record: ScheduleRecord): Promise<Schedule> {
    const { cron, time_zone, overlap, catch_up, paused, next_at, skipped, enqueue, runs } = record;
    const { budget, tags } = enqueue.options ?? {};
    const next = await timesOf(cron, time_zone);
    const next_times: number[] = [];
    for (let at = next_at; at !== undefined && next_times.push(at) < 3; )
      at = next(Math.max(at, clock.now()));
    return defined({
      name,
      cron,
      time_zone,
      agent: enqueue.name,
      overlap,
      catch_up,
      budget: budget && toCardBudget(budget),
      tags,
      paused,
      next_at,
      next_times,
      last_run: runs[0] && (await runOf(runs[0])),
      skipped,
    });
  }

  async function setPaused(name: string, paused: boolean): Promise<Schedule> {
    hostOnly(as, `${paused ? "pause" : "resume"} a schedule`);
    for (;;) {
      const stored = await read(name);
      const { record } = stored;
      if (record.paused === paused) return shown(name, record);
      const fields = { paused, next_at: paused ? undefined : await nextFromNow(record) };
      if (await stored.save(fields)) return shown(name, { ...record, ...fields });
    }
  }

  return {
    async put(name: string, spec: ScheduleSpec) {
      hostOnly(as, "put a schedule");
      validate(scheduleNameSchema, name, "name of a schedule");
      const terms = await termsOf(spec);
      for (;;) {
        const stored = await find(name);
        const old = stored?.record;
        const record: ScheduleRecord = {
          ...(old ?? { id: ids("schedule"), paused: false, runs: [], skipped: 0 }),
          ...terms,
        };
        if (isDeepStrictEqual(JSON.parse(JSON.stringify(record)), old)) return shown(name, record);
        const next_at = await nextFromNow(record);
        // A time that was missed is kept, so that a start which puts the schedule again catches up.
        const keepsTime =
          old && (old.paused || (old.cron === terms.cron && old.time_zone === terms.time_zone));
        const data = keepsTime ? record : { ...record, next_at };
        const blank = { scope, name, version: "", dueAt: null, lastSession: "", lastState: null };
        const wanted = new StoredSchedule(reach, { ...(stored?.row ?? blank), data });
        await wanted.prepareRun(clock.now());
        if (await wanted.save({})) return shown(name, data);
      }
    },
    async list(query = {}) {
      checkQuery(query);
      const found: Schedule[] = [];
      for (let { after, limit: left = Infinity } = query; left > 0; left -= PAGE) {
        const rows = await store.schedules.find(scope, { after, limit: Math.min(left, PAGE) });
        found.push(...(await Promise.all(rows.map(({ name, data }) => shown(name, data as ScheduleRecord)))));
        after = rows[PAGE - 1]?.name;
        if (after === undefined) break;
      }
      return found;
    },
    get: async (name) => shown(name, (await read(name)).record),
    runs: async (name) => Promise.all((await read(name)).record.runs.map(runOf)),
    pause: (name) => setPaused(name, true),
    resume: (name) => setPaused(name, false),
    async run(name, { by } = {}) {
      hostOnly(as, "run a schedule");
      for (;;) {
        const stored = await read(name);
        if (stored.busy && stored.record.overlap === "skip") {
          throw new SealboxError(
            "session_busy",
            `The last run of schedule "${name}", "${stored.row.lastSession}", has not ended. Wait for it or cancel it, or set overlap to "allow".`,
          );
        }
        const session = await stored.start({ at: clock.now(), manual: true }, {}, by);
        if (session !== undefined) return session;
      }
    },
    async delete(name) {
      hostOnly(as, "delete a schedule");
      const existed = await store.schedules.delete({ scope, name });
      const rules = (await store.find(scope, { session: WHOLE_SCOPE, kind: "rule" })).filter(
        ({ data }) => (data as RememberedRule).schedule?.name === name,
      );
      const version = row(WHOLE_SCOPE, "note", RULES_VERSION, { data: `-${rules[0]?.key}` });
      if (rules[0])
        await store.write(scope, [...rules.map(({ key }) => row(WHOLE_SCOPE, "rule", key, {})), version]);
      return existed;
    },
  };
}

const needsStore = async (): Promise<never> => {
  throw new SealboxError(
    "invalid",
    "Schedules are kept in a store, and this runtime has none. Use storeClient or openRuntime.",
  );
};

/** For a runtime without a store. */
export const NO_SCHEDULES: ClientSchedules = {
  list: async () => [],
  delete: async () => false,
  get: needsStore,
  runs: needsStore,
  put: needsStore,
  pause: needsStore,
  resume: needsStore,
  run: needsStore,
};
