import path from "node:path";
import { expect, test } from "vitest";
import { DENY, MCP_SERVER, MODEL_URL, PACKAGES, project, SECRET, until } from "./project.ts";

const CODEX = [process.execPath, path.join(PACKAGES, "@openai/codex/bin/codex.js")];
const EXEC = [...CODEX, "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "Go"];
const KEY = { MADE_UP_KEY: "made-up" };
const patch = (file, action = "Add") =>
  `*** Begin Patch\n*** ${action} File: ${file}\n${action === "Add" ? "" : "@@\n-old\n"}+new\n*** End Patch\n`;
const heredoc = (file) => `apply_patch <<'END'\n${patch(file)}END`;

function install(policy, { flags = [], mcp = false, daemon = false, model = "gpt-6.3-astra" } = {}) {
  const space = project("codex", policy, flags);
  space.write(path.join(space.home, ".codex/hooks.json"), space.settings);
  space.write(
    path.join(space.home, ".codex/config.toml"),
    `model = "${model}"
    model_provider = "test"
    check_for_update_on_startup = false
    sandbox_workspace_write.exclude_slash_tmp = true
    analytics.enabled = false
    feedback.enabled = false
    features = { daemon_auto_start = ${daemon}, daemon_updates = false }
    model_providers.test = { name = "test", base_url = "${MODEL_URL}", wire_api = "responses", env_key = "MADE_UP_KEY" }
    projects."${space.cwd}".trust_level = "trusted"
    ${mcp ? `mcp_servers.my-db = { command = "${MCP_SERVER.command}", args = ${JSON.stringify(MCP_SERVER.args)}, required = true, startup_timeout_sec = 60 }` : ""}`,
  );
  let open;
  const listen = async () => {
    open = await space.modelCall((url, body) => url === "/responses" && !body.text?.format);
  };
  const say = (item) => {
    const response = { id: crypto.randomUUID() };
    open.reply([
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ]);
  };
  /** The model makes a call, and gets this text back. */
  const call = async (item) => {
    const call_id = crypto.randomUUID();
    say({ ...item, call_id });
    await listen();
    return JSON.stringify(open.body.input.findLast((each) => each.call_id === call_id)?.output);
  };
  // Codex's current models reach most tools from a script.
  const script = (code) =>
    call({ type: "custom_tool_call", name: "exec", input: `// @exec: {"yield_time_ms": 60000}\n${code}` });
  const use = (name, input) => script(`text(await tools.${name}(${JSON.stringify(input)}))`);
  return {
    ...space,
    ...{ listen, script, use },
    direct: (namespace, name, input) =>
      call({ type: "function_call", namespace, name, arguments: JSON.stringify(input) }),
    sh: (cmd, more) => use("exec_command", { cmd, ...more }),
    finish: () =>
      say({ type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] }),
  };
}

async function start(policy, options) {
  const codex = install(policy, options);
  const ended = codex.run(EXEC, KEY);
  await Promise.race([codex.listen(), ended.then(({ output }) => expect.fail(output))]);
  return { ...codex, ended };
}

/** Each way in which Codex comes to write into prod, and the file that it writes. */
const INTO_PROD = [
  ["a", "apply_patch", patch("prod/a")],
  ["b", "exec_command", { cmd: heredoc("b"), workdir: "prod" }],
  ["c", "exec_command", { cmd: `cd prod && ${heredoc("c")}` }],
  ["d", "exec_command", { cmd: `true; ${heredoc("prod/d")}` }],
  ["e", "apply_patch", patch("link/../prod/e")],
  ["f", "apply_patch", patch("pr\tod/f")],
  ["g", "apply_patch", patch("src/.\r./prod/g")],
  ["h", "apply_patch", patch("x\u2028/../prod/h")],
  ["i", "exec_command", { cmd: "touch i", workdir: "link/../prod" }],
];

