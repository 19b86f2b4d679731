import { setTimeout } from "node:timers/promises";
import { tool } from "ai";
import { chatAgent } from "sealbox/ai-sdk";
import { z } from "zod";
import { model } from "./model.ts";

const inputSchema = z.object({ order: z.number() });

export const support = chatAgent({
  model,
  instructions: "You help the customers of a shop with their orders.",
  // Tiny, so that you can watch old turns give way. Leave it out for a real model.
  contextTokens: 4000,
  compact: true,
  tools: {
    findOrder: tool({
      description: "Look up an order",
      inputSchema,
      execute: ({ order }) => ({ order, status: "delivered" }),
    }),
    trace: tool({
      description: "Ask the carrier where a parcel is. It is slow.",
      inputSchema,
      execute: ({ order }, { abortSignal: signal }) =>
        setTimeout(20_000, { order, at: "the depot" }, { signal }),
    }),
    refund: tool({
      description: "Refund an order",
      inputSchema,
      execute({ order }) {
        console.log(`Refunded order ${order}`);
        return { refunded: order };
      },
    }),
    voucher: tool({ description: "Give a voucher for an order", inputSchema, execute: () => ({ usd: 10 }) }),
    // It has no `execute`, so the page runs it.
    timeZone: tool({ description: "The customer's time zone", inputSchema: z.object({}) }),
  },
});
