import { AIMessage } from "@langchain/core/messages";
import { RunnableLambda } from "@langchain/core/runnables";
import { StructuredTool } from "@langchain/core/tools";
import {
  entrypoint,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { createAgent, humanInTheLoopMiddleware, tool, toolRetryMiddleware } from "langchain";
import { runGraph } from "sealbox/langgraph";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { ALLOW, host } from "../openai-agents/host.ts";
import { call, GO, lead, saw, scripted, writer } from "./script.ts";

const MATCHES = "The deny rule write(file:b) matches.";
const UNREADABLE = "write(path:x)";
const schema = z.object({ file: z.string() });
const saved = () => ({ checkpointer: new MemorySaver() });
const write = (file) => call("write", { file });
const writeTool = (ran) => tool(({ file }) => `${ran.push(file)}`, { name: "write", schema });
const under = (deny, graph, input = GO) =>
  host(
    (ctx) => runGraph(ctx, graph, input).catch((error) => `${error.name} ${error.code}`),
    {},
    { policy: { deny } },
  );

// LangChain logs each throw from a callback.
beforeEach(() => void vi.spyOn(console, "error").mockImplementation(() => {}));
afterEach(() => vi.restoreAllMocks());

describe.each([
  ["a function", writeTool],
  [
    "a class",
    (ran) =>
      new (class Writer extends StructuredTool {
        name = "write";
        description = "Writes a file.";
        schema = schema;
        _call = async ({ file }) => `${ran.push(file)}`;
      })(),
  ],
  [
    "a runnable",
    (ran) => RunnableLambda.from(({ file }) => `${ran.push(file)}`).asTool({ name: "write", schema }),
  ],
])("a tool made from %s", (_, make) => {
  test.each([
    ["at the top", (agent) => agent, []],
    ["at depth three", (agent) => lead(lead(agent).agent).agent, []],
    [
      "under middleware",
      (agent) => agent,
      [humanInTheLoopMiddleware({ interruptOn: {}, interruptMode: "per_call" })],
    ],
  ])("is denied %s, its siblings run, and the model is told", async (_, place, middleware) => {
    const ran = [];
    const model = scripted([write("a"), write("b")], "done");
    const agent = createAgent({ model, tools: [make(ran)], middleware });
    const { top, runtime, tools } = under(["write(file:b)"], place(agent));
    expect((await top.result()).messages.at(-1).text).toBe("done");
    expect([ran, runtime.inbox.list()]).toEqual([["a"], []]);
    expect(tools().filter((line) => !line.startsWith("delegate"))).toEqual(["write true"]);
    expect(saw(model)).toContain(MATCHES);
    expect(saw(model)).not.toContain("node_modules");
  });

  test("fails the run if a node calls it and does not catch", async () => {
    const ran = [];
    const graph = entrypoint({ name: "main" }, () => make(ran).invoke({ file: "b" }));
    expect([await under(["write(file:b)"], graph).top.result(), ran]).toEqual([
      "SealboxError permission_denied",
      [],
    ]);
  });
});

test("a ToolNode gives the denial as the result, unless it handles no errors", async () => {
  const ran = [];
  const result = (handleToolErrors) => {
    const node = new ToolNode([writeTool(ran)], { handleToolErrors });
    const graph = new StateGraph(MessagesAnnotation).addNode("tools", node).addEdge(START, "tools").compile();
    const messages = [new AIMessage({ content: "", tool_calls: [write("b")] })];
    return under(["write(file:b)"], graph, { messages }).top.result();
  };
  expect((await result(true)).messages.at(-1).text).toContain(MATCHES);
  expect([await result(false), ran]).toEqual(["SealboxError permission_denied", []]);
});

test("rules know a tool by its own name, not by its run's", async () => {
  const ran = [];
  const graph = entrypoint({ name: "main" }, () => writeTool(ran).invoke({ file: "b" }, { runName: "save" }));
  expect([await under(["write"], graph).top.result(), ran]).toEqual(["SealboxError permission_denied", []]);
});

describe.each(["batched", "per_call"])("a call that a rule cannot check, %s", (interruptMode) => {
  test("runs in a subgraph once approved, and the same call later does not", async () => {
    const ran = [];
    const model = scripted([write("a")], [{ ...write("a"), id: "again" }], "done");
    const review = { allowedDecisions: ["approve"], when: ({ toolCall }) => toolCall.id !== "again" };
    const middleware = [humanInTheLoopMiddleware({ interruptOn: { write: review }, interruptMode })];
    const agent = createAgent({ model, tools: [writeTool(ran)], middleware });
    const { top, answer } = under([UNREADABLE], lead(agent).agent);
    await answer(ALLOW);
    await top.result();
    expect(ran).toEqual(["a"]);
    expect(saw(model)).toContain("cannot be checked");
  });

  test("runs as the person edited it", async () => {
    const { agent, ran } = writer(["a"], { interruptMode, ...saved() });
    const { top, answer } = under([UNREADABLE], agent);
    await answer({ ...ALLOW, updatedInput: { file: "c", extra: 1 } });
    await top.result();
    expect(ran).toEqual(["c"]);
  });
});

test("an approval covers a retry of its call, until a rule matches", async () => {
  let tries = 0;
  const flaky = tool(
    () => {
      if (++tries === 2) runtime.setPolicy({ deny: ["write(file:b)"] });
      throw new Error("busy");
    },
    { name: "write", schema },
  );
  const middleware = [
    humanInTheLoopMiddleware({ interruptOn: { write: true } }),
    toolRetryMiddleware({ maxRetries: 3, initialDelayMs: 0, jitter: false }),
  ];
  const agent = createAgent({
    model: scripted([write("b")], "done"),
    tools: [flaky],
    middleware,
    ...saved(),
  });
  const { top, answer, runtime } = under([UNREADABLE], agent);
  await answer(ALLOW);
  await top.result();
  expect(tries).toBe(2);
});

test("a node's own approval covers one call", async () => {
  const ran = [];
  const graph = entrypoint({ name: "main", ...saved() }, async () => {
    const { updatedInput } = interrupt({ kind: "approval", tool: "write", input: { file: "a" } });
    await writeTool(ran).invoke(updatedInput);
    await writeTool(ran).invoke(updatedInput);
  });
  const { top, answer } = under([UNREADABLE], graph);
  await answer(ALLOW);
  expect([await top.result(), ran]).toEqual(["SealboxError permission_denied", ["a"]]);
});