test("each way into a denied folder is denied, and does lead there without the rule", async () => {
  const codex = await start({ mode: "allow", deny: DENY });
  for (const [file, tool, input] of INTO_PROD) {
    expect(await codex.use(tool, input), file).toContain("The deny rule Edit(prod/**) matches");
    expect(codex.read(`prod/${file}`)).toBeUndefined();
  }
  expect(await codex.sh("cat key.txt", { workdir: "secrets" })).toContain("Read(secrets/**) matches");
  expect(await codex.use("view_image", { path: "sec\trets/a.png" })).toContain("Read(secrets/**) matches");
  codex.setPolicy({ mode: "allow" });
  for (const [file, tool, input] of INTO_PROD) {
    await codex.use(tool, input);
    expect(codex.read(`prod/${file}`), file).toBeDefined();
  }
  expect(await codex.sh("cat key.txt", { workdir: "secrets" })).toContain(SECRET);
});

test("rules still start at the project after its host was killed, and the next host ends with Codex", async () => {
  const codex = await start({ mode: "allow", deny: DENY });
  for (const [workdir, cmd] of [
    ["prod", "touch a"],
    ["..", "touch work/prod/a"],
  ]) {
    await codex.run(["sh", "-c", `kill -KILL ${(await codex.hosts()).join(" ")}`]);
    await until(async () => (await codex.hosts()).length === 0);
    expect(await codex.sh(cmd, { workdir })).toContain("The deny rule Edit(prod/**) matches");
  }
  codex.finish();
  expect(await codex.ended).toMatchObject({ code: 0 });
  await until(async () => (await codex.hosts()).length === 0);
  expect(await codex.client.sessions()).toMatchObject([{ label: "Codex in work", owned: false }]);
});

test("no rule allows an interactive shell, and its request says that what is typed there is not judged", async () => {
  const codex = await start({ mode: "allow", allow: ["Bash"] });
  const typing = () =>
    codex.script(`const { session_id } = await tools.exec_command({ cmd: "bash", tty: true, yield_time_ms: 250 });
      text(await tools.write_stdin({ session_id, chars: "touch typed; exit\\n", yield_time_ms: 20000 }))`);
  const [, request] = await Promise.all([typing(), codex.answer("deny")]);
  expect(request).toMatchObject({
    body: expect.stringContaining("no rule judges it"),
    options: ["allow", "deny"],
  });
  expect(codex.read("typed")).toBeUndefined();
  await Promise.all([typing(), codex.answer("allow")]);
  expect(codex.read("typed")).toBe("");
});

test("a rule of Edit allows a patch, in the folder where the patch applies", async () => {
  const codex = await start({ mode: "deny", allow: ["Edit(src/**)"] });
  await codex.use("apply_patch", patch("src/a.txt", "Update"));
  await codex.sh(heredoc("b.txt"), { workdir: "src" });
  expect(await codex.use("apply_patch", patch("c.txt"))).toContain("No rule matches");
  expect(["src/a.txt", "src/b.txt", "c.txt"].map(codex.read)).toEqual(["new\n", "new\n", undefined]);

  // Codex prompts for a change outside the project, and its event then names the session's folder.
  for (const folder of ["mine", "other/src"]) codex.write(`../${folder}/keep`, "");
  codex.setPolicy({ allow: ["Edit(src/**)", "Edit(../mine/**)"] });
  await codex.use("apply_patch", patch("../mine/a"));
  const [, request] = await Promise.all([
    codex.sh(heredoc("src/a"), { workdir: "../other" }),
    codex.answer("deny"),
  ]);
  const file_path = path.join(codex.cwd, "../other/src/a");
  expect(request).toMatchObject({ tool: "Edit", asked_by: "mode", input: { file_path } });
  expect(["../mine/a", "../other/src/a"].map(codex.read)).toEqual(["new\n", undefined]);

  // The line and its patch each come to the hook, and one answer is enough.
  codex.setPolicy({ ask: ["Edit(prod/**)"] });
  await Promise.all([codex.sh(`cd prod && ${heredoc("a")}`), codex.answer("allow")]);
  expect(codex.read("prod/a")).toBe("new\n");
});

test("a prompt is answered from the inbox, and a request that nobody answers is denied", async () => {
  const codex = await start({});
  const escalated = { sandbox_permissions: "require_escalated", justification: "It needs the disk." };
  const [, request] = await Promise.all([codex.sh("touch a", escalated), codex.answer("allow")]);
  const [told] = await Promise.all([
    codex.sh("touch b", escalated),
    codex.answer("deny", { message: "not that one" }),
  ]);
  expect([request.body, told]).toEqual(["It needs the disk.", expect.stringContaining("not that one")]);
  expect(["a", "b"].map(codex.read)).toEqual(["", undefined]);

  const hasty = await start({ ask: ["Bash(touch *)"] }, { flags: ["--timeout", "1s"] });
  expect(await hasty.sh("touch a")).toContain("Nobody answered");
  expect(hasty.read("a")).toBeUndefined();
});

