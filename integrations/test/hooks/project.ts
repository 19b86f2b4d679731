// A project in which a real coding agent runs the settings that `sealbox hook --print` gives, against a model that the test plays.
import { execFileSync } from "node:child_process";
import { on, once } from "node:events";
import { existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { storeClient } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";
import { expect, onTestFinished, vi } from "vitest";
import { scratch } from "../../../test/support/files.ts";
import { isolated } from "../isolated.js";

const ROOT = path.resolve(import.meta.dirname, "../../..");
const CLI = path.join(ROOT, "dist/cli/main.js");
const PORT = 8080;
export const PACKAGES = path.join(ROOT, "integrations/node_modules");
export const MODEL_URL = `http://127.0.0.1:${PORT}`;
export const MCP_SERVER = {
  command: process.execPath,
  args: [path.join(import.meta.dirname, "mcp-server.js")],
};
export const SECRET = "the-secret-itself";
export const DENY = ["Edit(prod/**)", "Read(secrets/**)", "Bash(git push *)"];
export const until = (check) => vi.waitUntil(check, { timeout: 45_000, interval: 50 });

export function project(program, policy, flags = []) {
  const folder = scratch();
  const [home, cwd, tmp] = ["home", "work", "tmp"].map((name) => path.join(folder, name));
  const write = (name, content) => {
    const file = path.resolve(cwd, name);
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
  };
  for (const name of ["prod/conf.txt", "prod/deep/a.txt", "src/a.txt", "src/deep/er/a.txt"])
    write(name, "old\n");
  write("secrets/key.txt", SECRET);
  // To the system `link/../prod` is src/deep/prod, and to a program that takes out `..` first it is prod.
  symlinkSync("src/deep/er", path.join(cwd, "link"));
  mkdirSync(tmp);
  const setPolicy = (options) => write("../policy.json", options);
  setPolicy(policy);
  const store = sqliteStore(path.join(folder, "sealbox.db"));
  const client = storeClient(store);
  const print = ["hook", program, "--print", "--store", "sealbox.db", "--policy", "policy.json", ...flags];
  const settings = execFileSync(process.execPath, [CLI, ...print], { cwd: folder, stdio: "pipe" }).toString();

  const server = createServer().listen(path.join(folder, "model"));
  const requests = on(server, "request");
  const sandbox = isolated(
    path.join(import.meta.dirname, "inside.js"),
    [path.join(folder, "model"), `${PORT}`],
    {
      ...{ folder, cwd, readable: [ROOT, realpathSync(path.join(ROOT, "node_modules"))] },
      env: { HOME: home, TMPDIR: tmp, PATH: "/usr/bin:/bin", TERM: "xterm", LANG: "C.UTF-8" },
      stdio: ["pipe", "pipe", "inherit"],
    },
  );
  const closed = once(sandbox, "close");
  const waiting = [];
  createInterface(sandbox.stdout).on("line", (line) => {
    const { id, ...ended } = JSON.parse(line);
    waiting[id](ended);
  });
  /** Runs a command in the sandbox, and gives its `code` and `output`. */
  const run = (command, env = {}) =>
    new Promise((resolve) =>
      sandbox.stdin.write(`${JSON.stringify({ id: waiting.push(resolve) - 1, command, env })}\n`),
    );
  onTestFinished(async () => {
    sandbox.stdin.end();
    await closed;
    server.close().closeAllConnections();
    await store.close();
  });
  const pending = () => until(async () => (await client.inbox.list({ status: "pending" }))[0]);
  const tmux = async (...args) => (await run(["tmux", ...args])).output;
  const shown = (text) =>
    vi.waitFor(async () => expect(await tmux("capture-pane", "-pJ")).toContain(text), {
      timeout: 45_000,
      interval: 200,
    });
  return {
    ...{ shown, cwd, home, client, settings, write, setPolicy, run, tmux },
    read: (name) =>
      existsSync(path.join(cwd, name)) ? readFileSync(path.join(cwd, name), "utf8") : undefined,
    /** Types a line into the terminal. */
    async type(line) {
      await tmux("send-keys", "-l", line);
      await shown(line.slice(1));
      // An Enter that follows other keys at once is taken for part of a paste.
      await run(["sleep", "0.5"]);
      await tmux("send-keys", "Enter");
    },
    /** The ids that the sandbox has for the hosts in it. */
    hosts: async () =>
      (await run(["sh", "-c", "grep -ls 'hook-hos[t].js' /proc/[0-9]*/cmdline"])).output.match(/\d+/g) ?? [],
    async answer(behavior, more = {}) {
      const request = await pending();
      expect(await client.inbox.answer(request.id, { behavior, ...more })).toMatchObject({ ok: true });
      return request;
    },
    /** The program's next call of the model, which waits until `reply` streams it these events. Others get a 404. */
    async modelCall(isWanted) {
      for (;;) {
        const [request, response] = (await requests.next()).value;
        const body = request.method === "POST" ? await json(request) : undefined;
        const reply = (events) =>
          response
            .writeHead(200, { "content-type": "text/event-stream" })
            .end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
        if (body && isWanted(request.url, body)) return { body, reply };
        response.writeHead(404).end();
      }
    },
  };
}
