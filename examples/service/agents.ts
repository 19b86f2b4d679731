import { type Context, defineAgent, type WorkerOptions } from "sealbox";
import * as z from "zod";

export const options: Partial<WorkerOptions> = {
  policy: {
    allow: ["Refund"],
    approvals: [
      {
        when: "Refund(usd:>500)",
        inbox: "managers",
        count: 2,
        escalate: [{ afterMs: 3_600_000, inbox: "directors" }],
      },
    ],
  },
  limiters: { model: { concurrency: 4, perMinute: 600 } }, // for all tenants and workers together
  scopeBudget: { usd: 20, per: "month" }, // for each tenant
};

/** Stands in for your model call. It costs a cent. */
function askModel(ctx: Context, name: string, answer: string): Promise<string> {
  const route = { provider: "anthropic", model: "claude-haiku-4-5" };
  const call = () => {
    ctx.usage({ route, usage: { input_tokens: 8000, output_tokens: 400 } });
    return answer;
  };
  return ctx.step(name, call, { limiter: "model", retry: { attempts: 3 } });
}

export const claim = defineAgent({
  name: "claim",
  input: z.object({ usd: z.number().positive() }),
  async run(ctx) {
    await askModel(ctx, "assess", "The claim is sound.");
    const { intact } = await ctx.waitFor("returned", { schema: z.object({ intact: z.boolean() }) });
    if (!intact) return "The parcel came back damaged.";
    return ctx.tool("Refund", ctx.input, ({ usd }) => {
      console.log(`Paid $${usd} for ${ctx.scope} ${ctx.session}`);
      return `Refunded $${usd}.`;
    });
  },
});

// With the AI SDK, this is chatAgent({ name: "support", model, limiter: "model" }).
const support = defineAgent({
  name: "support",
  async run(ctx) {
    for await (const mail of ctx.receive({ redeliver: true }))
      mail.reply(await askModel(ctx, "answer", `${ctx.scope} will look into "${mail.text}".`));
  },
});

const digest = defineAgent({ name: "digest", run: (ctx) => askModel(ctx, "write", "A quiet day.") });

export const agents = [claim, support, digest];
