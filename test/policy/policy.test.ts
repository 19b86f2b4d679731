import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { createPolicy, createRuntime } from "sealbox";
import { describe, expect, test } from "vitest";
import { scratch } from "../support/files.ts";
import { ALLOW, setup, tick } from "../support/harness.ts";

describe("rules", () => {
  test("the order is deny, ask, allow, mode, and each decision says why", () => {
    const policy = createPolicy({
      mode: "deny",
      allow: ["mcp__github__*"],
      ask: ["mcp__*__merge"],
      deny: ["mcp__github__merge(force:true)"],
    });
    expect(
      [["merge", true], ["merge", false], ["list"]].map(([name, force]) =>
        policy.decide(`mcp__github__${name}`, { force }),
      ),
    ).toEqual([
      { decision: "deny", why: "The deny rule mcp__github__merge(force:true) matches." },
      { decision: "ask", why: "The ask rule mcp__*__merge matches." },
      { decision: "allow", why: "Allowed by mcp__github__*." },
    ]);
    expect(policy.decide("mcp__jira__list")).toEqual({
      decision: "deny",
      why: 'No rule matches, and the mode is "deny".',
    });
  });

  test.each([{}, null, { command: ["rm"] }, { cmd: "rm x" }])(
    "a deny rule that cannot evaluate %j needs a person",
    (input) => {
      expect(
        createPolicy({ mode: "allow", allow: ["Bash"], deny: ["Bash(rm *)"] }).decide("Bash", input).decision,
      ).toBe("ask");
      expect(createPolicy({ mode: "deny", deny: ["Bash(rm *)"] }).decide("Bash", input).decision).toBe(
        "deny",
      );
    },
  );

  test("tools says which argument is a line or a path, and domain is the host of url", () => {
    const tools = { shell: { command: "cmd" }, save: { path: "file" } };
    const { decide } = createPolicy({
      tools,
      allow: ["shell(git *)", "save(out/**)", "Fetch(domain:*.example.com)"],
    });
    const calls = [
      ["shell", { cmd: "git log" }],
      ["save", { file: "out/a" }],
      ["Fetch", { url: "https://a.example.com/x" }],
    ];
    const others = [
      ["shell", { cmd: "git log; x" }],
      ["save", { file: "out/../a" }],
      ["Fetch", { url: "https://a.example.com@evil.test/" }],
    ];
    expect([...calls, ...others].map((call) => decide(...call).decision)).toEqual([
      "allow",
      "allow",
      "allow",
      "ask",
      "ask",
      "ask",
    ]);
  });

  test.each([
    ["Bash(git *", "Write Bash(git *)"],
    ["Bash git *", "Write Bash(git *)"],
    ["Bash (git *)", "Write Bash(git *)"],
    ["Bash:git", "Write Bash(git)"],
    ["bash(git *)", "Write Bash(git *)"],
    ["Bash()", "Write Bash to match"],
    ["Fetch(example.com)", "Write Fetch(key:example.com)"],
    ["Bash(curl * | sh)", "one rule for each"],
    ["Bash(a), Read(b)", "several rules"],
    ["Read(*/../a)", "cannot follow"],
    ["", "Write Tool"],
  ])("the wrong rule %j names itself and says %j", (rule, remedy) => {
    expect(() => createPolicy({ deny: [rule] })).toThrow(`Rule "${rule}" is wrong`);
    expect(() => createPolicy({ allow: [rule] })).toThrow(remedy);
  });
});

describe("a deny rule for a domain", () => {
  const { decide } = createPolicy({ mode: "allow", deny: ["Fetch(domain:Bad.example)"] });

  test.each([
    [{ url: "https://bad.example/a" }, "deny"],
    [{ domain: "BAD.example" }, "deny"],
    [{ url: "https://bad.example/a", domain: "good.example" }, "ask"],
    [{ url: "bad.example:8080/a" }, "ask"],
    [{ url: "https://good.example/a", domain: "good.example" }, "allow"],
  ])("takes %j as %s", (input, decision) => expect(decide("Fetch", input).decision).toBe(decision));
});

