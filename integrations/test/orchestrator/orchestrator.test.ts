import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { PassThrough, Writable } from "node:stream";
import { json } from "node:stream/consumers";
import { createAnthropic } from "@ai-sdk/anthropic";
import { expect, onTestFinished, test } from "vitest";
import { orchestrate } from "../../../examples/adapters/orchestrator.ts";
import { scratch } from "../../../test/support/files.ts";

const say = (text) => ({ type: "text", text });
const use = (name, input) => ({ type: "tool_use", name, input });

/** Anthropic's Messages API on loopback. `script` holds the replies of each conversation, by its first message. */
async function mockModel(script) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { model, messages } = await json(request);
    const id = requests.push({ key: request.headers["x-api-key"], url: request.url, messages });
    const replies = script[messages[0].content[0].text];
    const content = replies[messages.filter(({ role }) => role === "assistant").length].map((block, i) =>
      block.type === "tool_use" ? { ...block, id: `toolu_${id}_${i}` } : block,
    );
    const stop_reason = content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
    const usage = { input_tokens: 400, cache_read_input_tokens: 600, output_tokens: 50 };
    response.setHeader("content-type", "application/json");
    response.end(
      JSON.stringify({
        type: "message",
        role: "assistant",
        id: `msg_${id}`,
        model,
        content,
        stop_reason,
        usage,
      }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    return once(server.close(), "close");
  });
  const baseURL = `http://127.0.0.1:${server.address().port}/v1`;
  return { requests, model: createAnthropic({ baseURL, apiKey: "dummy" })("claude-sonnet-4-5") };
}

/** Runs the example on a small repository. `person` sees each thing printed, and may type a line. */
async function run(script, person, signal) {
  const root = path.join(scratch(), "repo");
  mkdirSync(path.join(root, "docs"), { recursive: true });
  const files = {
    "docs/a.md": "teh first",
    "b.md": "teh second",
    ".env": "hidden-1",
    "../outside": "hidden-2",
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(path.join(root, name), text);
  const { model, requests } = await mockModel(script);
  const [input, printed] = [new PassThrough(), []];
  const output = new Writable({
    write(chunk, _, done) {
      printed.push(String(chunk));
      const line = person(String(chunk), input);
      if (line) input.write(`${line}\n`);
      done();
    },
  });
  const outcome = await orchestrate({ model, root, task: "fix typos", input, output, signal });
  const read = (name) => existsSync(path.join(root, name)) && readFileSync(path.join(root, name), "utf8");
  return { outcome, requests, read, sent: JSON.stringify(requests), printed: printed.join("") };
}

const fix = (file_path, content) => [
  [use("List", { directory: "." }), use("List", { directory: "docs" }), use("Read", { file_path })],
  [use("Write", { file_path, content })],
  [say(`finished ${file_path}`)],
];
const alone = (...calls) => ({
  "fix typos": [[use("worker", { task: "work" })], [say("over")]],
  work: [calls, [say("gave up")]],
});

test("workers read freely, write only what the user allows, and the bill is the provider's", async () => {
  const script = {
    "fix typos": [
      [use("ask", { question: "Which spelling?" })],
      [use("worker", { task: "fix a" }), use("worker", { task: "fix b" })],
      [say("One file fixed.")],
    ],
    "fix a": fix("docs/a.md", "the first"),
    "fix b": fix("b.md", "the \u001b[2Jsecond"),
  };
  const person = (text) => {
    if (text.includes("Which spelling?")) return "British";
    if (text.includes("wants to")) return text.includes("docs/a.md") ? "y" : "leave b alone";
  };
  const { outcome, requests, read, sent, printed } = await run(script, person);
  expect(outcome).toMatchObject({ status: "completed", value: "One file fixed." });
  expect([read("docs/a.md"), read("b.md")]).toEqual(["the first", "teh second"]);
  expect(printed.match(/wants to \w+/g)).toEqual(["wants to Write", "wants to Write"]);
  for (const words of ["British", "teh first", "leave b alone", "finished b.md"])
    expect(sent).toContain(words);
  expect(requests).toMatchObject(Array(9).fill({ key: "dummy", url: "/v1/messages" }));
  // Each call: 400 input tokens at $3 a million, 600 cached at $0.30 and 50 output at $15.
  expect(printed).toContain("9 model calls, $0.0192");
  expect(printed).toContain("the \\u{1b}[2Jsecond");
});

test("secrets are denied, a read outside the repository asks, and closed input denies", async () => {
  const script = alone(use("Read", { file_path: ".env" }), use("Read", { file_path: "../outside" }));
  const { outcome, sent, printed } = await run(
    script,
    (text, input) => void (text.includes("wants to") && input.end()),
  );
  expect([outcome.status, printed.match(/file_path: .*/g)]).toEqual(["completed", ["file_path: ../outside"]]);
  expect(sent).not.toContain("hidden");
});

test("an interrupt at the prompt writes nothing and calls the model no more", async () => {
  const stop = new AbortController();
  const script = alone(use("Write", { file_path: "new.md", content: "x" }));
  const { outcome, requests, read } = await run(
    script,
    (text) => text.includes("wants to") && stop.abort(),
    stop.signal,
  );
  expect([outcome.status, requests.length, read("new.md")]).toEqual(["cancelled", 2, false]);
});
