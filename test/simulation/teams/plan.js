// A team three deep, from a seed. Each agent's input is its id, by which it finds its part in the plan.
import { defineAgent } from "sealbox";
import { modelOf, send, startAgent, WAIT } from "../../support/team-model.js";
import { createWorld } from "../world.js";

const HOUR = 3_600_000;
export const MODEL_KINDS = ["task", "loop", "chat"];

/** By id: the agent's `kind`, its members, and the replies that its model begins with. */
export function planOf(seed) {
  const { int, chance, pick } = createWorld(seed);
  const plan = new Map();
  let messages = 0;
  function add(id, depth, siblings) {
    const leads = depth === 1 || (depth === 2 && (id.endsWith("0") || chance(0.4)));
    const kinds = leads ? ["task", "task", "loop", "chat"] : [...MODEL_KINDS, "function", "deaf", "failing"];
    const kind = pick(kinds.filter((each) => depth > 1 || each !== "chat"));
    const names = Array.from({ length: leads ? 1 + int(3) : 0 }, (_, i) => `${"abc"[depth]}${i}`);
    const members = names.map((name) =>
      add(
        `${id}.${name}`,
        depth + 1,
        names.filter((other) => other !== name),
      ),
    );
    const known = [...names, ...siblings, ...(depth > 1 ? ["parent"] : [])];
    const actions = [
      () => [send(pick(known), `message ${++messages};`)],
      () => [send(pick(known), `message ${++messages};`), send(pick(known), `message ${++messages};`)],
      () => [["claim_task"]],
      () => [["work", { ms: pick([5, 500, HOUR]) }]],
      () => [WAIT],
      () => [chance(0.3) && leads ? ["stop_agent", { name: pick(names) }] : ["list_agents"]],
    ];
    const steps = [
      ...(depth === 1
        ? [[["add_tasks", { tasks: [{ title: "A" }, { title: "B" }, { title: "C", blocked_by: ["1"] }] }]]]
        : []),
      ...(leads ? [members.map((member, i) => startAgent(member.kind, names[i], member.id))] : []),
      ...Array.from({ length: int(4) }, () => pick(actions)()),
    ];
    const part = {
      id,
      kind,
      members,
      steps,
      waits: kind === "loop" || (leads && chance(0.5)),
      ms: pick([0, 20, HOUR]),
    };
    plan.set(id, part);
    return part;
  }
  add("top", 1, []);
  return plan;
}

/** Follows the plan, completes each task that it claims, and then waits or ends its turn. */
function decide({ id, steps, waits, members }, { step, results }) {
  const { tool, value } = results.at(-1) ?? {};
  if (tool === "claim_task" && value.id)
    return [["update_task", { id: value.id, status: "completed", result: id }]];
  const done = step - results.filter((each) => each.tool === "update_task").length;
  if (done < steps.length) return steps[done];
  const isOver =
    members.length === 0 || (tool === "wait_for_agents" && value.includes("nothing to wait for"));
  return waits && !isOver ? [WAIT] : `result of ${id};`;
}

/** The agents as one process has them. `see` gets what each model call is shown, and `sleep` takes that process's time. */
export function agentsOf(sdk, plan, { see, sleep }) {
  const model = modelOf(async (view) => {
    const [id] = view.said;
    see(id, view);
    await sleep();
    return decide(plan.get(id), view);
  });
  const tools = (ctx) => ({
    ...sdk.teamTools({ agents, tasks: true }),
    work: sdk.tool({
      inputSchema: sdk.jsonSchema({ type: "object" }),
      execute: ({ ms }) => ctx.sleep(ms).then(() => "worked"),
    }),
  });
  const options = { model, tools, toolOptions: { work: { idempotent: true } }, stopWhen: () => false };
  const loop = async (ctx) => {
    const settings = sdk.withContext(ctx, { ...options, tools: tools(ctx) });
    return (await sdk.generateText({ ...settings, prompt: ctx.input, stopWhen: options.stopWhen })).text;
  };
  const plain = (name, finish) =>
    defineAgent({
      name,
      async run(ctx) {
        const task = ctx.tasks.claim();
        await ctx.sleep(plan.get(ctx.input).ms);
        return finish(ctx, task) ?? `result of ${ctx.input};`;
      },
    });
  const agents = [
    sdk.taskAgent({ ...options, name: "task" }),
    sdk.chatAgent({ ...options, name: "chat" }),
    defineAgent({ name: "loop", run: loop }),
    plain("function", (ctx, task) => {
      if (task) ctx.tasks.update(task.id, { status: "completed", result: ctx.input });
      for (let mail = ctx.takeMail(); mail; mail = ctx.takeMail()) mail.reply(`got ${mail.text}`);
    }),
    plain("deaf", () => undefined),
    plain("failing", (ctx) => Promise.reject(new Error(`failure of ${ctx.input};`))),
  ];
  return agents;
}
