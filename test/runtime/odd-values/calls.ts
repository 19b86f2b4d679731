// Each method that users can call, with good arguments. An argument's key holds the words by which an error may name it.
import { ALLOW, route } from "../../support/harness.ts";

const { signal } = new AbortController();
const run = () => 1;
const member = { name: "quick", run };
const wait = { signal, timeoutMs: 60_000 };
const retry = { attempts: 1, delayMs: 0, maxDelayMs: 0 };
const budget = { tokens: 1e9, usd: 1e6, toolCalls: 1e6, warnAt: 0.9, onLimit: "stop" };
const policy = { mode: "allow", deny: ["Bash(rm *)", "Read(.env)"] };
const touches = { commands: ["ls"], reads: ["a"], writes: ["a"], lists: ["a"] };
const filter = { status: "pending", agentId: "a", under: "a", inbox: "a", visibility: "inbox" };
const usage = { input_tokens: 2, output_tokens: 1 };
const report = {
  source_id: "c",
  route,
  usage,
  cost_usd: 0,
  iterations: [{ model: "m", usage }],
  incomplete: false,
  unpriced: false,
};
const shared = {
  type: "t",
  label: "l",
  deadlineMs: 60_000,
  stallMs: 60_000,
  retry,
  budget,
  tags: { a: "b" },
  policy,
  approver: false,
  inbox: "i",
};
const asking = { title: "t", data: {}, ...wait };
const permit = {
  ...asking,
  touches,
  callId: "c",
  reason: "r",
  options: ["allow", "deny"],
  force: true,
  harmless: false,
};
const question = {
  kind: "question",
  ...asking,
  body: "b",
  questions: [{ id: "q", text: "t", options: [{ label: "l" }] }],
};
const file = { name: "a.txt", "bytes|data": "x", options: { mediaType: "text/plain" } };

const spawnOptions = (world) => ({
  id: world.newId(),
  input: {},
  detached: false,
  ...shared,
  ...(world.overHttp && { policy: undefined, approver: undefined }),
});
const mailOptions = (world) => ({ attachments: [world.file] });
const spawn = (world) => ({ "spawn takes|name": "quick", "options|input": spawnOptions(world) });
const mail = (world, more) => ({ "mail|text": "hello", options: { ...mailOptions(world), ...more } });
const answer = (world) => ({
  "id|request": world.request(),
  answer: { ...ALLOW, updatedInput: {}, message: "m", remember: undefined, ...mailOptions(world) },
  options: { by: "me" },
});
const dismiss = (world) => ({ "id|request": world.request(), options: { by: "me" } });

const inbox = {
  get: (world) => ({ id: world.request() }),
  reveal: (world) => ({ id: world.request() }),
  list: { filter },
  pending: { options: { ...filter, ...wait } },
  answer,
  dismiss,
  wait: (world) => ({ "id|request": world.request(), options: wait }),
  denyAll: { options: { ...filter, message: "m", by: "me" } },
};
const rules = { list: {}, revoke: { id: "rule" } };