describe("path patterns", () => {
  const decide = (options, file_path) => createPolicy(options).decide("Read", { file_path }).decision;

  test.each([
    ["**/secrets/", "a/secrets/b"],
    ["vault/*/", "vault/a/b"],
    ["vault/**/", "vault/a"],
    ["*/./a", "x/a"],
    ["app/(admin)/**", "app/(admin)/a"],
    ["**/(admin)/*", "app/(admin)/a"],
    ["**/a\\{b,c\\}/*", "x/a{b,c}/d"],
    ["(admin)", "app/(admin)/a"],
    ["app/(admin)/*/(a)/b", "app/(admin)/x/(a)/b"],
    ["app/(admin)/a (1).txt", "app/(admin)/a (1).txt"],
    ["app/@(a|b)/*", "app/b/c"],
    ["app/(a|b)/*", "app/b/c"],
  ])("%s denies %s", (pattern, file) =>
    expect(decide({ mode: "allow", deny: [`Read(${pattern})`] }, file)).toBe("deny"),
  );

  test("round brackets in a folder's name allow that folder and no other", () => {
    const policy = { allow: ["Read(app/(shop)/**)"] };
    expect([decide(policy, "app/(shop)/a"), decide(policy, "app/shop/a")]).toEqual(["allow", "ask"]);
  });

  test.each(["{/etc,/var}/**", "{a,~/.ssh}/**", "a/{b,../c}/*"])(
    "%s, which could not match, is refused",
    (pattern) => expect(() => createPolicy({ deny: [`Read(${pattern})`] })).toThrow("one rule for each"),
  );
});

describe("P2 paths", () => {
  test.each([
    ["src/a", "allow"],
    ["src/.hidden/a", "allow"],
    ["src/new/deep/a", "allow"],
    ["into-src/a", "allow"],
    ["deep/../a", "allow"],
    ["src/a\nb", "allow"],
    ["srcs/a", "ask"],
    ["src/up/other", "ask"],
    ["src/loop/a", "ask"],
    ["src/a\0", "ask"],
    ["~/src/a", "ask"],
    ["", "ask"],
    ["src/../vault/a", "deny"],
    ["src/to-vault/a", "deny"],
    ["src/dangling", "deny"],
    ["src/missing/../to-vault/a", "deny"],
    ["src/to-vault/../vault/a", "deny"],
    ["vault", "deny"],
    ["src/x/.env", "deny"],
    ["src/.env", "deny"],
    ["/elsewhere/id.pem", "deny"],
    ["src/keys/a", "deny"],
  ])("%j → %s", (file_path, decision) => {
    const home = scratch();
    for (const folder of ["[real]/src/inner", "[real]/vault"])
      mkdirSync(path.join(home, folder), { recursive: true });
    const links = {
      cwd: "[real]",
      "cwd/src/to-vault": "../vault",
      "cwd/src/dangling": "../vault/new",
      "cwd/src/up": "..",
      "cwd/src/loop": "loop",
      "cwd/into-src": "src",
      "cwd/deep": "src/inner",
      "cwd/src/.env": "a",
    };
    for (const [link, target] of Object.entries(links)) symlinkSync(target, path.join(home, link));
    writeFileSync(path.join(home, "cwd/src/a"), "");
    const policy = createPolicy({
      cwd: path.join(home, "cwd"),
      allow: ["Read(src/**)"],
      deny: ["Read(vault/**)", "Read(.env)", "Read(*.pem)", "Read(keys/)"],
    });
    expect(policy.decide("Read", { file_path }).decision).toBe(decision);
  });

  test("a deny pattern of a name under ** also holds outside the working folder", () => {
    expect(
      createPolicy({ mode: "allow", deny: ["Read(**/.env)"] }).decide("Read", {
        file_path: "/elsewhere/.env",
      }).decision,
    ).toBe("deny");
  });

  test("realpath can stand for another file system", () => {
    const policy = createPolicy({
      cwd: "/w",
      mode: "allow",
      deny: ["Read(/secret/**)"],
      realpath: (file) => (file === "/w/link" ? "/secret" : file),
    });
    expect(["link/a", "a"].map((file_path) => policy.decide("Read", { file_path }).decision)).toEqual([
      "deny",
      "allow",
    ]);
  });
});

