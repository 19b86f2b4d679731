import { expect, test } from "vitest";
import { workspace } from "../../support/cli.ts";

test("schedule put stores its flags, which list and show print", async () => {
  const { sealbox, json } = workspace();
  const flags = [
    "--cron",
    "@yearly",
    "--overlap",
    "replace",
    "--catch-up",
    "none",
    "--tag",
    "a=b",
    "--max-usd",
    "2",
  ];
  const put = await json("schedule", "put", "digest", ...flags);
  expect(put).toMatchObject({
    agent: "digest",
    overlap: "replace",
    catch_up: "none",
    tags: { a: "b" },
    budget: { usd: 2 },
  });
  const { session } = await json("schedule", "run", "digest");
  const [list, shown] = await Promise.all([sealbox("schedule"), sealbox("schedule", "show", "digest")]);
  expect(list.out).toMatch(/digest +digest +@yearly +UTC +\w{3} \d{4}-.* scheduled, \$0/);
  expect(shown.out).toMatch(
    new RegExp(`(  \\w{3} \\d{4}-01-01 00:00.*\\n){3}RUN.*\\n${session} +scheduled .*by hand`),
  );
}, 60_000);

test.each([
  [["put", "n"], "--cron"],
  [["put", "n", "--cron", "0 25 * * *"], "hour: 25"],
  [["pause", "n", "--cron", "@daily"], "are for sealbox schedule put"],
  [["stop", "n"], "Choose from"],
  [["delete", "n"], 'no schedule "n"'],
])(
  "schedule %j fails, and says why",
  async (args, why) => {
    const { code, err } = await workspace().sealbox("schedule", ...args);
    expect([code > 0, err]).toEqual([true, expect.stringContaining(why)]);
  },
  60_000,
);
