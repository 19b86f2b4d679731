import fc from "fast-check";
import { createRuntime } from "sealbox";
import { mcpGate } from "sealbox/mcp";
import { checkLog } from "sealbox/testing";
import { expect, onTestFinished, test } from "vitest";

const tick = () => new Promise((resolve) => setImmediate(resolve));

function transport() {
  const end = { got: [], start: async () => {}, close: async () => {} };
  end.send = async (message) => void end.got.push(message);
  end.say = (message) => {
    end.onmessage({ jsonrpc: "2.0", ...message });
    return tick();
  };
  return end;
}

async function gate({ runtime: settings, ...options } = {}) {
  const [client, server, log] = [transport(), transport(), []];
  const runtime = createRuntime(settings);
  runtime.mailbox.subscribe((envelope) => void log.push(envelope), { after: 0 });
  onTestFinished(() => runtime.close());
  const agent = runtime.spawn(mcpGate({ name: "s", client, server, ...options }));
  await tick();
  const pending = () => runtime.inbox.list().filter(({ status }) => status === "pending");
  const answer = (given) => runtime.inbox.answer(pending()[0].id, given).then(tick);
  const call = (id, params) => client.say({ id, method: "tools/call", params: { name: "t", ...params } });
  return { client, server, runtime, agent, log, pending, answer, call };
}

const ALLOW = { behavior: "allow" };

