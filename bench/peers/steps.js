// The peers of the durable group, each set up as its own docs show. Each gives what `work/durable.js` times.
import { DBOS, DBOSClient } from "@dbos-inc/dbos-sdk";
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";

export async function launch(url, schema) {
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: url,
    systemDatabaseSchemaName: schema,
    logLevel: "error",
  });
  await DBOS.launch();
}

export const steps = {
  async DBOS({ url, schema, step }) {
    const workflow = DBOS.registerWorkflow(
      async (count) => {
        for (let i = 0; i < count; i++) await DBOS.runStep(() => step(i), { name: "step" });
      },
      { name: "steps" },
    );
    await launch(url, schema);
    return workflow;
  },
  /** With its default durability, which writes a step's checkpoint while the next step runs. */
  async LangGraph({ url, schema, step }) {
    const checkpointer = PostgresSaver.fromConnString(url, { schema });
    await checkpointer.setup();
    const graph = new StateGraph(Annotation.Root({ done: Annotation(), count: Annotation() }))
      .addNode("step", async ({ done }) => ({ done: (await step(done)).i + 1 }))
      .addEdge(START, "step")
      .addConditionalEdges("step", ({ done, count }) => (done < count ? "step" : END))
      .compile({ checkpointer });
    return (count) =>
      graph.invoke(
        { done: 0, count },
        { configurable: { thread_id: crypto.randomUUID() }, recursionLimit: count + 2 },
      );
  },
};

/** A workflow that waits for a message before each step, and a client with connections of its own that sends them. */
export const answers = {
  async host({ url, schema, count, step }) {
    const workflow = DBOS.registerWorkflow(
      async () => {
        for (let i = 0; i < count; i++) {
          await DBOS.recv("answer", 600);
          await DBOS.runStep(step, { name: "step" });
        }
      },
      { name: "answers" },
    );
    await launch(url, schema);
    await DBOS.startWorkflow(workflow, { workflowID: "waiting" })();
  },
  async client({ url, schema }) {
    const client = await DBOSClient.create({ systemDatabaseUrl: url, systemDatabaseSchemaName: schema });
    return async () => () => client.send("waiting", { behavior: "allow" }, "answer");
  },
};
