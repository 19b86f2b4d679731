import { describe, expect, test } from "vitest";
import { ALLOW, code, setup } from "../support/harness.ts";

// Every command in this file is only decided. None is run.
const bash = (command) => ({ tool: "Bash", input: { command } });
const read = (file_path) => ({ tool: "Read", input: { file_path } });

/** A child with a policy of its own, under a parent that is no approver. */
async function family(hostPolicy, childPolicy) {
  const world = setup({ policy: hostPolicy });
  const child = await world.actor({ policy: childPolicy }, await world.actor());
  const outcome = async (spec) => {
    const permit = child.permit(spec);
    const [request] = await world.pending();
    await world.runtime.inbox.denyAll();
    return request ? `asked by ${request.asked_by}` : (await permit).behavior;
  };
  return { ...world, child, outcome };
}

describe("a child of an agent that is no approver", () => {
  const RM = ["Bash(rm *)"];
  const ELSEWHERE = { Bash: { command: "script" } };

  test.each([
    [{}, {}, "make", "mode"],
    [{}, { ask: ["Bash"] }, "make", "rule"],
    [{ ask: RM }, {}, "$X", "rule"],
    [{}, { deny: RM }, "$X", "unreadable"],
    [{ deny: RM }, { tools: ELSEWHERE }, "$X", "unreadable"],
  ])("under %j, with %j, %j is asked by the gravest cause: %s", async (host, own, line, cause) => {
    const { outcome } = await family(host, own);
    expect(await outcome(bash(line))).toBe(`asked by ${cause}`);
  });

  describe("in another folder", () => {
    const host = { cwd: "/w", realpath: false };

    test.each([
      [{ mode: "allow", deny: ["Read(vault/**)"] }, "vault", "a", "deny"],
      [{ mode: "allow", deny: ["Read(vault/**)"] }, "src", "vault/a", "deny"],
      [{ mode: "allow", deny: ["Read(vault/**)"] }, "src", "a", "allow"],
      [{ allow: ["Read(src/**)"] }, "src", "a", "asked by mode"],
      [{ allow: ["Read(src/**)"] }, "src", "/w/src/a", "allow"],
      [{ ask: ["Read(vault/**)"] }, "src", "vault/a", "asked by rule"],
    ])("a path has to pass from both: under %j, in %s, %s is %s", async (rules, cwd, file, expected) => {
      const { outcome } = await family({ ...host, ...rules }, { cwd });
      expect(await outcome(read(file))).toBe(expected);
    });
  });

  test("an inherited rule follows links as its author did, whatever realpath the child has", async () => {
    const realpath = (file) => (file === "/w/link" ? "/w/vault" : file);
    const { outcome } = await family(
      { cwd: "/w", mode: "allow", allow: ["Read(vault/**)"], realpath },
      { realpath: false, mode: "deny", deny: ["Read(secret/**)"] },
    );
    expect(await outcome(read("link/a"))).toBe("allow");
  });

  test("a tool that another program runs has to pass the deny rules from its parent's folder too", async () => {
    const { child } = await family({ cwd: "/w", realpath: false, deny: ["Read(vault/**)"] }, { cwd: "src" });
    expect(() => child.external.tool("Read", { input: { file_path: "vault/a" } })).toThrow(
      code("permission_denied"),
    );
    child.external.tool("Read", { input: { file_path: "a" } }).complete(true);
  });
});

test("for a child of the host, a tool that another program runs is checked from its own folder only", async () => {
  const { actor } = setup({ policy: { cwd: "/w", realpath: false, deny: ["Read(vault/**)"] } });
  const { external } = await actor({ policy: { cwd: "src" } });
  const reading = (file_path) => () => external.tool("Read", { input: { file_path } }).complete(true);
  expect(reading("vault/a")).not.toThrow();
  expect(reading("../vault/a")).toThrow(code("permission_denied"));
});

test("each path argument of a call is checked by the rules written for it", async () => {
  const { outcome } = await family(
    {
      cwd: "/w",
      realpath: false,
      mode: "allow",
      tools: { copy: { path: "from" } },
      deny: ["copy(vault/**)"],
    },
    { tools: { copy: { path: "to" } }, deny: ["copy(bin/**)"] },
  );
  const copy = (from, to) => outcome({ tool: "copy", input: { from, to } });
  expect([await copy("a", "bin/a"), await copy("vault/a", "a"), await copy("bin/a", "vault/a")]).toEqual([
    "deny",
    "deny",
    "allow",
  ]);
});

describe("setPolicy", () => {
  test("a child keeps its own rules, also for a tool that the new policy does not describe", async () => {
    const { runtime, outcome } = await family(
      { tools: { shell: { command: "cmd" } } },
      { deny: ["shell(rm *)"] },
    );
    runtime.setPolicy({ mode: "allow" });
    const shell = (cmd) => outcome({ tool: "shell", input: { cmd } });
    expect([await shell("rm a"), await shell("ls")]).toEqual(["deny", "allow"]);
  });

  test("a wrong option is refused as one of the policy", () =>
    expect(() => setup().runtime.setPolicy({ mode: "yes" })).toThrow(/policy.*mode/s));

  test.each([
    [{ deny: ["Bash(make)"] }, "deny"],
    [{ ask: ["Bash(make)"] }, "allow"],
    [{ mode: "deny" }, "allow"],
  ])("after %j, a waiting call that a person allows ends as %s", async (policy, behavior) => {
    const { runtime, actor, pending } = setup();
    const permit = (await actor()).permit(bash("make"));
    const [{ id }] = await pending();
    runtime.setPolicy(policy);
    await runtime.inbox.answer(id, ALLOW);
    expect((await permit).behavior).toBe(behavior);
  });
});
