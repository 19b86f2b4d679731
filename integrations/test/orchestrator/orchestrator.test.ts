import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { install } from "../../../test/support/guide.ts";

const say = (text) => ({ type: "text", text });
const use = (name, input = {}) => ({ type: "tool_use", name, input });

function eventsOf(id, model, content) {
  const usage = { input_tokens: 400, cache_read_input_tokens: 600, output_tokens: 50 };
  const block = ({ type, text, name, input }, index) => [
    {
      ...{ type: "content_block_start", index },
      content_block:
        type === "text" ? { type, text: "" } : { type, id: `toolu_${id}_${index}`, name, input: {} },
    },
    {
      ...{ type: "content_block_delta", index },
      delta:
        type === "text"
          ? { type: "text_delta", text }
          : { type: "input_json_delta", partial_json: JSON.stringify(input) },
    },
    { type: "content_block_stop", index },
  ];
  const stop_reason = content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
  return [
    { type: "message_start", message: { id: `msg_${id}`, role: "assistant", model, content: [], usage } },
    ...content.flatMap(block),
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
}

/** Anthropic's Messages API on loopback. `script` holds the replies of each conversation, by its first message. */
async function mockProvider(script) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const { model, messages } = body;
    const reply =
      script[messages[0].content[0].text][messages.filter(({ role }) => role === "assistant").length];
    response.setHeader("content-type", "text/event-stream");
    for (const event of eventsOf(requests.push(body), model, reply))
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    return once(server.close(), "close");
  });
  return { requests, url: `http://127.0.0.1:${server.address().port}/v1` };
}

/** Runs the example in a small repository, as its comment says, with these lines typed. */
async function run(worker, typed) {
  const folder = install(["integrations/node_modules/ai", "integrations/node_modules/@ai-sdk/anthropic"]);
  const cwd = path.join(folder, "repo");
  mkdirSync(cwd);
  cpSync(
    path.join(import.meta.dirname, "../../../examples/adapters/orchestrator.ts"),
    `${cwd}/orchestrator.ts`,
  );
  const files = { "a.md": "teh first", "b.md": "teh second", ".env": "hidden-1", "../outside": "hidden-2" };
  for (const [name, text] of Object.entries(files)) writeFileSync(path.join(cwd, name), text);
  const lead = [
    [use("start_agent", { agent: "worker", input: "work" })],
    [use("wait_for_agents")],
    [say("Over.")],
  ];
  const { requests, url } = await mockProvider({ "fix typos": lead, work: [...worker, [say("I am done.")]] });
  const env = { ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: url, SEALBOX_STORE: `${cwd}/.sealbox` };
  const command = [
    `${folder}/node_modules/.bin/sealbox`,
    "run",
    "--approve",
    "prompt",
    "orchestrator.ts",
    "fix",
    "typos",
  ];
  const running = promisify(execFile)(process.execPath, command, { cwd, env });
  running.child.stdin.end(typed);
  const read = (name) => readFileSync(path.join(cwd, name), "utf8");
  return { ...(await running), requests, read, sent: JSON.stringify(requests) };
}

test("a worker reads freely and writes only what the user allows, and its lead gets its result", async () => {
  const { stdout, requests, read, sent } = await run(
    [
      [use("List", { directory: "." }), use("Read", { file_path: "a.md" })],
      [use("Write", { file_path: "a.md", content: "the first" })],
      [use("Write", { file_path: "b.md", content: "the second" })],
    ],
    "y\nn leave b alone\n",
  );
  expect([stdout.trim(), read("a.md"), read("b.md")]).toEqual(["Over.", "the first", "teh second"]);
  for (const words of ["teh first", "leave b alone"]) expect(sent).toContain(words);
  expect(requests.at(-1).messages.at(-1).content).toMatchObject([
    { type: "tool_result" },
    { type: "text", text: expect.stringMatching(/^\[News of the agent "worker-1".*\n> I am done\.$/s) },
  ]);
});

test("secrets are denied, and a read outside the repository asks", async () => {
  const { stderr, sent } = await run(
    [[use("Read", { file_path: ".env" }), use("Read", { file_path: "../outside" })]],
    "n\n",
  );
  expect(stderr).toContain("../outside");
  expect(sent).not.toContain("hidden");
});
