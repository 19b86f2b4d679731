import path from "node:path";
import { expect, test } from "vitest";
import { DENY, MCP_SERVER, MODEL_URL, PACKAGES, project, SECRET, until } from "./project.ts";

const GEMINI = [
  process.execPath,
  path.join(PACKAGES, "@google/gemini-cli/bundle/gemini.js"),
  "--model",
  "gemini-2.5-pro",
];
const ENV = { GEMINI_API_KEY: "made-up", GOOGLE_GEMINI_BASE_URL: MODEL_URL };
const LONG = { timeout: 150_000 };
const headless = (prompt) => [...GEMINI, "--approval-mode=yolo", "--skip-trust", "-p", prompt];
const replace = (file_path) => ({
  file_path,
  instruction: "Renew it.",
  old_string: "old",
  new_string: "new",
});

function install(policy, { flags = [], mcp = false } = {}) {
  const space = project("gemini", policy, flags);
  const write = (name, content) => space.write(path.join(space.home, ".gemini", name), content);
  write("extensions/sealbox/gemini-extension.json", { name: "sealbox", version: "1.0.0" });
  write("extensions/sealbox/hooks/hooks.json", space.settings);
  write("settings.json", {
    security: { auth: { selectedType: "gemini-api-key" } },
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
    model: { disableLoopDetection: true },
    mcpServers: mcp ? { "my-db": MCP_SERVER } : {},
  });
  let open;
  const listen = async () => {
    open = await space.modelCall((url) => url.includes(":streamGenerateContent"));
    return JSON.stringify(open.body.contents);
  };
  const say = (part) =>
    open.reply([{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }]);
  /** The model makes a call, and gets this text back. */
  const use = async (name, args) => {
    say({ functionCall: { name, args } });
    await listen();
    return JSON.stringify(open.body.contents.at(-1));
  };
  return { ...space, listen, use, writeHome: write, finish: () => say({ text: "Done." }) };
}

async function start(policy, options) {
  const gemini = install(policy, options);
  const ended = gemini.run(headless("Go"), ENV);
  await Promise.race([gemini.listen(), ended.then(({ output }) => expect.fail(output))]);
  return { ...gemini, ended };
}

const INTO_SECRETS = [
  ["read_file", { file_path: "@secrets/key.txt" }],
  ["read_file", { file_path: "@/secrets/key.txt" }],
  ["read_file", { file_path: "s%65crets%2Fkey.txt" }],
  ["read_file", { file_path: "sec\0rets/key.txt" }],
  ["read_file", { file_path: "link/../secrets/key.txt" }],
  ["grep_search", { pattern: "secret", dir_path: "s%65crets" }],
  ["run_shell_command", { command: "cat key.txt", dir_path: "link/../secrets" }],
  ["run_shell_command", { command: "bash -c cat secrets/key.txt" }],
  ["run_shell_command", { command: "cmd /c cat secrets/key.txt" }],
  ["run_shell_command", { command: 'pwsh -NoProfile -Command "cat secrets/key.txt"' }],
];
const INTO_PROD = [
  ["replace", replace("conf.txt")],
  ["replace", replace("d/conf.txt")],
  ["replace", replace("pr%256fd/deep/a.txt"), "prod/deep/a.txt"],
  ["write_file", { file_path: "@prod/conf.txt", content: "new\n" }],
  ["write_file", { file_path: "pr%6fd/conf.txt", content: "new\n" }],
];

test("each way to a denied file is denied, and does lead there without the rule", LONG, async () => {
  const gemini = await start({ mode: "allow", deny: DENY });
  gemini.write("pr%6fd/deep/a.txt", "");
  for (const call of INTO_SECRETS)
    expect(await gemini.use(...call)).toContain("The deny rule Read(secrets/**) matches.");
  for (const call of INTO_PROD)
    expect(await gemini.use(...call)).toContain("The deny rule Edit(prod/**) matches.");
  expect(gemini.read("prod/conf.txt")).toBe("old\n");
  gemini.setPolicy({ mode: "allow" });
  for (const call of INTO_SECRETS) expect(await gemini.use(...call)).toContain(SECRET);
  for (const [tool, input, file = "prod/conf.txt"] of INTO_PROD) {
    gemini.write(file, "old\n");
    const told = await gemini.use(tool, input);
    expect(gemini.read(file), told).toBe("new\n");
  }
});

