// Owns one session until it is killed or the work is done. Every line that it prints is an acknowledgement.
import { appendFileSync, writeSync } from "node:fs";
import { openRuntime } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";

const [file, session, effects, steps] = process.argv.slice(2);
const say = (fact) => writeSync(1, `${JSON.stringify(fact)}\n`);

async function lane(ctx) {
  for (let step = ctx.restored ?? 0; step < Number(steps); step++) {
    const call = `${ctx.id}-${step}`;
    ctx.usage({
      source_id: call,
      route: { provider: "p", model: "m" },
      usage: { input_tokens: step + 1, output_tokens: 0 },
      cost_usd: 0.01,
    });
    await ctx
      .tool(step % 2 ? "Asked" : "Free", call, () => appendFileSync(effects, `${call}\n`), { callId: call })
      .catch(() => {});
    if (step % 3 === 2) await ctx.checkpoint(step + 1);
  }
}

const top = (ctx) => Promise.all(["x", "y"].map((id) => ctx.spawn("lane", { id }).result()));
const store = sqliteStore(file);
say({ opening: true });
const runtime = await openRuntime({ store, session, agents: { top, lane }, policy: { allow: ["Free"] } });
void (async () => {
  for await (const { id } of runtime.inbox.pending()) {
    const { ok, request } = await runtime.inbox.answer(id, { behavior: "allow" }, { by: "owner" });
    if (ok) say({ answered: request });
  }
})();
await runtime.spawn("top", { id: "top" }).result();
await runtime.close();
await store.close();
