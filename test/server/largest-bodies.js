// Posts the bodies that cost a handler the most memory, and prints what became of each. Run it with a small heap:
// node --max-old-space-size=256 largest-bodies.js http|ag-ui|ai-sdk STORE_FILE
import { defineAgent, startWorker, storeClient } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";
import * as z from "zod";

const [kind, file] = process.argv.slice(2);
const BYTES = 9 * 1024 * 1024 - 1000;
const VALUES = 249_000;

const list = (item, count) => `[${Array(count).fill(item).join()}]`;
const keyed = (count, each) => Array.from({ length: count }, (_, index) => each(`"key-${index}"`)).join();

/** Each is at the limit on bytes, on values or on nesting, or far past one of the last two. */
const FILLINGS = {
  "too many numbers": () => list("0", Math.floor(BYTES / 2)),
  "too many objects": () => list("{}", Math.floor(BYTES / 3)),
  "too deep": () => "[".repeat(BYTES / 2) + "]".repeat(BYTES / 2),
  deep: () => "[".repeat(1000) + "]".repeat(1000),
  numbers: () => list("0", VALUES),
  objects: () => `[${keyed(VALUES / 2, (key) => `{${key}:"${"x".repeat(50)}"}`)}]`,
  keys: () => `{${keyed(VALUES, (key) => `${key}:0`)}}`,
  text: () => `"€${"x".repeat(BYTES)}"`,
};

const store = sqliteStore(file);
const row = z.object(Object.fromEntries([..."abcdefghij"].map((name) => [name, z.string()])));
const rows = defineAgent({ name: "rows", input: z.array(row), run() {} });
const chat = defineAgent({
  name: "chat",
  async run(ctx) {
    for await (const mail of ctx.receive({ redeliver: true })) mail.reply("ok");
  },
});
const worker = await startWorker({ store, agents: [chat, rows] });
const client = storeClient(store);
await client.session("s").enqueue("chat", { id: "chat" });
const options = { client, authorize: () => ({}) };

/** For each handler, a path and a body for each field. `$` stands for the filling. */
const HANDLERS = {
  async http() {
    const { createApp } = await import("sealbox/server");
    const agents = "/api/sessions/s/agents";
    return [
      createApp({ ...options, agents: [rows] }).fetch,
      [agents, '{"name":"chat","enqueue":true,"input":$}'],
      [agents, '{"name":"rows","enqueue":true,"input":$}'],
      [agents, '{"name":"chat","enqueue":true,"tags":$}'],
      [agents, "$"],
      [`${agents}/chat/mail`, '{"text":$}'],
      [`${agents}/chat/mail`, '{"text":"hi","attachments":$}'],
      [`${agents}/chat/resume`, '{"input":$}'],
      ["/api/requests/req_1/answer", '{"behavior":"allow","answers":$}'],
    ];
  },
  async "ag-ui"() {
    const { agUiHandler } = await import("sealbox/ag-ui");
    const run = (fields) => ["/", `{"threadId":"s","runId":"r",${fields}}`];
    return [
      agUiHandler({ ...options, agent: "chat" }),
      run('"messages":$'),
      run('"messages":[{"id":"m","role":"user","content":$}]'),
      run('"messages":[],"resume":$'),
      run('"messages":[],"state":{"mine":$}'),
    ];
  },
  async "ai-sdk"() {
    const { uiMessageStream } = await import("sealbox/ai-sdk");
    const post = (fields) => ["/", `{"id":"s","messages":[{"id":"m","role":"user",${fields}}]}`];
    return [
      uiMessageStream({ ...options, agent: "chat" }),
      ["/", '{"id":"s","messages":$}'],
      post('"parts":$'),
      post('"parts":[{"type":"text","text":$}]'),
      post('"parts":[{"type":"text","text":"hi"}],"metadata":$'),
    ];
  },
};

const [handle, ...posts] = await HANDLERS[kind]();
const statuses = {};
for (const [name, make] of Object.entries(FILLINGS)) {
  const filling = make();
  statuses[name] = [];
  for (const [path, template] of posts) {
    const body = template.split("$").join(filling);
    const headers = { "content-type": "application/json" };
    const response = await handle(new Request(`http://localhost${path}`, { method: "POST", headers, body }));
    await response.arrayBuffer();
    statuses[name].push(response.status);
  }
}
await worker.stop();
await store.close();
console.log(JSON.stringify(statuses));