/** `of` gives the object, and `calls` has each of its methods. */
export const IN_PROCESS = {
  ctx: {
    of: ({ ctx }) => ctx,
    calls: {
      spawn,
      map: (world) => ({
        inputs: [1],
        "spawn takes|name": "quick",
        options: { id: world.newId(), concurrency: 1, ...shared },
      }),
      race: ({ ctx }) => ({ name: "r", handle: [ctx.spawn("quick")] }),
      step: { name: "s", function: run, options: { input: {}, retry, limiter: "api" } },
      sleep: { "name|milliseconds|options": "s", milliseconds: 0, options: { signal } },
      agent: { id: "echo" },
      progress: { status: "s" },
      text: { text: "t", options: { channel: "thought" } },
      todo: { "to-do list": [{ id: "a", content: "c", status: "pending" }] },
      usage: { report },
      ready: { options: wait },
      budget: {},
      emit: { name: "e", data: {} },
      tool: {
        "tool|name": "Bash",
        input: { command: "ls" },
        function: run,
        "options|tool call": {
          ...permit,
          force: false,
          idempotent: true,
          retry,
          limiter: "api",
          onFeedback: run,
        },
      },
      permit: { "tool call|request": { tool: "Bash", input: { command: "ls" }, ...permit } },
      request: { "request|question": question },
      notify: { "title|notification|request": "t", "body|notification|request": "b" },
      outcomes: { options: wait },
      receive: { options: { ...wait, redeliver: false, background: false } },
      takeMail: { options: { redeliver: true } },
      waitFor: { topic: "t", options: { ...wait, schema: undefined } },
      interrupt: { reason: "r", options: wait },
      attach: file,
      attachment: (world) => ({ attachment: world.file.id }),
      checkpoint: { checkpoint: {} },
    },
  },
  "ctx.tasks": {
    of: ({ ctx }) => ctx.tasks,
    calls: {
      add: (world) => ({ tasks: [{ id: world.newId(), title: "t", description: "d", blockedBy: [] }] }),
      claim: (_, tasks) => ({ "id|task": tasks.add([{ title: "t" }])[0].id }),
      update: (_, tasks) => ({
        "id|task": tasks.add([{ title: "t" }])[0].id,
        change: { status: "cancelled", result: "r", title: "t", description: "d", blockedBy: [] },
      }),
      list: {},
    },
  },
  "ctx.inbox": { of: ({ ctx }) => ctx.inbox, calls: inbox },
  "ctx.external": {
    of: ({ ctx }) => ctx.external,
    calls: {
      tool: {
        name: "Bash",
        options: { callId: "c", askedAs: "c", input: { command: "ls" }, touches, recordInput: {} },
      },
      model: { "prompt|model call": { model: "m", prompt: [{ role: "user", content: "hi" }] } },
      usage: { report },
      limit: { limiter: "api", options: wait },
      operation: { name: "o", function: run, options: { id: "o", input: {}, retry, limiter: "api" } },
      converse: {},
      count: {},
      recall: { id: "o" },
      oldReplies: {},
      hold: { reason: "why" },
      nested: (world) => ({ key: world.newId(), options: { label: "l" } }),
      agent: (world) => ({ options: spawnOptions(world) }),
    },
  },
  "ctx.external.team": {
    of: ({ ctx }) => ctx.external.team,
    calls: {
      open: { agent: [member] },
      start: (world) => ({
        "agent|definition": member,
        name: world.newId(),
        options: { input: {}, ...shared },
      }),
      member: (_, team) => ({ name: team.start(member) }),
      send: (_, team) => ({ name: team.start(member), mail: "hello" }),
      report: { mail: "hello" },
      take: {},
      wait: { options: { names: ["a"], forMessage: false, signal } },
      isDone: {},
      list: {},
    },
  },
  "an external agent": {
    of: ({ ctx }) => ctx.external.agent(),
    calls: { complete: { value: {} }, fail: { error: new Error("e") }, cancel: { reason: "r" } },
  },
  "an external tool call": {
    of: ({ ctx }) => ctx.external.tool("T"),
    calls: { complete: { ok: true, end: { result: {}, error: new Error("e") } } },
  },
  "a model call": {
    of: ({ ctx }) => ctx.external.model({ prompt: [] }),
    calls: {
      complete: { reply: { reply: "r", source_id: "c", finish_reason: "stop" } },
      fail: { error: new Error("e") },
    },
  },
  "a limiter's turn": {
    of: ({ ctx }) => ctx.external.limit("api"),
    calls: { release: { error: new Error("e") } },
  },
  "a mail": { of: (world) => world.mail(), calls: { reply: (world) => mail(world) } },
  "a handle": {
    of: async (world) => world.ctx.agent(await world.parked()),
    calls: {
      wait: { options: wait },
      result: { options: wait },
      cancel: { reason: "r" },
      resume: { input: {} },
      setBudget: { budget },
      send: (world) => mail(world),
      cancelMail: (_, handle) => ({ mail: handle.send("hello") }),
      waitReply: (_, handle) => ({ mail: handle.send("hello"), options: wait }),
      ask: (world) => mail(world, wait),
      mail: {},
    },
  },
  "runtime.inbox": {
    of: ({ runtime }) => runtime.inbox,
    calls: { ...inbox, open: { "request|question": question }, reconcile: { afterSeq: 0 } },
  },
  "runtime.inbox.rules": { of: ({ runtime }) => runtime.inbox.rules, calls: rules },
};

const agent = "agent|id";

/** Without a store there are none, and every call is refused for that. */
async function schedule(world, schedules) {
  const name = world.newId();
  await schedules.put(name, { agent: "quick", cron: "@yearly" }).catch(() => {});
  return { "name|schedule": name };
}

