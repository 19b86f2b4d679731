// A graph whose subgraph asks a question. It calls no model, so it needs no key.
import { createInterface } from "node:readline/promises";
import { Annotation, interrupt, START, StateGraph } from "@langchain/langgraph";
import { createRuntime } from "sealbox";
import { runGraph } from "sealbox/langgraph";

const State = Annotation.Root({ version: Annotation<string>, notes: Annotation<string> });

const editor = new StateGraph(State)
  .addNode("ask", ({ version }) => ({ notes: interrupt<string, string>(`What is new in ${version}?`) }))
  .addEdge(START, "ask")
  .compile();
const release = new StateGraph(State).addNode("editor", editor).addEdge(START, "editor").compile();

const runtime = createRuntime();
const agent = runtime.spawn((ctx) => runGraph(ctx, release, { version: "1.2" }));
const done = agent.wait().finally(() => runtime.close());

const terminal = createInterface({ input: process.stdin, output: process.stdout });
for await (const request of runtime.inbox.pending()) {
  const answer = await terminal.question(`${runtime.tree.get(request.agent_id)?.label}: ${request.preview} `);
  await runtime.inbox.answer(
    request.id,
    answer.trim() ? { behavior: "allow", answers: { answer } } : { behavior: "deny" },
  );
}
terminal.close();
console.log(await done);