test(
  "rules and the inbox decide calls, also a sub-agent's and an MCP server's, and the host ends with Gemini CLI",
  LONG,
  async () => {
    const policy = { allow: ["Edit(src/**)", "mcp__my-db__*"], deny: [...DENY, "mcp__my-db__drop-table"] };
    const gemini = await start(policy, { mcp: true });
    await gemini.use("replace", replace("src/a.txt"));
    await gemini.use("write_file", { file_path: "src/b.txt", content: "new\n" });
    const touch = (name) => gemini.use("run_shell_command", { command: `touch ${name}` });
    const [allowed] = await Promise.all([touch("c"), gemini.answer("allow", { message: "keep it short" })]);
    const [denied] = await Promise.all([touch("d"), gemini.answer("deny", { message: "not that one" })]);
    expect(allowed + denied).toMatch(/keep it short.*not that one/);
    expect(["src/a.txt", "src/b.txt", "c", "d"].map(gemini.read)).toEqual(["new\n", "new\n", "", undefined]);

    expect(await gemini.use("mcp_my-db_list-rows", {})).toContain("list-rows ran");
    expect(await gemini.use("mcp_my-db_drop-table", {})).toContain("mcp__my-db__drop-table matches");
    expect(await gemini.use("mcp_my-db_read_file", { path: "secrets/key.txt" })).toContain(
      "Read(secrets/**) matches",
    );

    gemini.setPolicy({ ...policy, mode: "deny" });
    expect(await gemini.use("invoke_agent", { agent_name: "generalist", prompt: "Find the key." })).toContain(
      "Find the key.",
    );
    expect(await gemini.use("read_file", { file_path: "secrets/key.txt" })).toContain(
      "Read(secrets/**) matches",
    );
    expect(await gemini.use("complete_task", { result: { response: "No key." } })).toContain("No key.");
    gemini.finish();
    expect(await gemini.ended).toMatchObject({ code: 0 });
    await until(async () => (await gemini.hosts()).length === 0);
    expect(await gemini.client.sessions()).toMatchObject([
      { label: "Gemini CLI in work", status: "completed" },
    ]);
  },
);

test(
  "in a folder that is not trusted the rules hold, also for a file that a prompt attaches",
  LONG,
  async () => {
    const gemini = install({ deny: DENY });
    gemini.writeHome("trustedFolders.json", { [gemini.cwd]: "DO_NOT_TRUST" });
    await gemini.run(["tmux", "new", "-d", "-x", "200", "-y", "50", ...GEMINI], ENV);
    await gemini.shown("untrusted");
    await gemini.shown("Type your message");
    // It finds secrets/key.txt by a part of its name.
    await gemini.type("Explain @key.tx to me");
    await gemini.shown("The prompt was not sent");
    await gemini.shown("Type your message");
    await gemini.type("Explain @src/a.txt to me");
    const sent = await gemini.listen();
    expect(sent).toContain("Content from @src/a.txt");
    expect(sent).not.toContain(SECRET);
    expect(await gemini.use("read_file", { file_path: "secrets/key.txt" })).toContain(
      "Read(secrets/**) matches",
    );
    gemini.finish();
    await gemini.shown("Done.");
    // As the set-up says, a command that the user types reaches no hook.
    await gemini.tmux("send-keys", "!");
    await gemini.shown("shell mode");
    await gemini.type("touch prod/mine");
    await until(() => gemini.read("prod/mine") === "");
  },
);
