import { describe, expect, test } from "vitest";
import { faultOf, judgeReplay } from "./judge.js";
import { play } from "./play.js";
import { generate } from "./programs.js";
import { compile, shrink, sourceOf } from "./source.js";

const seeds = (from, count) => Array.from({ length: count }, (_, i) => from + i);

test.each(seeds(0, 20).map((n) => 25 * n + 1))(
  "25 programs from seed %i do the same held, let go at every wait, and deployed",
  async (from) => {
    for (const seed of seeds(from, 25)) await judgeReplay(seed);
  },
);

test("the programs are deterministic: held twice, with other luck, they do the same", async () => {
  for (const seed of seeds(1, 100))
    expect((await faultOf(sourceOf(generate(seed)), seed, ["held"]))?.fault, `seed ${seed}`).toBeUndefined();
});

test("the sample has every part of ctx that it is there for", () => {
  const all = seeds(1, 500)
    .map((seed) => sourceOf(generate(seed)))
    .join("\n");
  const verbs = "tool permit request notify step sleep spawn map race outcomes checkpoint receive takeMail";
  const wanted = [
    ...`${verbs} usage text emit progress todo`.split(" ").map((verb) => `ctx.${verb}(`),
    ...[".ask(", ".send(", ".cancel(", "redeliver", "timeoutMs", "deadlineMs", "retry", "idempotent"],
    ...["Promise.all", "Promise.race", "delay()", "await null", "defineAgent"],
  ];
  expect(wanted.filter((words) => !all.includes(words))).toEqual([]);
});

describe("the judge", () => {
  const ASK = 'await ctx.request({ kind: "question", questions: [{ id: "q", text: "top/main.1" }] });';
  const programOf = (...lines) => ({
    main: { name: "main", defined: true, body: [{ statements: lines.map((line) => [line]) }] },
  });
  const judge = async (program, modes) => (await faultOf(sourceOf(program), 1, modes))?.fault;

  test("passes a sound program, which it does let go and deploy", async () => {
    const source = sourceOf(programOf(...Array(8).fill(ASK)));
    const opened = async (mode) =>
      (await play({ source, seed: 1, makeAgents: compile(source) }, mode, 1)).opened;
    expect(await faultOf(source, 1)).toBeUndefined();
    expect([await opened("held"), await opened("let go")]).toEqual([1, 9]);
    expect(await opened("deployed")).toBeGreaterThan(1);
  });

  test.each([
    ["an effect outside ctx", ['await effect({ at: at("main.2") });', ASK], /the effects of top\/main/],
    [
      "a bill that follows the clock",
      [
        'ctx.usage(usage(at("main.2"), 1));',
        "const began = now();",
        ASK,
        'if (began) ctx.usage(usage(at("main.3"), 1));',
      ],
      /token_usage/,
    ],
    ["an outcome that follows the clock", ["seen.push(now());", ASK], /the outcome/],
    ["a session that is kept", [`await ctx.tool("Read", {}, async () => { ${ASK} });`], /kept the session/],
    ["a call that is refused", ['await got(ctx.sleep("never"));'], /threw invalid/],
  ])("fails %s", async (_, lines, fault) => {
    expect(await judge(programOf(...lines))).toMatch(fault);
  });

  test("shrinks a program to the statements that make it fail", async () => {
    const program = programOf("await null;", "seen.push(now());", "await delay();", ASK, ASK);
    await shrink(program, () => judge(program));
    expect(program.main.body).toEqual(programOf("seen.push(now());", ASK).main.body);
  });
});
