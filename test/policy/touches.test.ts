import { createRuntime } from "sealbox";
import { expect, test } from "vitest";

const place = { cwd: "/w", realpath: false };

/** Whether the call is allowed, denied or put to a person. */
async function outcome(policy, spec) {
  const runtime = createRuntime({ policy: { ...place, ...policy } });
  const handle = runtime.spawn(async (ctx) => {
    const permit = ctx.permit(spec);
    return runtime.inbox.list({ status: "pending" }).length > 0 ? "ask" : (await permit).behavior;
  });
  return handle.result();
}

test.each([
  [{ deny: ["Bash(rm *)"] }, { commands: ["ls", "rm a"] }, "deny"],
  [{ deny: ["Bash"] }, { commands: ["ls"] }, "deny"],
  [{ deny: ["Read(.env)"] }, { commands: ["cat .env"] }, "deny"],
  [{ deny: ["Read(.env)"] }, { writes: ["a", ".env"] }, "deny"],
  [{ deny: ["Edit(docs/**)"] }, { writes: ["docs/a"] }, "deny"],
  [{ deny: ["Edit"] }, { writes: ["a"] }, "deny"],
  [{ deny: ["Edit(docs/**)"] }, { reads: ["docs/a"] }, "allow"],
  [{ deny: ["Read(docs/**)"] }, { lists: ["docs/a"] }, "deny"],
  [{ deny: ["Read(docs/**)"] }, { lists: ["."] }, "allow"],
  [{ ask: ["Read(docs/**)"] }, { reads: ["docs/a"] }, "ask"],
  [{ mode: "ask", allow: ["Read", "Bash"] }, { reads: ["a"], commands: ["ls"] }, "ask"],
])("P5 under %j, any tool that touches %j is %s", async (policy, touches, decision) =>
  expect(await outcome({ mode: "allow", ...policy }, { tool: "other", input: {}, touches })).toBe(decision),
);

test.each([
  ["Edit", { file_path: "src/a" }, { writes: ["src/b"] }, "allow"],
  ["Edit", { file_path: "src/a" }, { writes: ["lib/b"] }, "ask"],
  ["Edit", { path: "src/a" }, { writes: ["src/a"] }, "allow"],
  ["Bash", { command: "git log" }, { commands: ["make"] }, "ask"],
  ["Bash", { command: ["git", "log"] }, { commands: ["git log"] }, "allow"],
  ["Bash", { cmd: "git log" }, { commands: ["git log"] }, "allow"],
  ["Bash", { command: ["make"], cmd: "git log" }, { commands: ["git log"] }, "ask"],
  ["Bash", { command: ["rm", "a"], cmd: "git log" }, { commands: ["git log"] }, "deny"],
  ["Bash", { command: ["rm", 1], cmd: "git log" }, { commands: ["git log"] }, "ask"],
  ["Bash", { command: { run: "make" } }, { commands: ["rm a"] }, "deny"],
])("an allow pattern has to cover all of %s %j touching %j: %s", async (tool, input, touches, decision) => {
  const policy = { allow: ["Edit(src/**)", "Bash(git *)"], deny: ["Read(.env)", "Bash(rm *)"] };
  expect(await outcome(policy, { tool, input, touches })).toBe(decision);
});

test("a request shows what its call touches, and a deny rule that comes while it waits still stops it", async () => {
  const runtime = createRuntime({ policy: place });
  const handle = runtime.spawn((ctx) => ctx.permit({ tool: "delete", touches: { writes: ["a"] } }));
  await expect.poll(() => runtime.inbox.list().length).toBe(1);
  const [request] = runtime.inbox.list();
  runtime.setPolicy({ ...place, deny: ["Edit(a)"] });
  await runtime.inbox.answer(request.id, { behavior: "allow" });
  expect([request.touches, (await handle.result()).behavior]).toEqual([{ writes: ["a"] }, "deny"]);
});

test("a tool that another program runs is checked by what it touches, and a misspelled list is refused", async () => {
  const runtime = createRuntime({ policy: { ...place, deny: ["Read(.env)"] } });
  await runtime
    .spawn((ctx) => {
      expect(() => ctx.external.tool("search", { touches: { reads: [".env"] } })).toThrow(
        "Read(.env) matches",
      );
      expect(() => ctx.external.tool("search", { touches: { read: [".env"] } })).toThrow(
        'Unrecognized key: "read"',
      );
    })
    .result();
});
