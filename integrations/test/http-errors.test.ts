import { readFileSync } from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { generateText } from "ai";
import axios from "axios";
import OpenAI from "openai";
import { defineAgent } from "sealbox";
import { expect, test } from "vitest";
import { retryAfterMs } from "../../src/util/retry-after.ts";
import { durable, firstPending } from "../../test/support/durable.ts";
import { listen } from "../../test/support/serving.ts";

const apiKey = "swordfish-key";
const headers = { Authorization: `Bearer ${apiKey}` };
const refusal = () =>
  Response.json(
    { error: { message: `Incorrect API key provided: ${apiKey}`, type: "rate_limit" } },
    { status: 429, headers: { "retry-after": "0", "set-cookie": "sid=catfish" } },
  );

/** Each makes the call, and reads the status as its users do. */
const CLIENTS = {
  axios: [
    (url) => axios.post(`${url}/?key=tunafish`, { password: "dogfish" }, { headers, proxy: false }),
    (error) => error.response.status,
  ],
  "a thrown Response": [
    async (url) => Promise.reject(await fetch(url, { headers })),
    (error) => error.status,
  ],
  OpenAI: [
    (baseURL) => new OpenAI({ apiKey, baseURL, maxRetries: 0 }).models.list(),
    (error) => error.headers.get("retry-after") && error.status,
  ],
  Anthropic: [
    (baseURL) => new Anthropic({ apiKey, baseURL, maxRetries: 0 }).models.list(),
    (error) => error.status,
  ],
  "the AI SDK": [
    (url) =>
      generateText({
        model: createOpenAI({ apiKey, baseURL: `${url}/?key=tunafish&` })("m"),
        prompt: "hi",
        maxRetries: 1,
      }),
    (error) => error.lastError.statusCode,
  ],
};

test.each(Object.entries(CLIENTS))(
  "an error of %s leaves no secret in the store, and keeps its status and Retry-After for a replay",
  async (_, [call, statusOf]) => {
    const { url } = await listen({ fetch: refusal });
    const seen = [];
    const caller = defineAgent({
      name: "caller",
      async run(ctx) {
        const error = await ctx.step("call", () => call(url)).catch((thrown) => thrown);
        seen.push([statusOf(error), retryAfterMs(error, 0)]);
        await ctx.spawn(() => call(url), { id: "child" }).wait();
        await ctx.request({ kind: "plan", title: "Go on?", body: "" });
      },
    });
    const { open, file, log } = durable(undefined, { agents: [caller] });
    const first = await open();
    first.spawn("caller", { id: "a" });
    const { id } = await firstPending(first);
    await first.suspend();
    expect((await log()).map(({ message }) => message.kind)).toContain("failed");
    expect([file, `${file}-wal`].map((each) => readFileSync(each, "latin1")).join("")).not.toContain("fish");
    const next = await open();
    await next.inbox.answer(id, { behavior: "allow" });
    next.resumeAll();
    await next.agent("a").result();
    expect(seen).toEqual([
      [429, 0],
      [429, 0],
    ]);
  },
);
