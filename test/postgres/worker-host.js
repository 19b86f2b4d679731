// A worker that runs until its stdin ends. It notes each run of a tool in the file `effects`, and prints the code of each error.
import { execFileSync } from "node:child_process";
import { appendFileSync, writeSync } from "node:fs";
import { text } from "node:stream/consumers";
import { startWorker } from "sealbox";
import { postgresStore } from "sealbox/postgres";

const { url, leaseMs, effects, maxSessions } = JSON.parse(process.argv[2]);
const store = postgresStore(url, { leaseMs });

/** Resolves with whether the tool ran, as opposed to being denied. */
async function run(ctx, tool, call) {
  try {
    await ctx.tool(tool, call, () => appendFileSync(effects, `${call}\n`), { callId: call });
    return true;
  } catch (error) {
    if (error.code !== "permission_denied") throw error;
    return false;
  }
}

const agents = {
  /** Its step blocks the event loop for as many milliseconds as its input says. */
  blocking: (ctx) =>
    ctx.step("block", () => {
      appendFileSync(effects, "blocked\n");
      execFileSync(process.execPath, ["-e", `setTimeout(() => {}, ${ctx.input})`]);
    }),
  /** For each mail until "end", runs a tool that needs an approval. */
  async clerk(ctx) {
    for await (const mail of ctx.receive({ redeliver: true })) {
      if (mail.text === "end") return;
      mail.reply((await run(ctx, "Charge", mail.text)) ? "ran" : "denied");
    }
  },
  /** Runs allowed tools one after another until it is cancelled, so that a commit is nearly always under way. */
  async busy(ctx) {
    for (let step = ctx.restored ?? 0; ; step++) {
      await run(ctx, "Read", `${ctx.input} step ${step}`);
      await ctx.checkpoint(step + 1);
    }
  },
};

const worker = await startWorker({
  store,
  agents,
  policy: { allow: ["Read"] },
  maxSessions,
  idleMs: 600_000,
  onError: ({ code }) => writeSync(1, `${code}\n`),
});
await text(process.stdin);
await worker.stop();
await store.close();
