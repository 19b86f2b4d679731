// The peers of the runs group, each set up as its docs advise for a quick queue. Each gives what `work/runs.js` times:
// `enqueue()`, and `ended`, a query that counts the runs whose end is stored. One that is timed for a lone run also
// gives `hasEnded`, which asks the same of the run that `enqueue` resolved with.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { OpenWorkflow } from "openworkflow";
import { BackendPostgres } from "openworkflow/postgres";
import { PgBoss } from "pg-boss";
import { launch } from "./steps.js";

export const queues = {
  async DBOS({ url, schema, steps, step, concurrency }) {
    const workflow = DBOS.registerWorkflow(
      async (input) => {
        for (let i = 0; i < steps; i++) await DBOS.runStep(() => step(i), { name: "step" });
        return input;
      },
      { name: "job" },
    );
    await launch(url, schema);
    await DBOS.registerQueue("jobs", { workerConcurrency: concurrency, minPollingIntervalMs: 10 });
    return {
      enqueue: async (input) => (await DBOS.startWorkflow(workflow, { queueName: "jobs" })(input)).workflowID,
      hasEnded:
        "SELECT count(*) FILTER (WHERE status = 'SUCCESS') FROM workflow_status WHERE workflow_uuid = $1",
      ended: "SELECT count(*) FROM workflow_status WHERE status = 'SUCCESS'",
    };
  },

  async OpenWorkflow({ url, schema, steps, step, concurrency }) {
    const engine = new OpenWorkflow({ backend: await BackendPostgres.connect(url, { schema }) });
    const workflow = engine.defineWorkflow({ name: "job" }, async (run) => {
      for (let i = 0; i < steps; i++) await run.step.run({ name: `step ${i}` }, () => step(i));
      return run.input;
    });
    await engine.newWorker({ concurrency }).start();
    return {
      enqueue: (input) => workflow.run(input),
      ended: "SELECT count(*) FROM workflow_runs WHERE status = 'completed'",
    };
  },

  /** A step is a job, which enqueues the next. Each batch of them is fetched, passed on and completed together. */
  async "pg-boss"({ url, schema, steps, step, concurrency }) {
    const boss = new PgBoss({ connectionString: url, schema, useListenNotify: true });
    await boss.start();
    const names = Array.from({ length: steps }, (_, i) => `step${i}`);
    for (const name of names) await boss.createQueue(name, { notify: true });
    const fetching = {
      batchSize: concurrency,
      burstWhenBatchFull: true,
      pollingIntervalSeconds: 0.5,
      notifyPollingIntervalSeconds: 0.5,
    };
    for (const [i, name] of names.entries()) {
      await boss.work(name, fetching, async (jobs) => {
        const next = await Promise.all(jobs.map(async () => ({ data: await step(i) })));
        if (i + 1 < steps) await boss.insert(names[i + 1], next);
      });
    }
    return {
      enqueue: (input) => boss.send(names[0], input),
      ended: `SELECT count(*) FROM job WHERE name = '${names.at(-1)}' AND state = 'completed'`,
      stop: () => boss.stop({ graceful: false }),
    };
  },
};