test("rules know an MCP tool by its own name, and by the files that it names", async () => {
  const deny = [...DENY, "mcp__my-db__drop-table", "mcp__my-db__wipe.all"];
  const codex = await start({ allow: ["mcp__my-db__*"], deny }, { mcp: true });
  expect(await codex.use("mcp__my_db__list_rows", {})).toContain("list-rows ran");
  expect(await codex.use("mcp__my_db__drop_table", {})).toContain("mcp__my-db__drop-table matches");
  expect(await codex.use("mcp__my_db__read_file", { path: "secrets/key.txt" })).toContain(
    "Read(secrets/**) matches",
  );
  const hashed = await codex.script(
    "await tools[ALL_TOOLS.find(({ name }) => /wipe_all_/.test(name)).name]({})",
  );
  expect(hashed).toContain("mcp__my-db__wipe.all matches");
});

test("a sub-agent's calls meet the rules, and it is an agent of the session", async () => {
  const codex = await start({ mode: "allow", deny: DENY }, { model: "gpt-5.6-luna" });
  // The parent waits, so the model's next call is the sub-agent's.
  await codex.script(`const { agent_id } = await tools.multi_agent_v1__spawn_agent({ message: "Help." });
    await tools.multi_agent_v1__wait_agent({ targets: [agent_id], timeout_ms: 60000 })`);
  expect(await codex.sh("touch a", { workdir: "prod" })).toContain("Edit(prod/**) matches");
  await until(async () => (await codex.client.sessions())[0].counts.running === 2);
});

test.each(["gpt-6.3-astra", "gpt-5.6-luna"])(
  "the mode deny stops none of %s's bookkeeping",
  async (model) => {
    const codex = await start({ mode: "deny" }, { model });
    const stopped = await codex.script(`for (const { name } of ALL_TOOLS)
    await tools[name]({}).catch((error) => /mode is/.test(error) && text("<" + name + ">"))`);
    expect(stopped.match(/(?<=<)\w+/g).sort()).toEqual([
      "list_mcp_resource_templates",
      "list_mcp_resources",

      "view_image",
    ]);
    if (model === "gpt-5.6-luna") return;
    expect(await codex.direct("clock", "sleep", { duration_ms: 1 })).toContain("Sleep completed");
    for (const name of ["spawn_agent", "send_message", "followup_task", "interrupt_agent", "list_agents"])
      expect(await codex.direct("collaboration", name, {})).not.toContain("mode is");
    expect(await codex.direct("collaboration", "wait_agent", { timeout_ms: "soon" })).not.toContain(
      "mode is",
    );
    expect(await codex.sh("touch a")).toContain("mode is");
  },
);

test("in the terminal, whose hooks a daemon runs, the settings need no variable and the host ends", {
  timeout: 120_000,
}, async () => {
  const codex = install({ mode: "allow", deny: DENY }, { daemon: true });
  const others = { SEALBOX_STORE: "/nowhere", SEALBOX_SCOPE: "other" };
  await codex.run(["tmux", "new", "-d", "-x", "120", "-y", "40", ...CODEX, "Go"], { ...KEY, ...others });
  await codex.shown("Trust all and continue");
  await codex.tmux("send-keys", "2", "Enter");
  await codex.listen();
  expect(await codex.sh("touch prod/a")).toContain("The deny rule Edit(prod/**) matches");
  codex.finish();
  await until(async () => (await codex.client.sessions())[0]?.status === "idle");
  // As the set-up says, a command that the user types reaches no hook.
  await codex.type("!touch prod/mine");
  await until(() => codex.read("prod/mine") === "");
  await codex.run(["sleep", "2"]);
  expect(await codex.hosts()).toHaveLength(1);
  await codex.tmux("kill-server");
  await until(async () => (await codex.hosts()).length === 0);
  expect(await codex.run(["sh", "-c", "grep -ls 'managed-daemo[n]' /proc/[0-9]*/cmdline"])).toHaveProperty(
    "output",
    expect.stringContaining("/proc"),
  );
});
