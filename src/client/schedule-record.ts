import type { Command } from "../runtime/host/commands.ts";
import { type CatchUp, type Overlap, SCHEDULE_TAG, type ScheduleRun } from "../schedules/types.ts";
import { row, SCHEDULE_NOTE } from "../store/rows.ts";
import type { ScheduleChange, ScheduleRow } from "../store/schedules.ts";
import type { Store } from "../store/store.ts";
import type { Clock } from "../util/clock.ts";
import { hasCode } from "../util/errors.ts";
import { type IdSource, randomIds } from "../util/ids.ts";
import { isFinal } from "../views/card.ts";
import { StoredSession } from "./stored-session.ts";

/** What `put` sets. */
export interface ScheduleTerms {
  readonly cron: string;
  readonly time_zone: string;
  readonly overlap: Overlap;
  readonly catch_up: CatchUp;
  /** What each run is started with, but for its id. */
  readonly enqueue: Extract<Command, { op: "enqueue" }>;
}

export type RunRecord = Pick<ScheduleRun, "session" | "at" | "manual">;

/** The data of a schedule's row. Its shape is part of the stored format. */
export interface ScheduleRecord extends ScheduleTerms {
  /** Differs from that of an earlier schedule with the same name. */
  readonly id: string;
  readonly paused: boolean;
  /** The first due time that has not been dealt with. */
  readonly next_at?: number | undefined;
  /** The last one that has. No change goes back before it, whatever a client's clock says. */
  readonly last_at?: number | undefined;
  /** When a worker last started a run. */
  readonly started_at?: number | undefined;
  /** Newest first. */
  readonly runs: readonly RunRecord[];
  readonly skipped: number;
}

const KEPT_RUNS = 10;
/** How long a worker or client waits for the owner of the last run. The command stays queued after that. */
const OWNER_MS = 5000;

let firstCommit: typeof import("../runtime/host/first-commit.ts").firstCommit | undefined;

export interface Reach {
  readonly store: Store;
  readonly clock: Clock;
  readonly ids: IdSource;
}

/** One schedule as it was read. A write succeeds only if nobody has changed it since. */
export class StoredSchedule {
  readonly row: Omit<ScheduleRow, "data">;
  readonly record: ScheduleRecord;
  readonly #reach: Reach;

  constructor(reach: Reach, { data, ...fields }: ScheduleRow) {
    this.#reach = reach;
    this.row = fields;
    this.record = data as ScheduleRecord;
  }

  /** Whether its last run has an agent that has not ended. */
  get busy(): boolean {
    const { lastState } = this.row;
    return lastState !== null && lastState !== "empty" && !isFinal(lastState as never);
  }

  save(fields: Partial<ScheduleRecord>, more?: Partial<ScheduleChange>): Promise<boolean> {
    const { scope, name, version: was, lastSession } = this.row;
    const data = { ...this.record, ...fields };
    const dueAt = data.next_at ?? null;
    const version = randomIds("version");
    return this.#reach.store.schedules.change({
      scope,
      name,
      was,
      version,
      dueAt,
      lastSession,
      data,
      ...more,
    });
  }

  /** The session of a run, as an enqueue would make it. Nothing is written. Throws for options that an enqueue would refuse. */
  async prepareRun(at: number, by?: string): Promise<Pick<ScheduleChange, "lastSession" | "start">> {
    const { store, clock, ids } = this.#reach;
    const { scope, name } = this.row;
    const { enqueue, id } = this.record;
    const time = new Date(at).toISOString().replace(/[-:]|\.\d+/g, "");
    const session = `${name}-${time}-${ids("run").slice(-6)}`;
    const { label = name, tags, ...rest } = enqueue.options ?? {};
    const options = {
      ...rest,
      ...(by && { by }),
      id: session,
      label,
      tags: { ...tags, [SCHEDULE_TAG]: name },
    };
    const command = { ...enqueue, options, put_by: by && rest.by };
    firstCommit ??= (await import("../runtime/host/first-commit.ts")).firstCommit;
    const { commit } = firstCommit(store, { scope, session }, command, { clock, ids });
    const note = row(session, "note", SCHEDULE_NOTE, { data: { name, id } });
    return { lastSession: session, start: { ...commit, rows: [...commit.rows, note] } };
  }

  /** Starts a run and saves `fields` in one write, so neither happens without the other. Gives the run's session. */
  async start(
    run: Omit<RunRecord, "session">,
    fields: Partial<ScheduleRecord>,
    by?: string,
  ): Promise<string | undefined> {
    const { name } = this.row;
    if (this.busy && this.record.overlap === "replace")
      await this.tellLastRun({ op: "close", reason: `A later run of schedule "${name}" has replaced it.` });
    const prepared = await this.prepareRun(run.at, by);
    const session = prepared.lastSession;
    const runs = [{ session, ...run }, ...this.record.runs].slice(0, KEPT_RUNS);
    return (await this.save({ ...fields, runs }, prepared)) ? session : undefined;
  }

  async tellLastRun(command: Command): Promise<void> {
    const { store, clock, ids } = this.#reach;
    const { scope, lastSession: session } = this.row;
    try {
      await new StoredSession(store, { scope, session }, clock, ids).post(command, { timeoutMs: OWNER_MS });
    } catch (error) {
      if (!hasCode(error, "timeout") && !hasCode(error, "not_found")) throw error;
    }
  }
}
