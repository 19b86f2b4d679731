// The due times of a cron expression in a time zone.

import { messageOf, SealboxError } from "../util/errors.ts";
import { Recent } from "../util/recent.ts";
import { clip } from "../util/text.ts";

/** The first due time after the given one. `undefined` if there is none. */
export type NextTime = (after: number) => number | undefined;

const SECOND = 1000;
const DAY = 86_400_000;

/** How far a zone's clocks are ahead of UTC at a time. */
type Offset = (at: number) => number;

function offsetIn(timeZone: string): Offset {
  let format: Intl.DateTimeFormat;
  try {
    format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  } catch {
    throw new SealboxError(
      "invalid",
      `There is no time zone ${JSON.stringify(clip(timeZone, 100))}. Give an IANA name, such as "Europe/Berlin".`,
    );
  }
  return (at) => {
    const [, sign, hours = 0, minutes = 0] = /GMT(?:([+-])(\d+):(\d+))?/.exec(format.format(at)) ?? [];
    return (sign === "-" ? -60_000 : 60_000) * (60 * Number(hours) + Number(minutes));
  };
}

/** When the zone's clocks first show this reading or a later one. */
function firstShowing(reading: number, offset: Offset): number {
  const [before, after] = [offset(reading - DAY), offset(reading + DAY)];
  for (const each of [before, after]) if (offset(reading - each) === each) return reading - each;
  // The clocks skip it, so this looks for the moment of their jump.
  let [low, high] = [reading - after, reading - before];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (offset(middle) === after) high = middle;
    else low = middle;
  }
  return high;
}

/**
 * croner drops the skipped times of an expression with a step, such as every second hour, and of a gap that ends at
 * midnight, and gives their repeated times twice. So it only picks readings of the clock, which are placed here.
 */
function byTheClock(nextReading: NextTime, offset: Offset): NextTime {
  return (after) => {
    for (
      let reading = nextReading(after + offset(after));
      reading !== undefined;
      reading = nextReading(reading)
    ) {
      const at = firstShowing(reading, offset);
      if (at > after) return at;
    }
    return undefined;
  };
}

function wrongCron(cron: string, why: string): SealboxError {
  return new SealboxError(
    "invalid",
    `Invalid cron expression ${JSON.stringify(clip(cron, 100))}: ${clip(why, 200).replace(/\.$/, "")}. Give minute, hour, day, month and weekday, as in "0 7 * * 1-5".`,
  );
}

/** Refuses what croner would read otherwise than its writer meant. */
function checkFields(cron: string, fields: readonly string[]): void {
  // croner takes a text with a colon for a date.
  if (cron.includes(":")) throw wrongCron(cron, "it has a colon");
  if (fields[0]?.startsWith("@")) return;
  if (fields.length === 7) throw wrongCron(cron, "it has 7 fields, and a year is not supported");
  if (fields.length !== 5 && fields.length !== 6)
    throw wrongCron(cron, `it has ${fields.length} of 5 fields`);
  // AWS writes six fields with a year last, and a `?` for the day or the weekday. Here those would be hour and month.
  if ([fields.at(-4), fields.at(-2)].includes("?") && fields.length === 6)
    throw wrongCron(cron, "its last field seems to be a year, but six fields begin with seconds");
}

async function compile(cron: string, timeZone: string): Promise<NextTime> {
  const offset = offsetIn(timeZone);
  const fields = cron.trim().split(/\s+/);
  checkFields(cron, fields);
  const { Cron, CronPattern } = await import("croner");
  let inZone: NextTime;
  try {
    const pattern = fields.join(" ");
    // What runs every hour keeps its pace through an hour that the clocks repeat.
    const everyHour = new CronPattern(pattern).hour.every(Boolean);
    const job = new Cron(pattern, everyHour ? { timezone: timeZone } : { utcOffset: 0 });
    const next: NextTime = (after) => job.nextRun(new Date(Math.floor(after / SECOND) * SECOND))?.getTime();
    if (next(0) === undefined) throw new Error("no day of the calendar matches it");
    inZone = everyHour ? next : byTheClock(next, offset);
  } catch (error) {
    throw wrongCron(cron, messageOf(error).replace(/^Cron\w*: /, ""));
  }
  // Schedules that are due together ask the same.
  const known = new Recent<number, number | undefined>(8);
  return (after) => {
    const at = known.get(after) ?? inZone(after);
    known.set(after, at);
    return at;
  };
}

const compiled = new Recent<string, Promise<NextTime>>(1024);

/** Rejects with `invalid`, naming the cause, for a wrong expression or zone. The parser is loaded on first use. */
export function timesOf(cron: string, timeZone: string): Promise<NextTime> {
  const key = JSON.stringify([cron, timeZone]);
  const next = compiled.get(key) ?? compile(cron, timeZone);
  compiled.set(key, next);
  return next;
}

/** The last due time up to `now`, given that `first` is one. It takes few steps however many lie between. */
export function latestTime(next: NextTime, first: number, now: number): number {
  let [latest, high] = [first, now];
  for (let following = next(latest) ?? Infinity; following <= high; following = next(latest) ?? Infinity) {
    const middle = Math.floor((following + high) / 2);
    const later = next(middle) ?? Infinity;
    if (later <= high) latest = later;
    else [latest, high] = [following, middle];
  }
  return latest;
}
