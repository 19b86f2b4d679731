import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { latestTime, timesOf } from "../../src/schedules/times.ts";

const MINUTE = 60_000;

async function timesAfter(cron, zone, from, count) {
  const next = await timesOf(cron, zone);
  const times = [next(Date.parse(`${from}Z`))];
  while (times.length < count) times.push(next(times.at(-1)));
  return times.map((at) => new Date(at).toISOString().slice(5, 16));
}

afterEach(() => vi.unstubAllEnvs());

// All times are in UTC. Berlin's clocks skip 02:00 to 03:00 at 03-28T01:00, and repeat that hour from 10-31T01:00.
test.each([
  ["weekdays", "0 7 * * 1-5", "Europe/Berlin", "2027-01-01T06:00", ["01-04T06:00", "01-05T06:00"]],
  ["a skipped time", "30 2 * * *", "Europe/Berlin", "2027-03-27T12:00", ["03-28T01:00", "03-29T00:30"]],
  ["a repeated time", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", ["10-31T00:30", "11-01T01:30"]],
  ["from inside the repeat", "30 2 * * *", "Europe/Berlin", "2027-10-31T01:10", ["11-01T01:30"]],
  [
    "a skipped time of a list",
    "30 2,14 * * *",
    "Europe/Berlin",
    "2027-03-28T00:00",
    ["03-28T01:00", "03-28T12:30"],
  ],
  [
    "a skipped time of a step",
    "0 */2 * * *",
    "Europe/Berlin",
    "2027-03-28T00:00",
    ["03-28T01:00", "03-28T02:00"],
  ],
  [
    "a repeated time of a step",
    "0 */2 * * *",
    "Europe/Berlin",
    "2027-10-30T23:00",
    ["10-31T00:00", "10-31T03:00"],
  ],
  [
    "several in one gap",
    "*/20 2-3 * * *",
    "Europe/Berlin",
    "2027-03-28T00:00",
    ["03-28T01:00", "03-28T01:20"],
  ],
  [
    "every hour, in autumn",
    "0 * * * *",
    "Europe/Berlin",
    "2027-10-30T23:30",
    ["10-31T00:00", "10-31T01:00", "10-31T02:00"],
  ],
  [
    "every hour, in spring",
    "30 * * * *",
    "Europe/Berlin",
    "2027-03-28T00:00",
    ["03-28T00:30", "03-28T01:30", "03-28T02:30"],
  ],
  [
    "a gap of half an hour",
    "15 2 * * *",
    "Australia/Lord_Howe",
    "2027-10-02T00:00",
    ["10-02T15:30", "10-03T15:15"],
  ],
  ["a skipped midnight", "@daily", "America/Santiago", "2027-09-04T12:00", ["09-05T04:00", "09-06T03:00"]],
  [
    "a gap that ends at midnight",
    "30 23 * * *",
    "America/Nuuk",
    "2027-03-27T12:00",
    ["03-28T01:00", "03-29T00:30"],
  ],
  ["the last day", "0 0 L * *", "Asia/Kathmandu", "2028-02-01T00:00", ["02-28T18:15", "03-30T18:15"]],
  ...["0-23", "0-23/1", "0-11,12-23", "?"].map((hours) => [
    "every hour, however it is written",
    `0 ${hours} * * *`,
    "Europe/Berlin",
    "2027-10-30T23:30",
    ["10-31T00:00", "10-31T01:00", "10-31T02:00"],
  ]),
  ["a day and a weekday", "0 0 1-7 * +MON", "UTC", "2027-01-02T00:00", ["01-04T00:00", "02-01T00:00"]],
  ["the last Friday", "0 0 * * 5L", "UTC", "2027-01-02T00:00", ["01-29T00:00", "02-26T00:00"]],
  ["the second Friday", "0 0 * * fri#2", "UTC", "2027-01-02T00:00", ["01-08T00:00", "02-12T00:00"]],
  ["the last weekday", "0 0 LW * *", "UTC", "2027-01-02T00:00", ["01-29T00:00", "02-26T00:00"]],
  ["Sunday as 7", "0 0 * JAN 6-7", "UTC", "2027-01-02T00:00", ["01-03T00:00", "01-09T00:00"]],
  ["seconds, and no day", "0 0 12 ? * MON", "UTC", "2027-01-02T00:00", ["01-04T12:00", "01-11T12:00"]],
  ["a day or a weekday", "0 0 3 * MON", "UTC", "2027-02-02T00:00", ["02-03T00:00", "02-08T00:00"]],
])("%s: %s in %s", async (_, cron, zone, from, times) => {
  // The host's own zone, whose clocks change on the same day, makes no difference.
  vi.stubEnv("TZ", "Europe/Berlin");
  expect(await timesAfter(cron, zone, from, times.length)).toEqual(times);
});

test("around a change of the clocks, a time of day fires when they first show it or have passed it", async () => {
  const changes = [
    ["Europe/Berlin", "2027-03-28"],
    ["Europe/Berlin", "2027-10-31"],
    ["America/Santiago", "2027-04-04"],
    ["America/Nuuk", "2027-03-28"],
    ["Australia/Lord_Howe", "2027-04-04"],
    ["Pacific/Apia", "2011-12-30"],
  ];
  for (const [timeZone, day] of changes) {
    const format = new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "short" });
    const quarters = Array.from({ length: 96 * 4 }, (_, i) => Date.parse(day) + (i - 192) * 15 * MINUTE);
    const readings = quarters.map((at) => Date.parse(`${format.format(at).replace(" ", "T")}Z`));
    const hours = fc.uniqueArray(fc.constantFrom(0, 1, 2, 3, 12, 22, 23), { minLength: 1 });
    const agrees = async (some, minute) => {
      const wanted = [];
      for (let [i, shown] = [1, readings[0]]; i < quarters.length; i++) {
        for (; shown < readings[i]; shown += 15 * MINUTE) {
          const passed = new Date(shown + 15 * MINUTE);
          if (some.includes(passed.getUTCHours()) && passed.getUTCMinutes() === minute)
            wanted.push(quarters[i]);
        }
      }
      const next = await timesOf(`${minute} ${some} * * *`, timeZone);
      for (const from of quarters.filter((at, i) => i % 3 === 0 && at < wanted.at(-1)))
        expect(next(from + 1)).toBe(wanted.find((at) => at > from));
    };
    await fc.assert(fc.asyncProperty(hours, fc.constantFrom(0, 15, 30), agrees), { seed: 24, numRuns: 6 });
  }
});

