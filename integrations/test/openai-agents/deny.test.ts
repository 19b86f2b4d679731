import { Agent, applyPatchTool, computerTool, run, shellTool, toolNamespace } from "@openai/agents";
import { runAgent } from "sealbox/openai-agents";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { ALLOW, host } from "./host.ts";
import { above, call, saw, scripted, writer, writeTool } from "./script.ts";

const MATCHES = "The deny rule write(file:b) matches.";
const UNREADABLE = "write(path:x)";
const unmarked = (ran, options) => writeTool(ran, { needsApproval: false, ...options });
const write = (file, id) => call("write", { file }, id);
const worker = (tools, ...turns) => new Agent({ name: "worker", model: scripted(...turns, "done"), tools });
const under = (deny, agent, options) =>
  host(
    (ctx) =>
      runAgent(ctx, agent, "go", options).then(
        ({ finalOutput }) => finalOutput,
        (error) => error.code ?? error,
      ),
    {},
    { policy: { deny } },
  );

describe.each([
  ["at the top", (agent) => agent],
  ["in a streamed run", (agent) => agent, { onEvent() {} }],
  ["at depth three", (agent) => above("lead", above("middle", agent))],
  ["in a streamed agent tool", (agent) => above("lead", agent, { onStream() {} })],
  [
    "after a handoff",
    (agent) =>
      new Agent({ name: "lead", model: scripted([call("transfer_to_worker", {})]), handoffs: [agent] }),
  ],
])("%s", (_, place, options) => {
  test("a denied call does not run, its siblings do, and the model is told", async () => {
    const ran = [];
    const agent = worker([unmarked(ran)], [write("a"), write("b"), write("c")]);
    const { top, runtime, tools } = under(["write(file:b)"], place(agent), options);
    expect(await top.result()).toContain("done");
    expect([ran, runtime.inbox.list()]).toEqual([["a", "c"], []]);
    expect(tools().filter((line) => line.startsWith("write"))).toEqual(["write true", "write true"]);
    expect(saw(agent.model)).toContain(MATCHES);
  });

  test("a call that a rule cannot check runs only if a person approved it", async () => {
    const ran = [];
    const needsApproval = async (_context, { file }) => file === "a";
    const agent = worker([writeTool(ran, { needsApproval })], [write("a"), write("b")]);
    const { top, answer } = under([UNREADABLE], place(agent), options);
    await answer(ALLOW);
    await top.result();
    expect(ran).toEqual(["a"]);
    expect(saw(agent.model)).toContain("cannot be checked");
  });
});

test("a rule that matches refuses a call approved a moment before", async () => {
  const ran = [];
  const agent = writer(ran, ["b"]);
  const { top, answer, runtime } = under([UNREADABLE], agent);
  const deny = async () => {
    runtime.setPolicy({ deny: ["write(file:b)"] });
    return { behavior: { type: "allow" } };
  };
  agent.tools[0].inputGuardrails = [{ name: "late", run: deny }];
  await answer(ALLOW);
  await top.result();
  expect(ran).toEqual([]);
  expect(saw(agent.model)).toContain(MATCHES);
});

test("a tool that does not ask cannot make a call that approvals matches", async () => {
  const ran = [];
  const agent = worker([unmarked(ran)], [write("b")]);
  const policy = { approvals: [{ when: "write(file:b)", inbox: "managers" }] };
  await host((ctx) => runAgent(ctx, agent, "go"), {}, { policy }).top.wait();
  expect([ran, saw(agent.model)]).toEqual([[], expect.stringContaining("nobody was asked")]);
});

test("a tool that was refused still works outside runAgent", async () => {
  const ran = [];
  const tools = [unmarked(ran)];
  await under(["write"], worker(tools, [write("a")])).top.result();
  await run(worker(tools, [write("b")]), "go");
  expect(ran).toEqual(["b"]);
});

test("a denied agent tool starts no child", async () => {
  const { top, children } = under(["worker"], above("lead", worker([])));
  expect([await top.result(), children()]).toEqual(["lead done", []]);
});

test("a tool in a namespace has the name that its approvals have", async () => {
  const ran = [];
  const tools = toolNamespace({ name: "fs", description: "Files.", tools: [unmarked(ran)] });
  const agent = worker(tools, [{ ...write("a"), namespace: "fs" }], [{ ...write("b"), name: "fs.write" }]);
  expect([await under(["fs.write"], agent).top.result(), ran]).toEqual(["done", []]);
});

test("a local MCP server's tool is not called", async () => {
  const ran = [];
  const inputSchema = { type: "object", properties: { file: { type: "string" } } };
  const server = {
    name: "files",
    listTools: async () => [{ name: "write", inputSchema }],
    callTool: async (_name, { file }) => [{ type: "text", text: `${ran.push(file)}` }],
  };
  const model = scripted([write("a"), write("b")], "done");
  await under(["write(file:b)"], new Agent({ name: "worker", model, mcpServers: [server] })).top.result();
  expect(ran).toEqual(["a"]);
  expect(saw(model)).toContain(MATCHES);
});

test("shell and patch calls get the denial as their output, whatever onApproval says", async () => {
  const ran = [];
  const patch = (path) => ({
    type: "apply_patch_call",
    callId: path,
    status: "completed",
    operation: { type: "delete_file", path },
  });
  const tools = [
    shellTool({
      needsApproval: true,
      onApproval: async () => ({ approve: true }),
      shell: { run: async () => ran.push("shell") && { output: [] } },
    }),
    applyPatchTool({ editor: { deleteFile: async ({ path }) => void ran.push(path) } }),
  ];
  const shell = { type: "shell_call", callId: "s", status: "completed", action: { commands: ["ls"] } };
  const agent = worker(tools, [shell, patch("b"), patch("a")]);
  expect([await under(["shell", "apply_patch(path:b)"], agent).top.result(), ran]).toEqual(["done", ["a"]]);
  expect(saw(agent.model)).toContain("The deny rule shell matches.");
  expect(saw(agent.model)).toContain("The deny rule apply_patch(path:b) matches.");
});

test("a denied computer call fails the run", async () => {
  const ran = [];
  const methods = [
    "screenshot",
    "click",
    "doubleClick",
    "drag",
    "keypress",
    "move",
    "scroll",
    "type",
    "wait",
  ];
  const computer = { environment: "browser", dimensions: [1, 1] };
  for (const name of methods) computer[name] = async () => `${ran.push(name)}`;
  const action = { type: "computer_call", callId: "c", status: "completed", action: { type: "screenshot" } };
  const agent = worker([computerTool({ computer })], [action]);
  expect([await under(["computer*"], agent).top.result(), ran]).toEqual(["permission_denied", []]);
});

test("a tool with an output schema answers through its errorFunction, or fails the run", async () => {
  const ran = [];
  const outputSchema = z.object({ note: z.string() });
  const errorFunction = (_context, error) => ({ note: error.message });
  const bare = worker([unmarked(ran, { outputSchema })], [write("b")]);
  const handled = worker([unmarked(ran, { outputSchema, errorFunction })], [write("b")]);
  const results = [bare, handled].map((agent) => under(["write(file:b)"], agent).top.result());
  expect([await Promise.all(results), ran]).toEqual([["permission_denied", "done"], []]);
  expect(saw(handled.model)).toContain(MATCHES);
});

test("a frozen tool fails the run", async () => {
  const ran = [];
  const agent = worker([Object.freeze(unmarked(ran))], [write("b")]);
  expect([await under(["write"], agent).top.result(), ran]).toEqual(["permission_denied", []]);
});
