// A worker with one of two releases of the code. It notes in a file what its agents really do and see.
import { appendFileSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent, startWorker } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";

const [file, notes, given] = process.argv.slice(2);
const release = Number(given);
const note = (ctx, what, value) =>
  appendFileSync(notes, `${JSON.stringify({ session: ctx.input.session, what, value })}\n`);
/** The second release renames each agent. Both have one version, so that either resumes the other's, as a rollback needs. */
const define = (name, run) =>
  defineAgent({ name: `${name}-${release}`, aliases: [`${name}-${3 - release}`], run });

/** A step with another value each time that it runs. */
async function draw(ctx, id, options, check = () => {}) {
  const run = async () => {
    await check();
    return Math.random();
  };
  const value = await ctx.step(id, run, options);
  note(ctx, `saw ${ctx.id} ${id} ${options?.input ?? ""}`, value);
  return value;
}

const lane = define("lane", async (ctx) => {
  let tries = 0;
  const failFirst = async () => {
    note(ctx, "limited call starts", process.pid);
    await sleep(3);
    note(ctx, "limited call ends", process.pid);
    if (tries++ === 0 && Math.random() < 0.5) throw new Error("It is busy.");
  };
  for (let round = ctx.restored ?? 0; round < 4; round++) {
    const call = `${ctx.id}-${round}`;
    await draw(
      ctx,
      `fetch-${round}`,
      { input: release, limiter: "api", retry: { attempts: 50, delayMs: 15 } },
      failFirst,
    );
    const dueAt = await ctx.step(`time-${round}`, () => Date.now() + 30);
    await ctx.sleep(`nap-${round}`, new Date(dueAt));
    note(ctx, "late by", Date.now() - dueAt);
    await ctx.tool("Charge", call, () => note(ctx, `ran ${call}`), { callId: call });
    if (round % 2) await ctx.checkpoint(round + 1);
  }
});

const desk = define("desk", async (ctx) => {
  for await (const mail of ctx.receive({ redeliver: true })) {
    if (mail.text === "stop") return;
    mail.reply(`${mail.text}: ${await draw(ctx, mail.id)}`);
  }
});

const top = define("top", (ctx) => ctx.map([ctx.input, ctx.input], lane, { id: "lanes" }));

const chore = define("chore", (ctx) =>
  ctx.step("work", async () => {
    note(ctx, "chore starts", `${process.pid} ${ctx.input.session}`);
    await sleep(10);
    note(ctx, "chore ends", `${process.pid} ${ctx.input.session}`);
  }),
);

const store = sqliteStore(file);
const worker = await startWorker({
  store,
  agents: [top, lane, desk, chore],
  maxPerScope: 1,
  limiters: { api: { concurrency: 1 } },
  idleMs: 10,
  onOpen: () => writeSync(1, "took a session\n"),
});
process.once("SIGTERM", () => worker.stop().then(() => store.close()));