test("the latest of ten years of missed minutes is found in few steps", async () => {
  const next = vi.fn(await timesOf("*/7 9-17 * * 1-5", "UTC"));
  const latest = (now) =>
    new Date(latestTime(next, Date.parse("2020-01-01T09:00Z"), Date.parse(now))).toISOString();
  expect(latest("2030-01-06T12:00Z")).toBe("2030-01-04T17:56:00.000Z");
  expect(next.mock.calls.length).toBeLessThan(100);
  expect(latest("2030-01-04T17:49Z")).toBe("2030-01-04T17:49:00.000Z");
  expect(latest("2020-01-01T09:06Z")).toBe("2020-01-01T09:00:00.000Z");
});

test.each([
  ["61 * * * *", "UTC", "minute: 61"],
  ["0 7 * *", "UTC", "it has 4 of 5 fields"],
  ["0 12 * * ? *", "UTC", "seems to be a year"],
  ["0 8 ? * 2 *", "UTC", "seems to be a year"],
  ["0 0 12 * * ? 2030", "UTC", "a year is not supported"],
  ["0/15 * * * *", "UTC", "Use wildcard (*/step)"],
  ["0 0 30 2 *", "UTC", "no day of the calendar"],
  ["2030-01-01T07:00:00", "UTC", "colon"],
  ["@reboot", "UTC", "Invalid cron"],
  ["@nightly", "UTC", "Invalid cron"],
  ["0 7 * * *", "Europe/Berlim", 'no time zone "Europe/Berlim"'],
  ["0 7 * * *", "", "no time zone"],
])("%s in %j is refused with the cause", (cron, zone, cause) =>
  expect(timesOf(cron, zone)).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringContaining(cause),
  }),
);
