import { AIMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import {
  Annotation,
  Command,
  entrypoint,
  interrupt,
  MemorySaver,
  Send,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { runGraph } from "sealbox/langgraph";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { durable, eventually, firstPending } from "../../../test/support/durable.ts";
import { ALLOW, ALLOW_ALL, host } from "../openai-agents/host.ts";
import { GO, lead, saw, scripted, usage_metadata, writer } from "./script.ts";

const State = Annotation.Root({ out: Annotation({ reducer: (a, b) => a.concat(b), default: () => [] }) });
const saved = () => ({ checkpointer: new MemorySaver() });
const said = (answer) => ({ behavior: "allow", answers: { answer } });
const running =
  (graph, input = { out: [] }, options = {}) =>
  (ctx) =>
    runGraph(ctx, graph, input, options);

/** A graph whose nodes run side by side. What a function returns is added to `out`. */
function graphOf(nodes, compile = saved(), nodeOptions = {}) {
  const graph = new StateGraph(State);
  for (const [name, node] of Object.entries(nodes)) {
    const wrapped = node.invoke ? node : async (state) => ({ out: [await node(state)] });
    graph.addNode(name, wrapped, nodeOptions).addEdge(START, name);
  }
  return graph.compile(compile);
}

/** LangChain logs each throw from a callback. */
const muteLog = () => vi.spyOn(console, "error").mockImplementation(() => {});
afterEach(() => vi.restoreAllMocks());

describe("interrupts", () => {
  test("parallel interrupts each get their own answer", async () => {
    const graph = graphOf({ a: () => `a=${interrupt("A?")}`, b: () => `b=${interrupt("B?")}` });
    const { top, runtime, asked } = host(running(graph));
    await asked(2);
    for (const { id, title } of runtime.inbox.list().reverse())
      await runtime.inbox.answer(id, said(title[0]));
    expect(await top.result()).toEqual({ out: ["a=A", "b=B"] });
  });

  test("a node that asks several times, even the same, gets a request each time", async () => {
    const graph = graphOf({ a: () => [interrupt("More?"), interrupt("More?"), interrupt("Sure?")].join() });
    const { top, answer } = host(running(graph));
    for (const text of ["1", "2", "3"]) await answer(said(text));
    expect(await top.result()).toEqual({ out: ["1,2,3"] });
  });

  test("a response schema gives options and typed values, and a misfit is asked again", async () => {
    const graph = graphOf({
      a: () => [
        interrupt("Ship?", { responseSchema: z.boolean() }),
        interrupt("Size?", { responseSchema: z.enum(["s", "m"]) }),
        interrupt({ question: "How many?", stock: 7 }, { responseSchema: z.object({ n: z.number() }) }),
      ],
    });
    const { top, answer } = host(running(graph));
    await answer(said("no"));
    expect((await answer(said("m"))).questions[0].options).toEqual([{ label: "s" }, { label: "m" }]);
    expect(await answer(said("three"))).toMatchObject({
      title: "How many?",
      body: expect.stringContaining('"stock": 7'),
    });
    expect((await answer(said('{"n":3}'))).body).toContain("did not fit");
    expect(await top.result()).toEqual({ out: [[false, "m", { n: 3 }]] });
  });

  test("a value in the shape of a request is that request, and resumes with its answer", async () => {
    const graph = graphOf({
      a: () => [
        interrupt({ kind: "plan", title: "Plan", body: "Do it." }),
        interrupt({ kind: "approval", tool: "Bash", input: { command: "ls" } }),
      ],
    });
    const { top, answer } = host(running(graph));
    expect((await answer({ behavior: "deny", message: "too vague" })).kind).toBe("plan");
    await answer({ behavior: "allow", updatedInput: { command: "pwd" } });
    expect((await top.result()).out[0]).toEqual([
      { behavior: "deny", message: expect.stringContaining("too vague"), reason: "denied" },
      { behavior: "allow", updatedInput: { command: "pwd" }, feedback: expect.anything() },
    ]);
  });

  test("onInterrupt answers what it knows, and leaves the rest", async () => {
    const graph = graphOf({ a: () => [interrupt("mine"), interrupt("yours")] });
    const onInterrupt = (value, ctx) => (value === "mine" ? ctx.id : undefined);
    const { top, answer } = host(running(graph, undefined, { onInterrupt }));
    await answer(said("ok"));
    expect(await top.result()).toEqual({ out: [["top", "ok"]] });
  });

  test("a denied question rejects, withdraws the others and leaves the thread resumable", async () => {
    const graph = graphOf({ a: () => interrupt("A?"), b: () => interrupt("B?") });
    const options = { configurable: { thread_id: "t" } };
    const { top, answer, asked, runtime } = host(async (ctx) => {
      const error = await runGraph(ctx, graph, { out: [] }, options).catch((thrown) => thrown);
      return [error.code, runtime.inbox.list({ status: "pending" }), (await graph.getState(options)).next];
    });
    await asked(2);
    await answer({ behavior: "deny" });
    expect(await top.result()).toEqual(["permission_denied", [], ["a", "b"]]);
  });

  test("a breakpoint ends the run, as it does without sealbox", async () => {
    const { top } = host(running(graphOf({ a: () => "ran" }, { ...saved(), interruptBefore: ["a"] })));
    expect((await top.result()).out).toEqual([]);
  });

  test("the functional API's interrupts are answered", async () => {
    const ask = task("ask", (text) => interrupt(text));
    const flow = entrypoint({ name: "flow", ...saved() }, () => Promise.all([ask("A?"), ask("B?")]));
    const { top, answer } = host(running(flow, "go"));
    const titles = [(await answer(said("1"))).title, (await answer(said("2"))).title];
    expect([titles, await top.result()]).toEqual([
      ["A?", "B?"],
      ["1", "2"],
    ]);
  });

  test("after a restart the waiting approval is found again and the model is not called twice", async () => {
    const { agent, model, ran } = writer(["a"], saved());
    const body = async (ctx) => {
      const options = { configurable: { thread_id: ctx.id } };
      const begun = (await agent.graph.getState(options)).next.length > 0;
      await runGraph(ctx, agent, begun ? null : GO, options);
    };
    const { open } = durable(undefined, { agents: { body } });
    const before = await open();
    before.spawn("body", { id: "top" });
    const request = await firstPending(before);
    await before.suspend();
    const after = await open();
    await after.inbox.answer(request.id, ALLOW);
    after.agent("top").resume();
    await after.agent("top").result();
    expect([ran, model.callCount, after.inbox.list({ status: "pending" })]).toEqual([["a"], 2, []]);
  });
});

describe.each(["batched", "per_call"])("the middleware, %s", (interruptMode) => {
  const start = (allowedDecisions, files = ["a"], runtimeOptions = {}) => {
    const script = writer(files, { interruptMode, review: { allowedDecisions }, ...saved() });
    return { ...script, ...host(running(script.agent, GO), {}, runtimeOptions) };
  };

  test("an edited input is what runs", async () => {
    const { top, answer, ran, tools } = start(["approve", "edit", "reject"]);
    await answer({ behavior: "allow", updatedInput: { file: "b" } });
    await top.result();
    expect([ran, tools()]).toEqual([["b"], ["write true"]]);
  });

  test("an edit is offered only where the graph takes one", async () => {
    expect((await start(["approve", "reject"]).asked()).options).not.toContain("edit");
  });

  test("rules answer without a person", async () => {
    const policy = { allow: ["write"], deny: ["write(file:b)"] };
    const { top, ran, model, runtime } = start(["approve", "reject"], ["a", "b"], { policy });
    await top.result();
    expect([ran, runtime.inbox.list()]).toEqual([["a"], []]);
    expect(saw(model)).toContain("write(file:b)");
  });

  test("a deny rule added while an allow waits for its sibling still holds", async () => {
    const { top, ran, runtime, asked, answer } = start(["approve", "reject"], ["a", "b"]);
    await asked(2);
    await answer(ALLOW);
    runtime.setPolicy({ deny: ["write(file:a)"] });
    await answer(ALLOW);
    await top.result();
    expect(ran).toEqual(["b"]);
  });

  test("a tool that can only be responded to is a question", async () => {
    const { top, answer, ran, model } = start(["respond"]);
    expect((await answer(said("mauve"))).kind).toBe("question");
    await top.result();
    expect([ran, saw(model)]).toEqual([[], expect.stringContaining("mauve")]);
  });

  test("a denial that the graph cannot receive stops it", async () => {
    const { top, answer, ran } = start(["approve"]);
    await answer({ behavior: "deny", message: "never" });
    await expect(top.result()).rejects.toMatchObject({ code: "permission_denied" });
    expect(ran).toEqual([]);
  });
});

describe("subgraphs", () => {
  test("at depth three each is one child across a resume, with its own requests and usage", async () => {
    const model = scripted("thought");
    const inner = graphOf(
      { think: async () => (await model.invoke("go")).text, ask: () => interrupt("Q?") },
      {},
    );
    const { top, answer, card, children, runtime } = host(
      running(graphOf({ middle: graphOf({ inner }, {}) })),
    );
    const request = await answer(said("yes"));
    expect((await top.result()).out.sort()).toEqual(["thought", "yes"]);
    expect([request.agent_id, request.ancestors]).toEqual([card("inner").id, ["top", card("middle").id]]);
    expect(children()).toEqual(["middle completed", "inner completed"]);
    expect([runtime.meter.own(card("inner").id).calls, runtime.meter.total().calls]).toEqual([1, 1]);
  });

  test("a node that restarts does not show its finished subgraph again", async () => {
    const first = graphOf({ a: () => "a" }, { name: "first" });
    const second = graphOf({ b: () => interrupt("B?") }, { name: "second" });
    const graph = graphOf({
      both: async () => [await first.invoke({ out: [] }), await second.invoke({ out: [] })],
    });
    const { top, answer, children } = host(running(graph));
    await answer(said("b"));
    await top.result();
    expect(children()).toEqual(["first completed", "second completed"]);
  });

  test("a fan-out gives a child for each branch", async () => {
    const graph = new StateGraph(State)
      .addNode("work", graphOf({ ask: ({ out }) => interrupt(`${out}?`) }, {}))
      .addConditionalEdges(START, () => ["x", "y"].map((name) => new Send("work", { out: [name] })))
      .compile(saved());
    const { top, answer, children } = host(running(graph));
    const [first, second] = [await answer(said("1")), await answer(said("2"))];
    expect((await top.result()).out).toEqual(["x", "1", "y", "2"]);
    expect(first.agent_id).not.toBe(second.agent_id);
    expect(children()).toEqual(["work completed", "work completed"]);
  });

  test("a failure fails its child, and the retry is a new one", async () => {
    let tries = 0;
    const flaky = graphOf({ a: () => (tries++ ? interrupt("Q?") : Promise.reject(new Error("flaked"))) }, {});
    const retryPolicy = { initialInterval: 0, jitter: false, logWarning: false };
    const { top, answer, children } = host(running(graphOf({ flaky }, saved(), { retryPolicy })));
    // LangGraph resumes from the first attempt's checkpoint, so it asks a second time.
    for (const text of ["lost", "ok"]) await answer(said(text));
    await top.result();
    expect(children()).toEqual(["flaky failed", "flaky completed"]);
  });

  test("a jump to the parent completes the child", async () => {
    const inner = new StateGraph(State)
      .addNode("jump", () => new Command({ graph: Command.PARENT, update: { out: ["jumped"] } }))
      .addEdge(START, "jump")
      .compile();
    const { top, children } = host(running(graphOf({ inner })));
    expect([await top.result(), children()]).toEqual([{ out: ["jumped"] }, ["inner completed"]]);
  });

  test("a tool that an interrupt cuts short is counted once", async () => {
    const { top, tools, sent, card } = host(running(lead(writer(["a"]).agent).agent, GO), {}, ALLOW_ALL);
    await top.result();
    expect([tools(), sent("tool_call_started").length]).toEqual([["write true", "delegate true"], 2]);
    expect(card("writer").summary).toBe("written");
  });

  test("a child cancelled during its approval runs nothing, and its parent's model is told", async () => {
    muteLog();
    const nested = writer(["a"]);
    const { agent, model } = lead(nested.agent);
    const { top, asked, runtime, children } = host(running(agent, GO));
    runtime.agent((await asked()).agent_id).cancel("not this one");
    await top.result();
    expect([nested.ran, nested.model.callCount, children()]).toEqual([[], 1, ["writer cancelled"]]);
    expect(saw(model)).toContain("not this one");
  });

  test("a denied question cancels the subgraph that asked, and its caller gets the error", async () => {
    muteLog();
    const inner = graphOf({ ask: () => interrupt("Q?") }, { name: "inner" });
    const graph = graphOf({
      a: () =>
        inner
          .invoke({ out: [] })
          .catch((error) => (error.interrupts ? Promise.reject(error) : error.message)),
    });
    const { top, answer, children } = host(running(graph));
    await answer({ behavior: "deny", message: "not now" });
    expect([await top.result(), children()]).toEqual([
      { out: [expect.stringContaining("not now")] },
      ["inner cancelled"],
    ]);
  });

  test("after a restart a subgraph is the same child with the same request, and no model call is repeated", async () => {
    const nested = writer(["a"]);
    const { agent, model } = lead(nested.agent);
    const body = (ctx) =>
      runGraph(ctx, agent, model.callCount ? null : GO, { configurable: { thread_id: "t" } });
    const { open } = durable(undefined, { agents: { body } });
    const before = await open();
    before.spawn("body", { id: "top" });
    const old = await firstPending(before);
    await before.suspend();
    const after = await open();
    after.agent("top").resume();
    const request = await firstPending(after);
    await after.inbox.answer(request.id, ALLOW);
    await after.agent("top").result();
    expect([request.id, request.agent_id]).toEqual([old.id, old.agent_id]);
    expect([nested.ran, model.callCount, nested.model.callCount]).toEqual([["a"], 2, 2]);
  });

  test("no slot is held while a subgraph waits for a person", async () => {
    const { runtime, asked } = host(running(lead(writer(["a"]).agent).agent, GO), {}, { concurrency: 1 });
    await asked();
    expect(await runtime.spawn(() => "ran").result()).toBe("ran");
  });

  test("a graph run by an agent that a node spawns is that agent's alone", async () => {
    const model = scripted("ok");
    const inner = graphOf({ a: async () => (await model.invoke(interrupt("Q?"))).text });
    const { top, answer, children, runtime } = host((ctx) =>
      running(graphOf({ a: () => ctx.spawn(running(inner), { id: "spawned", label: "spawned" }).result() }))(
        ctx,
      ),
    );
    expect((await answer(said("go"))).agent_id).toBe("spawned");
    await top.result();
    expect([children(), runtime.meter.own("spawned").calls, runtime.meter.total().calls]).toEqual([
      ["spawned completed"],
      1,
      1,
    ]);
  });
});

describe("usage and stopping", () => {
  test.each([
    ["openai", "gpt-4.1"],
    ["anthropic", "claude-haiku-4-5"],
    ["google_genai", "gemini-2.5-flash"],
    ["google_vertexai", "gemini-2.5-flash"],
    ["amazon_bedrock", "amazon.nova-pro-v1:0"],
  ])("a call to %s is priced, under the provider's id", async (ls_provider, ls_model_name) => {
    const details = { ...usage_metadata, output_token_details: { reasoning: 9 } };
    const model = fakeModel().respond(new AIMessage({ id: "msg_1", content: "ok", usage_metadata: details }));
    model.getLsParams = () => ({ ls_provider, ls_model_name });
    const { top, sent } = host(running(graphOf({ a: () => model.invoke("go") })));
    await top.result();
    expect(sent("token_usage")).toMatchObject([
      {
        source_id: "msg_1",
        route: { model: ls_model_name },
        usage: { reasoning_tokens: 9 },
        cost_nanousd: expect.any(Number),
      },
    ]);
  });

  test("a streamed call is counted, and the caller's callbacks still fire", async () => {
    const model = scripted("ok");
    const handleLLMEnd = vi.fn();
    const graph = graphOf({
      a: async () => {
        for await (const _ of await model.stream("go"));
      },
    });
    const { top, runtime } = host(
      running(graph, undefined, { callbacks: [{ handleLLMEnd, _awaitHandler: true }] }),
    );
    await top.result();
    expect([runtime.meter.total().input_tokens, handleLLMEnd.mock.calls.length]).toEqual([1000, 1]);
  });

  test("a budget stops the next model call inside one node", async () => {
    muteLog();
    const model = scripted("one", "two");
    let work;
    const twice = async () => [await model.invoke("go"), await model.invoke("go")];
    const { top } = host(running(graphOf({ a: () => (work = twice()) })), { budget: { tokens: 1000 } });
    expect(await top.wait()).toMatchObject({ status: "failed", stopped_by: "token_budget" });
    await expect(work).rejects.toThrow(/budget/);
    expect(model.callCount).toBe(1);
  });

  test("the tool call past the budget does not run", async () => {
    muteLog();
    const { agent, ran, model } = writer(["a"], saved());
    const { top } = host(running(agent, GO), { budget: { toolCalls: 0 } }, ALLOW_ALL);
    expect(await top.wait()).toMatchObject({ status: "failed", stopped_by: "tool_budget" });
    expect([ran, model.callCount]).toEqual([[], 1]);
  });

  test("a cancel aborts the signal of a node inside a subgraph", async () => {
    let signal;
    const { top, runtime, children } = host((ctx) => {
      const hang = (_state, config) => {
        signal = config.signal;
        ctx.progress("working");
        return new Promise((end) => signal.addEventListener("abort", () => end({})));
      };
      const inner = new StateGraph(State).addNode("hang", hang).addEdge(START, "hang").compile();
      return running(graphOf({ inner }))(ctx);
    });
    await eventually(runtime, () => signal);
    top.cancel("enough");
    expect(await top.wait()).toMatchObject({ status: "cancelled", reason: "enough" });
    expect([signal.aborted, children()]).toEqual([true, ["inner cancelled"]]);
  });
});

test("a graph that is not compiled is refused with the remedy", async () => {
  await expect(host(running(new StateGraph(State))).top.result()).rejects.toThrow(/compile/);
});

test("a graph without interrupts needs no checkpointer", async () => {
  expect(await host(running(graphOf({ a: () => "ran" }, {}))).top.result()).toEqual({ out: ["ran"] });
});
