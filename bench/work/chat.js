// What one more turn, one wake and one request cost in a long conversation, in the store's calls and in the bytes that they give.
import { openRuntime, storeClient } from "sealbox";
import { loadAiSdk } from "../../test/support/load-ai-sdk.js";
import { connect, withStore } from "../hosts.js";
import { check } from "../measure.js";

const { chatAgent, uiMessageStream } = await loadAiSdk();

/** A snapshot is saved every so many events, so each cost is a mean over more turns than lie between two. */
const SAMPLES = 40;
const READS = ["find", "events", "summaries", "sessions", "spentOnDays", "attachments"];

const model = {
  specificationVersion: "v3",
  provider: "anthropic",
  modelId: "claude-haiku-4-5",
  supportedUrls: {},
  doGenerate: () => Promise.reject(new Error("A chat streams.")),
  doStream: async () => ({
    stream: ReadableStream.from([
      { type: "text-start", id: "0" },
      { type: "text-delta", id: "0", delta: "answer ".repeat(50) },
      { type: "text-end", id: "0" },
      {
        type: "finish",
        finishReason: { unified: "stop" },
        usage: { inputTokens: { total: 900 }, outputTokens: { total: 50 } },
      },
    ]),
  }),
};

function counting(store, count) {
  for (const name of READS) {
    const read = store[name].bind(store);
    store[name] = async (...args) => {
      const result = await read(...args);
      count.queries++;
      count.bytes += JSON.stringify(result).length;
      return result;
    };
  }
  return store;
}

/** Takes a conversation to turn 100 and then to turn `turns`, and gives each cost there as a multiple of that at 100. */
export const growth = (kind, turns) =>
  withStore(kind, async (where) => {
    const [host, web] = [
      { queries: 0, bytes: 0 },
      { queries: 0, bytes: 0 },
    ];
    const [store, webStore] = [counting(connect(where), host), counting(connect(where), web)];
    const agents = { chat: chatAgent({ model, historyTurns: 20, steer: false }) };
    const handler = uiMessageStream({ agent: "chat", client: storeClient(webStore), authorize: () => ({}) });
    const open = () => openRuntime({ store, session: "s", agents });
    let runtime = await open();
    runtime.spawn("chat", { id: "chat" });
    let made = 0;
    const turn = () => runtime.agent("chat").ask(`question ${made++}`);
    const request = async (path, init) =>
      (await handler(new Request(`http://localhost/chat${path}`, init))).text();
    const post = () => {
      const messages = [{ id: `m${made++}`, role: "user", parts: [{ type: "text", text: "question" }] }];
      return request("", {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ id: "s", messages }),
      });
    };
    const costsAt = async (count) => {
      while (made < count) await turn();
      const costs = {};
      const measure = async (name, counter, work) => {
        const before = { ...counter };
        await work();
        for (const unit of ["queries", "bytes"])
          costs[`${name}, ${unit}`] =
            (costs[`${name}, ${unit}`] ?? 0) + (counter[unit] - before[unit]) / SAMPLES;
      };
      for (let i = 0; i < SAMPLES; i++) {
        await runtime.suspend();
        await measure("a wake", host, async () => {
          runtime = await open();
          runtime.agent("chat").resume();
          await turn();
        });
        await measure("a turn", host, () =>
          measure("a POST", web, async () => check((await post()).includes("answer answer"), true)),
        );
        await measure("a page of history", web, async () =>
          check(JSON.parse(await request("/s/messages?limit=20")).length, 40),
        );
      }
      return costs;
    };
    const [early, late] = [await costsAt(100), await costsAt(turns)];
    await runtime.suspend();
    await Promise.all([store.close(), webStore.close()]);
    for (const name in early)
      console.error(
        `  ${name}: ${Math.round(early[name])} at turn 100, ${Math.round(late[name])} at turn ${turns}`,
      );
    return Math.max(...Object.keys(early).map((name) => late[name] / early[name]));
  });