describe("down the tree", () => {
  const decision = async ({ pending }, ctx, tool) => {
    const permit = ctx.permit({ tool });
    return (await pending()).some((request) => request.agent_id === ctx.id && request.tool === tool)
      ? "ask"
      : (await permit).behavior;
  };

  test("the host and approvers may widen, others only narrow, and deny and ask rules accumulate", async () => {
    const world = setup({ policy: { deny: ["D"], ask: ["Q"] } });
    const wide = { policy: { mode: "allow", allow: ["D", "Q"], deny: ["Own"] } };
    const agents = [
      await world.actor(wide),
      await world.actor(wide, await world.actor({ approver: true })),
      await world.actor(wide, await world.actor()),
    ];
    const rows = [];
    for (const ctx of agents)
      for (const tool of ["X", "D", "Q", "Own"]) rows.push(await decision(world, ctx, tool));
    expect(rows.join(" ")).toBe("allow deny ask deny allow deny ask deny ask deny ask deny");
  });

  test("setPolicy reaches running agents that have a policy of their own", async () => {
    const world = setup();
    const ctx = await world.actor({ policy: { deny: ["D"] } });
    world.runtime.setPolicy({ mode: "allow", deny: ["New"] });
    expect(() => world.runtime.setPolicy({ deny: ["("] })).toThrow("is wrong");
    expect([await decision(world, ctx, "X"), await decision(world, ctx, "New")]).toEqual(["allow", "deny"]);
  });
});

const rule = fc.constantFrom(
  "Bash",
  "Bash(*)",
  "Bash(git *)",
  "Bash(git push *)",
  "Bash(rm *)",
  "Bash(other:x)",
  "Read",
  "Read(src/**)",
  "Read(**)",
  "Read(vault/**)",
  "Read(*.env)",
  "*",
  "mcp__*",
);
const rules = fc.array(rule, { maxLength: 3 });
const policy = fc.record(
  {
    mode: fc.constantFrom("ask", "allow", "deny"),
    allow: rules,
    ask: rules,
    deny: rules,
    cwd: fc.constantFrom("/w", "/w/src", "/w/vault"),
    tools: fc.constant({ Bash: { command: "decoy" } }),
  },
  { requiredKeys: [] },
);
const call = fc.oneof(
  fc
    .constantFrom("git log", "git push", "rm x", "git log > a", "$X", "git $(rm x)")
    .map((command) => ({ tool: "Bash", input: { command, decoy: "git log" } })),
  fc
    .constantFrom("src/a", "a", "../vault/a", "vault/a", "src/a.env")
    .map((file_path) => ({ tool: "Read", input: { file_path } })),
  fc.constant({ tool: "mcp__x", input: {} }),
);
const RANK = { deny: 0, ask: 1, allow: 2 };

test("adding a deny rule never allows more", () => {
  fc.assert(
    fc.property(policy, rule, call, (options, added, { tool, input }) => {
      const rank = (deny) => RANK[createPolicy({ ...options, deny }).decide(tool, input).decision];
      return rank([...(options.deny ?? []), added]) <= rank(options.deny);
    }),
    { seed: 2, numRuns: 2000 },
  );
});

test("no descendant of a non-approver is allowed what it is not, even with its ancestors' help", async () => {
  let allowedBelow = 0;
  await fc.assert(
    fc.asyncProperty(
      policy,
      fc.array(policy, { minLength: 1, maxLength: 2 }),
      call,
      async (top, below, spec) => {
        const runtime = createRuntime({ policy: { cwd: "/w", ...top } });
        const contexts = [];
        const body = (ctx) => {
          const next = below[contexts.push(ctx) - 1];
          if (next) ctx.spawn(body, { policy: next });
          return ctx.receive().next();
        };
        runtime.spawn(body);
        await tick();
        const permits = contexts.map((ctx) => ctx.permit(spec));
        for (const { id } of runtime.inbox.list())
          for (const ctx of contexts) await ctx.inbox.answer(id, ALLOW);
        await runtime.inbox.denyAll();
        const [own, ...others] = (await Promise.all(permits)).map(({ behavior }) => behavior === "allow");
        await runtime.close();
        if (others.includes(true)) allowedBelow++;
        return own || !others.includes(true);
      },
    ),
    { seed: 3, numRuns: 600 },
  );
  expect(allowedBelow).toBeGreaterThan(30);
});
