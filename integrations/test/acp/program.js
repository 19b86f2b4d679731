// A scripted ACP program. The first word of a prompt picks the script. What it does goes to the file in $JOURNAL.
import { spawn } from "node:child_process";
import { appendFileSync, closeSync, readFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk/unstable";

const [mode] = process.argv.slice(2);
const note = (entry) =>
  process.env.JOURNAL && appendFileSync(process.env.JOURNAL, `${JSON.stringify(entry)}\n`);
const never = new Promise(() => {});
const KINDS = ["allow_always", "allow_once", "reject_always", "reject_once"];

const cancelled = new Set();

let dollars = 0;
let prompts = 0;

function session(client, sessionId) {
  const update = (sessionUpdate, fields) =>
    client.notify("session/update", { sessionId, update: { sessionUpdate, ...fields } });
  return {
    update,
    cancelled: () => cancelled.has(sessionId),
    say: (text) => update("agent_message_chunk", { content: { type: "text", text } }),
    cost: (amount, currency = "USD") =>
      update("usage_update", { used: 1, size: 9, cost: { amount, currency } }),
    form: (requestedSchema) =>
      client.request("elicitation/create", {
        sessionId,
        mode: "form",
        message: "Set it up",
        requestedSchema,
      }),
    async ask({ asking, unannounced, hangs, ...toolCall }, kinds = KINDS) {
      if (!unannounced) await update("tool_call", { status: "pending", ...toolCall });
      const { toolCallId } = toolCall;
      const options = kinds.map((kind) => ({ kind, name: kind, optionId: `id-${kind}` }));
      const { outcome } = await client.request("session/request_permission", {
        sessionId,
        toolCall: { toolCallId, ...asking },
        options,
      });
      const chosen = outcome.optionId?.slice(3) ?? outcome.outcome;
      if (chosen.startsWith("allow")) note({ ran: toolCallId });
      if (hangs) await never;
      await update("tool_call_update", {
        toolCallId,
        status: chosen.startsWith("allow") ? "completed" : "failed",
        content: [{ type: "content", content: { type: "text", text: chosen } }],
      });
      return chosen;
    },
    async child(id, fields = { capabilities: { cancel: {} } }) {
      const set = (state) => update("subagent_update", { sessionId: id, state });
      await update("subagent_update", { sessionId: id, title: id, state: { state: "running" }, ...fields });
      return {
        ...session(client, id),
        set,
        idle: (stopReason, more) => set({ state: "idle", stopReason, ...more }),
      };
    },
  };
}

const shell = (word) => ({
  toolCallId: word,
  title: word,
  kind: "execute",
  rawInput: { command: `touch ${word}` },
});

function startHelper() {
  const code = 'process.on("SIGTERM", () => {}); setInterval(() => {}, 1e6); console.error("up")';
  const helper = spawn(process.execPath, ["-e", code], { stdio: ["ignore", "inherit", "pipe"] });
  note({ pid: helper.pid });
  return new Promise((resolve) => helper.stderr.once("data", resolve));
}

const scripts = {
  async scenario(top) {
    const callModel = async () => {
      note({ model: true });
      dollars += 0.25;
      await top.cost(dollars);
    };
    await callModel();
    const nested = await top.child("nested");
    await nested.cost(0.25);
    await callModel();
    await Promise.all([nested.ask(shell("alpha")), nested.ask(shell("beta"))]);
    if (top.cancelled()) return { stopReason: "cancelled" };
    await nested.cost(0.5);
    await callModel();
    await nested.idle("end_turn");
    await callModel();
    await top.say("All ");
    await top.say("done.");
    return { usage: { inputTokens: 1600, cachedReadTokens: 2400, outputTokens: 200, totalTokens: 4200 } };
  },
  async echo(top, text) {
    dollars += 0.5;
    await top.cost(dollars);
    await top.say(`${++prompts}: `);
    await top.say(text);
  },
  /** Its first run stops for good in the middle of its second tool. */
  async long(top) {
    dollars += 0.5;
    await top.cost(dollars);
    const first = await top.ask(shell("alpha"));
    const second = await top.ask({ ...shell("beta"), hangs: !process.env.RESTARTED });
    await top.say(`${first} ${second}`);
  },
  where: (top) => top.say(JSON.stringify([process.cwd(), process.env.GREETING, "PATH" in process.env])),
  async work(top) {
    await top.update("agent_thought_chunk", { content: { type: "text", text: "Hm." } });
    await top.say("Let me look.");
    const entries = ["completed", "in_progress"].map((status) => ({
      content: status,
      status,
      priority: "low",
    }));
    await top.update("plan", { entries });
    await top.update("tool_call", { toolCallId: "a", title: "Read it", kind: "read", status: "in_progress" });
    await top.update("tool_call_update", { toolCallId: "a", status: "completed" });
    await top.update("tool_call", { toolCallId: "b", title: "Find it", name: "find", status: "failed" });
    await top.say("Done.");
  },
  async ask(top, json) {
    const { calls = [shell("alpha")], kinds } = JSON.parse(json || "{}");
    const chosen = [];
    for (const call of calls) chosen.push(await top.ask(call, kinds));
    await top.say(chosen.join());
  },
  form: async (top, json) => top.say(JSON.stringify(await top.form(JSON.parse(json)))),
  usage: (_, json) => ({ usage: JSON.parse(json) }),
  euros: (top) => top.cost(1, "EUR"),
  async pair(top) {
    const [one, two] = [await top.child("one"), await top.child("two")];
    const work = async (child, word) => {
      await child.say(await child.ask(shell(word)));
      await child.cost(0.5);
      await child.idle(child.cancelled() ? "cancelled" : "end_turn");
    };
    await Promise.all([work(one, "alpha"), work(two, "beta")]);
  },
  async background(top) {
    const child = await top.child("late");
    void child.ask(shell("alpha")).then(() => child.idle("end_turn"));
  },
  async reuse(top) {
    const child = await top.child("worker");
    await child.say("first");
    await child.idle("end_turn");
    await child.set({ state: "running" });
    await child.idle("error", { error: { code: 1, message: "out of disk" } });
    await top.child("mute", { state: undefined });
  },
  async stubborn(top) {
    process.on("SIGTERM", () => {});
    await startHelper();
    await top.say("stuck");
    await never;
  },
  async crash(top) {
    await startHelper();
    await top.cost(0.5);
    process.stderr.write("out of memory\n", () => process.exit(3));
    await never;
  },
  async last(top) {
    process.on("SIGUSR2", () => process.exit(4));
    await top.say("bye");
  },
  print: (_, text) => new Promise(() => process.stdout.write(JSON.parse(text))),
  async log(top, json) {
    process.stdout.write(JSON.parse(json));
    await top.say(await top.ask(shell("alpha")));
  },
  hangup: () => new Promise(() => closeSync(1)),
  refuse: () => ({ stopReason: "refusal" }),
};

note({ pid: process.pid });
if (mode === "silent") process.stdin.resume();
else {
  agent()
    .onRequest("initialize", () => ({
      protocolVersion: mode === "future" ? 99 : PROTOCOL_VERSION,
      agentCapabilities: {
        loadSession: mode === "load" || mode === "lost",
        sessionCapabilities: mode === "resume" ? { resume: {} } : {},
      },
    }))
    .onRequest("session/load", async ({ params, client }) => {
      if (mode === "lost") throw RequestError.resourceNotFound(params.sessionId);
      const lines = readFileSync(process.env.JOURNAL, "utf8").trim().split("\n");
      dollars = 0.5 * lines.filter((line) => JSON.parse(line).prompt).length;
      const past = session(client, params.sessionId);
      await past.say("PAST");
      await past.update("tool_call", { ...shell("alpha"), status: "completed" });
      await past.cost(dollars);
      return note({ opened: params.sessionId }) ?? {};
    })
    .onRequest("session/resume", ({ params }) => note({ opened: params.sessionId }) ?? {})
    .onRequest("session/new", () => {
      if (mode === "locked") throw RequestError.authRequired();
      const model = { id: "m", name: "Model", category: "model", type: "select", options: [] };
      return { sessionId: "top", configOptions: [{ ...model, currentValue: "scripted-1" }] };
    })
    .onRequest("session/prompt", async ({ params, client }) => {
      note({ prompt: params.prompt.map(({ text }) => text).join("|") });
      const [, name, rest] = params.prompt[0].text.replace(/^\[News.*?\n> /s, "").match(/^(\S+) ?(.*)$/s);
      return { stopReason: "end_turn", ...(await scripts[name](session(client, params.sessionId), rest)) };
    })
    .onNotification("session/cancel", ({ params }) => {
      note({ cancelled: params.sessionId });
      cancelled.add(params.sessionId);
    })
    .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
}
