import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import {
  Annotation,
  DeltaChannel,
  entrypoint,
  interrupt,
  MemorySaver,
  Send,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { createAgent, humanInTheLoopMiddleware, tool } from "langchain";
import { runGraph } from "sealbox/langgraph";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import {
  ALLOW,
  answerRepeat,
  describeToolThatThrows,
  killedAt,
  retriedAfter,
  sameHeldAndLetGo,
} from "../replays.ts";
import { call, GO, usage_metadata } from "./script.ts";

// LangChain logs each throw from a callback.
vi.spyOn(console, "error").mockImplementation(() => {});

/** Graphs, models and tools that keep nothing, as those of a new process. `during` may make a call hang. */
function kit(effects, during = () => {}) {
  const effect = async (what) => {
    effects.push(what);
    await during(what);
    return what;
  };
  /** It makes the calls of each turn, and then says what they gave. */
  const model = (name, turns = []) =>
    new (class extends BaseChatModel {
      _llmType() {
        return "scripted";
      }
      bindTools() {
        return this;
      }
      async _generate(messages) {
        const results = messages.filter(({ type }) => type === "tool");
        const turn = turns.findIndex(
          ([first]) => !results.some(({ tool_call_id }) => tool_call_id === first.id),
        );
        await effect(`${name} ${turn < 0 ? "answers" : turn}`);
        const content = turn < 0 ? `${name}: ${results.map(({ text }) => text).join("; ")}` : "";
        const message = new AIMessage({ content, tool_calls: turns[turn], usage_metadata });
        return { generations: [{ text: content, message }] };
      }
    })({});
  const act = (name) =>
    tool(({ file }) => effect(`${name} ${file}`), { name, schema: z.object({ file: z.string() }) });
  const agent = (name, turns, { tools = [], interruptMode, ...options } = {}) => {
    const middleware = [humanInTheLoopMiddleware({ interruptOn: { write: true }, interruptMode })];
    const all = [act("read"), act("write"), ...tools];
    return createAgent({ name, model: model(name, turns), tools: all, middleware, ...options });
  };
  return { effect, model, act, agent };
}

const [read, write] = ["read", "write"].map((name) => (file) => call(name, { file }));
const said = ({ messages }) => messages.at(-1).text;
const running = (build, options) => (effects, during) => (ctx) =>
  runGraph(ctx, build(kit(effects, during)), GO, options).then((output) => output.out ?? said(output));

const writer = ({ agent }, options) =>
  agent("writer", [[read("a"), read("b")], [write("c")], [write("no")], [write("d")]], options);
const above = (name, build) => (parts) => {
  const below = build(parts);
  const delegate = tool(async () => said(await below.invoke(GO)), { name: "delegate", schema: z.object({}) });
  return parts.agent(name, [[call("delegate"), read(name)]], { tools: [delegate] });
};

const State = Annotation.Root({ out: Annotation({ reducer: (a, b) => a.concat(b), default: () => [] }) });
function sideBySide(nodes) {
  const graph = new StateGraph(State);
  for (const [name, node] of Object.entries(nodes))
    graph
      .addNode(name, node.invoke ? node : async (state) => ({ out: [await node(state)] }))
      .addEdge(START, name);
  return graph.compile();
}

describe("held, or let go at every wait", () => {
  const thread = { configurable: { thread_id: "t" } };
  const lasting = new WeakMap();

  test.each([
    ["with no checkpointer", writer],
    ["with approvals per call", (parts) => writer(parts, { interruptMode: "per_call" })],
    [
      "with a checkpointer that is lost",
      (parts) => writer(parts, { checkpointer: new MemorySaver() }),
      thread,
    ],
    ["in tools at depth three", above("lead", above("middle", writer))],
  ])("an agent %s", async (_, build, options) => {
    const { value, effects, asked } = await sameHeldAndLetGo(running(build, options));
    expect(value).toMatch(/read a; read b; write c; .*not that.*; write d/s);
    expect([effects, asked]).toEqual([[...new Set(effects)], ["Publish", "write", "write", "write"]]);
  });

  test.each(["lasts", "is lost"])("a thread whose checkpointer %s has each turn once", async (fate) => {
    const { value } = await sameHeldAndLetGo((effects) => async (ctx) => {
      if (fate === "is lost" || !lasting.has(effects)) lasting.set(effects, new MemorySaver());
      const [a, b] = ["a", "b"].map((file) =>
        kit(effects).agent(file, [[write(file)]], { checkpointer: lasting.get(effects) }),
      );
      await runGraph(ctx, a, GO, thread);
      await runGraph(ctx, b, GO, thread);
      return (await b.graph.getState(thread)).values.messages.map(({ type }) => type).join();
    });
    expect(value).toBe("human,ai,tool,ai,human,ai,tool,ai");
  });

  test("parallel nodes and subgraphs, where no node that has ended runs again", async () => {
    const build = ({ effect, model }) => {
      const inner = sideBySide({
        think: async () => (await model("inner").invoke("go")).text,
        ask: () => [interrupt("A?"), interrupt("B?")].join(),
      });
      return sideBySide({
        plain: () => effect("plain"),
        middle: sideBySide({ inner }),
        own: () => interrupt("C?"),
      });
    };
    const { value, effects } = await sameHeldAndLetGo(running(build));
    expect([value.sort(), effects]).toEqual([
      ["A?!,B?!", "C?!", "inner: ", "plain"],
      ["inner answers", "plain"],
    ]);
  });

  test("a channel that is stored as its changes", async () => {
    const build = () =>
      new StateGraph(Annotation.Root({ out: new DeltaChannel((all, added) => [...all, ...added.flat()]) }))
        .addSequence(
          ["a", "b", "c"].map((name) => [name, () => ({ out: [name === "a" ? name : interrupt(name)] })]),
        )
        .addEdge(START, "a")
        .compile();
    expect((await sameHeldAndLetGo(running(build))).value).toEqual(["a", "b!", "c!"]);
  });

  test("a node that waits on its context", async () => {
    const { value, effects } = await sameHeldAndLetGo((effects) => (ctx) => {
      const build = ({ model }) => {
        const node = async () =>
          (await model("a").invoke("go")).text + (await ctx.permit({ tool: "Ship" })).behavior;
        return sideBySide({ inner: sideBySide({ node }) });
      };
      return running(build)(effects)(ctx);
    });
    expect([value, effects]).toEqual([["a: allow"], ["a answers"]]);
  });

  test("a fan-out over one subgraph", async () => {
    const build = () =>
      new StateGraph(State)
        .addNode("work", sideBySide({ ask: ({ out }) => interrupt(`${out}?`) }))
        .addConditionalEdges(START, () => ["x", "y"].map((name) => new Send("work", { out: [name] })))
        .compile();
    expect((await sameHeldAndLetGo(running(build))).value).toEqual(["x", "x?!", "y", "y?!"]);
  });

  test("the functional API, with a Date in its output", async () => {
    const build = ({ effect }) => {
      const work = task("work", effect);
      return entrypoint({ name: "flow" }, async () => ({
        out: [await work("one"), interrupt("Go?"), new Date(5)],
      }));
    };
    const { value, effects } = await sameHeldAndLetGo(
      (effects) => async (ctx) =>
        (await running(build)(effects)(ctx)).map((each) => each.getTime?.() ?? each),
    );
    expect([value, effects]).toEqual([["one", "Go?!", 5], ["one"]]);
  });
});

describe("killed", () => {
  const long = ({ agent }, options) => agent("writer", [[read("a"), read("b")], [read("c")]], options);
  const ofWriter = (effects) => effects.filter((effect) => !effect.startsWith("lead"));

  test.each([
    ["no checkpointer", undefined],
    ["one that lasts", new MemorySaver()],
  ])("with %s, a model call in flight is made again, and nothing before it", async (_, checkpointer) => {
    const body = running((parts) => long(parts, { checkpointer }), { configurable: { thread_id: "t" } });
    const { top, effects, runtime } = await killedAt("writer 1", body);
    expect(await top.result()).toBe("writer: read a; read b; read c");
    expect([effects, runtime.inbox.list()]).toEqual([["writer 1", "read c", "writer answers"], []]);
  });

  test.each([
    [ALLOW, ["read b"], "read a; read b;"],
    [{ behavior: "deny" }, [], "This call may have run"],
  ])("a tool in flight asks whatever the policy allows: %j", async (answer, again, told) => {
    const killed = await killedAt("read b", running(long));
    const { effects, runtime } = killed;
    expect(await answerRepeat(killed, answer)).toContain(told);
    expect([effects, runtime.meter.total().calls]).toEqual([
      [...again, "writer 1", "read c", "writer answers"],
      3,
    ]);
  });

  test("a tool whose subgraph was at work asks, and the subgraph goes on as the same child", async () => {
    const { top, effects, runtime, pending } = await killedAt("writer 1", running(above("lead", long)));
    const request = await pending();
    await runtime.inbox.answer(request.id, ALLOW);
    expect(await top.result()).toContain("read a; read b; read c");
    expect([request.tool, ofWriter(effects)]).toEqual(["delegate", ["writer 1", "read c", "writer answers"]]);
    expect(runtime.tree.snapshot().agents.map(({ status }) => status)).toEqual(["completed", "completed"]);
  });

  test("parallel nodes and a subgraph that had ended keep their own replies", async () => {
    const build = ({ model, effect }) => {
      const think = (name) => async () => (await model(name).invoke("go")).text;
      return sideBySide({
        a: think("a"),
        b: think("b"),
        inner: sideBySide({ c: think("c") }),
        d: () => effect("slow"),
      });
    };
    const { top, effects, runtime } = await killedAt("slow", running(build));
    expect([await top.result(), effects]).toEqual([["a: ", "b: ", "slow", "c: "], ["slow"]]);
    expect([runtime.meter.total().calls, runtime.tree.snapshot().agents.length]).toEqual([3, 2]);
  });

  test("a subgraph that had failed fails in the same way, and its next try goes on", async () => {
    const build = ({ model, effect }) => {
      let tries = 0;
      const flaky = sideBySide({
        a: async () =>
          tries++ === 0 ? Promise.reject(new Error((await model("a").invoke("go")).text)) : effect("slow"),
      });
      const run = () => flaky.invoke({ out: [] });
      return sideBySide({ node: () => run().catch(async ({ message }) => message + (await run()).out) });
    };
    const { top, effects } = await killedAt("slow", running(build));
    expect([await top.result(), effects]).toEqual([["a: slow"], ["slow"]]);
  });

  test("a model's stream gives its whole reply again", async () => {
    const build = ({ model, effect }) => {
      const streaming = Object.assign(model("a"), {
        async *_streamResponseChunks() {
          await effect("streams");
          for (const text of ["x", "y"])
            yield new ChatGenerationChunk({ text, message: new AIMessageChunk(text) });
        },
      });
      const node = async () => {
        let text = "";
        for await (const chunk of await streaming.stream("go")) text += chunk.text;
        return text + (await effect("slow"));
      };
      return sideBySide({ node });
    };
    const { top, effects } = await killedAt("slow", running(build));
    expect([await top.result(), effects]).toEqual([["xyslow"], ["slow"]]);
  });

  test("a tool that an interrupt had cut short asks", async () => {
    const build = ({ effect }) => {
      const asks = tool(async () => (await effect("asks")) + interrupt("Sure?"), {
        name: "asks",
        schema: z.object({}),
      });
      return sideBySide({ a: () => asks.invoke({}), b: () => effect("slow") });
    };
    const { pending, effects } = await killedAt("slow", running(build));
    expect([(await pending()).body, effects]).toEqual([expect.stringContaining("may have run"), ["slow"]]);
  });
});

test("a retry makes the model call that failed again, and no other call", async () => {
  const { value, repeated } = await retriedAfter("writer 3", running(writer));
  expect([value, repeated]).toEqual([expect.stringContaining("write d"), ["writer 3"]]);
});

describeToolThatThrows(running(({ act }) => sideBySide({ node: () => act("read").invoke({ file: "b" }) })));
