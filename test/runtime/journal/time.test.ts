import { describe, expect, test } from "vitest";
import { completed, HELD, HELD_AND_LET_GO, HOUR, question, site } from "./site.ts";

const orTimeout = (promise) => promise.catch((error) => error.code);

/** Each waits an hour for a mail, and gives the mail's text or "timeout". */
const WAITS_FOR_MAIL = [
  [
    "a race with a sleep",
    (ctx) =>
      Promise.race([
        ctx
          .receive({ redeliver: true })
          .next()
          .then(({ value }) => value.text),
        ctx.sleep("patience", HOUR).then(() => "timeout"),
      ]),
  ],
  [
    "a timeoutMs",
    (ctx) =>
      orTimeout(
        ctx
          .receive({ timeoutMs: HOUR })
          .next()
          .then(({ value }) => value.text),
      ),
  ],
];

describe.each(WAITS_FOR_MAIL)("mail against %s", (_, wait) => {
  const agentsOf = ({ tool }) => ({
    async main(ctx) {
      const got = await wait(ctx);
      await tool(ctx, "Read", got === "timeout" ? "void" : "ship", { callId: got });
      await question(ctx);
      return got;
    },
  });

  test("takes one branch when the timer wins and the mail comes during a later wait", async () => {
    const place = site();
    await place.start(agentsOf(place));
    await place.pass(HOUR);
    await place.send("paid");
    await place.answer();
    expect([await place.outcome(), place.ran]).toEqual([completed("timeout"), ["Read void"]]);
  });

  test.each([
    ["loses if it is stored after the due time", HOUR + 1, "timeout", "Read void"],
    ["wins if it is stored before the due time", HOUR - 1, "paid", "Read ship"],
  ])("%s, however late a worker comes", async (_, ms, value, effect) => {
    const place = site();
    await place.start(agentsOf(place));
    await place.stop();
    await place.pass(ms);
    await place.send("paid");
    await place.pass(5 * HOUR);
    await place.worker(agentsOf(place));
    await place.answer();
    expect([await place.outcome(), place.ran]).toEqual([completed(value), [effect]]);
  });
});

test.each([
  ["loses if it is stored after the due time", HOUR + 1, "timer"],
  ["wins if it is stored before the due time", HOUR - 1, "answer"],
])("an answer against a sleep %s, however late a worker comes", async (_, ms, value) => {
  const { start, stop, pass, answer, worker, outcome } = site();
  const main = (ctx) =>
    Promise.race([question(ctx).then(() => "answer"), ctx.sleep("patience", HOUR).then(() => "timer")]);
  await start({ main });
  await stop();
  await pass(ms);
  await answer();
  await pass(5 * HOUR);
  await worker({ main });
  expect(await outcome()).toEqual(completed(value));
});

describe.each(HELD_AND_LET_GO)("for an agent that is %s, a deploy does not move", (_, options) => {
  const options1h = { timeoutMs: HOUR };
  const idle = (ctx) =>
    ctx
      .receive()
      .next()
      .then(() => ctx.sleep("long", 100 * HOUR));
  const child = (ctx) => ctx.spawn("idle", { detached: true });

  test.each([
    ["the end of a sleep", (ctx) => ctx.sleep(HOUR).then(() => "timeout")],
    ["the time-out of receive", (ctx) => ctx.receive(options1h).next()],
    ["the time-out of result", (ctx) => child(ctx).result(options1h)],
    ["the time-out of wait", (ctx) => child(ctx).wait(options1h)],
    ["the time-out of ask", (ctx) => child(ctx).ask("hello", options1h)],
    ["the time-out of outcomes", (ctx) => child(ctx) && ctx.outcomes(options1h).next()],
    ["the expiry of a question", (ctx) => question(ctx, "Go on?", options1h).then(() => "timeout")],
    [
      "a child's deadline",
      (ctx) =>
        ctx
          .spawn("idle", { deadlineMs: HOUR })
          .wait()
          .then(({ stopped_by }) => stopped_by === "deadline" && "timeout"),
    ],
  ])("%s", async (_, wait) => {
    const { start, pass, deploy, outcome, card } = site();
    const agents = { idle, main: (ctx) => orTimeout(wait(ctx)) };
    await start(agents, options);
    await pass(HOUR / 2);
    await deploy(agents, options);
    await pass(HOUR / 2 - 1);
    expect((await card()).ended_at).toBeUndefined();
    await pass(1);
    expect(await outcome()).toEqual(completed("timeout"));
  });
});

test("a wait that timed out does so again in a replay, though the child has ended since", async () => {
  const { start, pass, deploy, answer, outcome } = site();
  const agents = {
    slow: (ctx) => ctx.sleep("work", 2 * HOUR).then(() => "late"),
    async main(ctx) {
      const slow = ctx.spawn("slow", { id: "slow" });
      const got = [await orTimeout(slow.result({ timeoutMs: HOUR })), await slow.result()];
      await question(ctx);
      return got;
    },
  };
  await start(agents, HELD);
  await pass(HOUR);
  await pass(HOUR);
  await deploy(agents);
  await answer();
  expect(await outcome()).toEqual(completed(["timeout", "late"]));
});
