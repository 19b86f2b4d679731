// A host that opens sessions, or takes them over, and runs each to its end. Every line that it prints is an acknowledgement.
import { appendFileSync, writeSync } from "node:fs";
import { openRuntime } from "sealbox";
import { postgresStore } from "sealbox/postgres";

const { url, leaseMs, sessions, steps, effects } = JSON.parse(process.argv[2]);
const say = (fact) => writeSync(1, `${JSON.stringify(fact)}\n`);
const store = postgresStore(url, { leaseMs });

async function work(ctx) {
  for (let step = ctx.restored ?? 0; step < steps; step++) {
    const call = `${ctx.input} ${step}`;
    ctx.usage({
      source_id: call,
      route: { provider: "p", model: "m" },
      usage: { input_tokens: 1, output_tokens: 0 },
    });
    await ctx.tool("T", call, () => appendFileSync(effects, `${call}\n`), { callId: call });
    await ctx.checkpoint(step + 1);
  }
}

async function run(session) {
  const onError = ({ code }) => say({ error: code });
  const runtime = await openRuntime({ store, session, agents: { work }, onError });
  const { status } = await runtime.spawn("work", { id: "a", input: session }).wait();
  await runtime.close().catch(() => {});
  say({ session, status });
}

await Promise.all((sessions ?? (await store.orphans()).map(({ session }) => session)).map(run));
await store.close();