export const CLIENT = {
  client: {
    of: ({ client }) => client,
    calls: {
      sessions: { query: { status: "running", search: "s", order: "newest", limit: 5, after: "s" } },
      overview: {},
      stats: {},
      erase: {},
      session: { "session|name": "s" },
      cost: { query: { by: "tag", since: 0, until: 5, session: "s", under: "a", tag: "a" } },
    },
  },
  "client.inbox": {
    of: ({ client }) => client.inbox,
    calls: {
      list: (world) => ({ query: { ...filter, session: "s", limit: 5, after: world.request() } }),
      get: inbox.get,
      reveal: inbox.reveal,
      person: {},
      answer,
      dismiss,
    },
  },
  "client.schedules": {
    of: ({ client }) => client.schedules,
    calls: {
      put: (world) => ({
        name: world.newId(),
        "schedule|options|input|agent|cron|zone|tags": {
          ...spawnOptions(world),
          id: undefined,
          agent: "quick",
          cron: "0 0 1 1 *",
          timeZone: "UTC",
          overlap: "allow",
          catchUp: "all",
        },
      }),
      list: { query: { limit: 5, after: "a" } },
      get: schedule,
      runs: schedule,
      pause: schedule,
      resume: schedule,
      run: async (...given) => ({ ...(await schedule(...given)), options: { by: "me" } }),
      delete: { "name|schedule": "other" },
    },
  },
  "client.inbox.rules": { of: ({ client }) => client.inbox.rules, calls: rules },
  "a client's session": {
    of: ({ client }) => client.session("s"),
    calls: {
      summary: {},
      snapshot: {},
      delete: {},
      events: async (_, session) => ({
        "options|log": { after: 0, logId: (await session.summary()).log_id, onConnection: run, signal },
      }),
      transcript: { [agent]: "done", options: { after: 0, limit: 5 } },
      spawn: (world) => ({ name: "quick", options: spawnOptions(world) }),
      enqueue: (world) => ({ "name|enqueue": "quick", "options|enqueue": spawnOptions(world) }),
      attach: file,
      attachment: (world) => ({ attachment: world.file.id }),
      send: (world) => ({ [agent]: "echo", ...mail(world) }),
      ask: (world) => ({ [agent]: "echo", ...mail(world, wait) }),
      waitReply: ({ runtime }) => ({
        [agent]: "echo",
        mail: runtime.agent("echo").send("hello"),
        options: wait,
      }),
      cancelMail: ({ runtime }) => ({ [agent]: "echo", mail: runtime.agent("echo").send("hello") }),
      actions: { [agent]: "done" },
      post: (world) => ({ topic: world.newId(), data: {}, options: { key: "k", by: "me" } }),
      untaken: { query: { limit: 5, after: undefined } },
      mail: { [agent]: "done" },
      wait: { [agent]: "done", options: wait },
      cancel: async (world) => ({ [agent]: await world.parked(), reason: "r" }),
      setBudget: async (world) => ({ [agent]: await world.parked(), budget, options: { by: "me" } }),
      resume: async (world) => ({ [agent]: await world.parked(), input: {} }),
      retry: async ({ runtime }) => ({ [agent]: (await runtime.spawn("failing").wait()).agent_id }),
    },
  },
};

const twice = { attempts: 2, delayMs: 0 };
const thrower = (odd) => () => {
  throw odd;
};

/** Bodies that return or throw an odd value, or whose tool, step, child or callback does. */
export const BODIES = {
  returns: (_, odd) => odd,
  throws: (_, odd) => thrower(odd)(),
  rejects: (_, odd) => Promise.reject(odd),
  "tool returns": (ctx, odd) => ctx.tool("T", {}, () => odd, { callId: "c" }),
  "tool throws": (ctx, odd) => ctx.tool("T", {}, thrower(odd), { callId: "c", retry: twice, limiter: "api" }),
  "step returns": (ctx, odd) => ctx.step("s", () => odd),
  "step throws": (ctx, odd) => ctx.step("s", thrower(odd), { retry: twice, limiter: "api" }),
  "retried child throws": (ctx, odd) => ctx.spawn(thrower(odd), { retry: twice }).result(),
  "mapped child throws": (ctx, odd) => ctx.map([1, 2], thrower(odd)),
  "raced child returns": (ctx, odd) => ctx.race("r", [ctx.spawn(() => odd)]),
  "raced child throws": (ctx, odd) => ctx.race("r", [ctx.spawn(thrower(odd))]),
  "child gets it": (ctx, odd) =>
    ctx.spawn(({ input }) => input, { id: `${ctx.id}-child`, input: odd }).result(),
  "aborts a wait with it": (ctx, odd) => {
    const controller = new AbortController();
    const asked = ctx.permit({ tool: "T", force: true, signal: controller.signal });
    const next = ctx.receive({ signal: controller.signal }).next();
    controller.abort(odd);
    return Promise.all([asked, next]);
  },
};
