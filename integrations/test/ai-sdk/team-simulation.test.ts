import * as ai from "ai";
import * as adapter from "sealbox/ai-sdk";
import { expect, test } from "vitest";
import { judge, judgeTeam } from "../../../test/simulation/teams/judge.js";
import { planOf } from "../../../test/simulation/teams/plan.js";
import { play } from "../../../test/simulation/teams/play.js";

const sdk = { ...ai, ...adapter };

test.each([1, 2, 3, 23])(
  "team %i hears each thing once and ends, with a crash or a deploy at some of its commits",
  async (seed) => {
    expect(await judgeTeam(sdk, seed, { every: 25 })).toBeGreaterThan(1);
  },
);

test("the judge notices news that is lost, and news that comes twice", async () => {
  const plan = planOf(28);
  const run = await play(sdk, plan, 28);
  const last = run.views.get("top").at(-1);
  const { news } = last;
  judge(plan, run);
  last.news = [...news, ...news];
  expect(() => judge(plan, run)).toThrow(/hears something twice/);
  last.news = [];
  expect(() => judge(plan, run)).toThrow(/what top hears of the end of top.b0/);
});
