import { waitTool, withContext } from "sealbox/ai-sdk";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { completed, HELD_AND_LET_GO, HOUR, site } from "../../../test/runtime/journal/site.ts";
import { runners, say, scripted, use } from "./script.ts";

const IN_AN_HOUR = new Date(1000 + HOUR).toISOString();

async function waiting(input, mode, options = { events: { paid: z.object({ usd: z.number() }) } }) {
  const place = site();
  const model = scripted([[use("wait", input)], [say("done")]]);
  const tools = { wait: waitTool(options) };
  await place.start({ main: (ctx) => runners.generateText(withContext(ctx, { model, tools })) }, mode);
  await place.pass(50);
  const post = (data) => place.settled(place.session.post("paid", data));
  return { place, model, post };
}

describe.each(HELD_AND_LET_GO)("waitTool, %s", (how, mode) => {
  test.each([{}, { seconds: 3600 }, { until: IN_AN_HOUR }])(
    "gives the model an event that fits, with %j",
    async (limit) => {
      const { place, model, post } = await waiting({ event: "paid", ...limit }, mode);
      expect([await place.owned(), (await place.card()).waiting_topics]).toEqual([how === "held", ["paid"]]);
      await post({ usd: "ninety" });
      expect(model.prompts).toHaveLength(1);
      await post({ usd: 90 });
      expect([await place.outcome(), model.prompts.length]).toEqual([completed("done"), 2]);
      expect(model.saw()).toContain('{"event":"paid","data":{"usd":90}}');
    },
  );

  test.each([
    { seconds: 3600 },
    { until: IN_AN_HOUR },
    { event: "paid", seconds: 3600 },
    { event: "paid", until: IN_AN_HOUR },
  ])("ends at its time, and leaves a later event alone, with %j", async (input) => {
    const { place, model, post } = await waiting(input, mode);
    await place.pass(HOUR - 100);
    expect(model.prompts).toHaveLength(1);
    await place.pass(50);
    await post({ usd: 90 });
    expect([await place.outcome(), (await place.session.untaken()).length]).toEqual([completed("done"), 1]);
    expect(model.saw()).toContain("time_is_up");
  });
});

test.each([
  [{}, "Say what to wait for"],
  [{ seconds: 1, until: IN_AN_HOUR }, "not both"],
  [{ event: "refunded" }, "Invalid input"],
  [{ until: "tomorrow" }, "Invalid input"],
])("the mistake %j is the tool's error", async (input, text) => {
  const { place, model } = await waiting(input, {});
  expect(await place.outcome()).toEqual(completed("done"));
  expect(model.saw()).toContain(text);
});