test("X1 in any order of events, the server gets only calls that were allowed and still wanted, each once", async () => {
  const step = fc.tuple(
    fc.constantFrom("call", "call", "allow", "deny", "cancel", "respond"),
    fc.nat(2),
    fc.boolean(),
  );
  const property = fc.asyncProperty(fc.array(step, { maxLength: 30, size: "max" }), async (steps) => {
    const { client, server, runtime, log, pending, call } = await gate();
    const [open, allowed, withheld] = [new Map(), new Set(), new Set()];
    const arrived = () => server.got.flatMap(({ params }) => params.arguments?.n ?? []);
    for (const [n, [kind, id, pause]] of steps.entries()) {
      const request = pending()[id];
      if (kind === "call" && !open.has(id)) void call(id, { arguments: { n } }, open.set(id, n));
      if ((kind === "allow" || kind === "deny") && request) {
        if (kind === "allow") allowed.add(request.input.n);
        void runtime.inbox.answer(request.id, { behavior: kind });
      }
      if (kind === "cancel" && open.has(id)) {
        if (!arrived().includes(open.get(id))) withheld.add(open.get(id));
        void client.say({ method: "notifications/cancelled", params: { requestId: id } }, open.delete(id));
      }
      if (kind === "respond" && arrived().includes(open.get(id)))
        void server.say({ id, result: {} }, open.delete(id));
      if (pause) await tick();
    }
    await tick();
    expect(arrived().toSorted()).toEqual([...allowed].filter((n) => !withheld.has(n)).sort());
    await runtime.close();
    const count = (kind) => log.filter(({ message }) => message.kind === kind).length;
    expect([checkLog(log), count("tool_call_completed")]).toEqual([undefined, count("tool_call_started")]);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a response that requires input lets one repeat of that very call go on unasked", async () => {
  const { server, pending, answer, call } = await gate();
  const [mine, retry] = [{ arguments: { a: 1 } }, { requestState: "state", inputResponses: {} }];
  await call(1, mine);
  await answer(ALLOW);
  await server.say({ id: 1, result: { resultType: "input_required", requestState: "state" } });
  await call(2, { ...retry, arguments: { a: 2 } });
  await call(3, { ...retry, ...mine, name: "other" });
  await call(4, { ...retry, ...mine, requestState: "another" });
  await call(5, { ...retry, ...mine });
  await call(6, { ...retry, ...mine });
  expect([server.got.map(({ id }) => id), pending().length]).toEqual([[1, 5], 4]);
});

test("the id of an open request is refused, and the id of an answered one asks anew", async () => {
  const { client, server, pending, answer, call } = await gate();
  await call(1);
  await call(1, { name: "other" });
  expect(client.got).toMatchObject([{ id: 1, error: { code: -32600 } }]);
  await answer(ALLOW);
  await server.say({ id: 1, result: { content: [] } });
  await call(1);
  expect([server.got.length, pending().length]).toEqual([1, 1]);
});

test("a claim to be read-only lapses when the server says that its tools have changed", async () => {
  const { client, server, pending, call } = await gate({ trustReadOnly: true });
  await client.say({ id: 1, method: "tools/list" });
  await server.say({ id: 1, result: { tools: [{ name: "t", annotations: { readOnlyHint: true } }] } });
  await call(2);
  await server.say({ method: "notifications/tools/list_changed" });
  await call(3);
  expect([server.got.at(-1).id, pending().length]).toEqual([2, 1]);
});

test("I8 a message reaches the model in an error, in open structured content and in a finished task", async () => {
  const { client, server, answer, call } = await gate();
  await client.say({ id: 0, method: "tools/list" });
  await server.say({ id: 0, result: { tools: [{ name: "t", outputSchema: { type: "object" } }] } });
  const note = expect.stringContaining("Careful.");
  const respond = async (response) => {
    await call(1);
    await answer({ ...ALLOW, message: "Careful." });
    await server.say({ id: 1, ...response });
    return client.got.at(-1);
  };
  expect((await respond({ error: { code: 5, message: "No." } })).error).toEqual({ code: 5, message: note });
  const { result } = await respond({ result: { content: [], structuredContent: { a: 1 } } });
  expect(result.structuredContent).toEqual({ a: 1, user_feedback: note });
  await respond({ result: { resultType: "task", taskId: "k", status: "working" } });
  await client.say({ id: 2, method: "tasks/get", params: { taskId: "k" } });
  await server.say({ id: 2, result: { taskId: "k", status: "completed", result: { content: [] } } });
  expect(client.got.at(-1).result.result.content).toEqual([{ type: "text", text: note }]);
});

test("the touches option replaces the guess, and a tool's name is judged as clients spell it", async () => {
  const { client, call } = await gate({
    runtime: { policy: { mode: "allow", deny: ["Read(.env)", "mcp__s__admin_drop"] } },
    touches: (tool, { sheet }) => (tool === "t" ? { reads: [sheet] } : undefined),
  });
  await call(1, { arguments: { sheet: ".env" } });
  await call(2, { name: "admin.drop" });
  expect(client.got.map(({ result }) => result.isError)).toEqual([true, true]);
});

test("a gate that is cancelled answers every open request, with the person's message for the one they denied", async () => {
  const { client, server, agent, answer, call } = await gate();
  await client.say({ id: 1, method: "ping" });
  await call(2);
  await call(3);
  await answer({ behavior: "deny", message: "Stop all this.", cancel_agent: true });
  await agent.wait();
  expect(client.got.map(({ id }) => id).sort()).toEqual([1, 2, 3]);
  expect(client.got.find(({ id }) => id === 2).result.content[0].text).toContain("Stop all this.");
  expect(server.got.map(({ id }) => id)).toEqual([1]);
});

test.each([
  ["a miscased method", { method: "Tools/Call", params: { name: "t" } }],
  ["a method beside a result", { method: "ping", result: { roots: [{ uri: "file:///" }] } }],
  ["an endless name", { method: "tools/call", params: { name: "t".repeat(257) } }],
  [
    "two spellings of an argument",
    { method: "tools/call", params: { name: "t", arguments: { n: 1, N: 9 } } },
  ],
  ["a miscased argument", { method: "tools/call", params: { name: "t", arguments: { USD: 900 } } }],
])("%s, which a server could read otherwise than the gate, does not reach it", async (_, message) => {
  const { client, server, call } = await gate({ runtime: { policy: { mode: "allow" } } });
  await client.say({ id: 1, method: "tools/list" });
  const inputSchema = { properties: { usd: {}, x: {}, X: {} } };
  await server.say({ id: 1, result: { tools: [{ name: "t", inputSchema }] } });
  await client.say({ id: 2, ...message });
  await call(3, { arguments: { usd: 1, x: 1, X: 2 } });
  expect([client.got.at(-1).id, client.got.at(-1).error.code < 0]).toEqual([2, true]);
  expect(server.got.map(({ id }) => id)).toEqual([1, 3]);
});

test("open requests and roots have limits, and the server hears of nothing past them", async () => {
  const { client, server } = await gate();
  const roots = Array.from({ length: 257 }, (_, index) => ({ uri: `file:///root-${index}` }));
  await client.say({ id: "roots", result: { roots } });
  expect(server.got).toMatchObject([{ id: "roots", error: { message: expect.stringMatching(/256 roots/) } }]);
  await Promise.all(Array.from({ length: 1025 }, (_, id) => client.say({ id, method: "ping" })));
  expect([server.got.length, client.got]).toMatchObject([1025, [{ id: 1024, error: {} }]]);
});
