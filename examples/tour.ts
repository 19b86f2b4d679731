// npm start [-- DIR]: runs the survey on a worker, kills the worker while the survey waits for you, and lets another finish.
// Each step is a command that you can type yourself.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline/promises";
import { setTimeout } from "node:timers/promises";
import { storeClient } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";

const CLI = path.join(import.meta.dirname, "../dist/cli/main.js");
const SURVEY = path.relative(".", path.join(import.meta.dirname, "survey.ts"));
const STORE = path.join(".sealbox", "tour", "sealbox.db");
const env = { ...process.env, SEALBOX_STORE: STORE, SEALBOX_SCOPE: "default" };

const say = (text: string): void => console.log(`\n# ${text}`);

function sealbox(...args: string[]): void {
  console.log(`$ sealbox ${args.join(" ")}`);
  execFileSync(process.execPath, [CLI, ...args], { env, stdio: ["ignore", "inherit", "pipe"] });
}

function startWorker(): ChildProcess {
  const args = ["worker", SURVEY, "--idle", "1h", "--record"];
  console.log(`$ sealbox ${args.join(" ")} &`);
  const worker = spawn(process.execPath, [CLI, ...args], { env, stdio: "ignore" });
  process.once("exit", () => worker.kill("SIGKILL"));
  return worker;
}

async function askPerson(): Promise<"allow" | "deny"> {
  if (!process.stdin.isTTY) {
    say("There is no terminal to ask on, so the tour denies it.");
    return "deny";
  }
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  terminal.once("SIGINT", () => process.exit(130));
  const reply = await terminal.question("\nAllow it to write survey-report.md? [y/N] ").catch(() => "");
  terminal.close();
  return /^y(es)?$/i.test(reply.trim()) ? "allow" : "deny";
}

rmSync(path.dirname(STORE), { recursive: true, force: true });
const store = sqliteStore(STORE);
const client = storeClient(store);
const session = client.session("survey");

async function toolCalls(): Promise<number> {
  const { seq: last } = await session.snapshot();
  let calls = 0;
  for await (const { seq, message } of session.events({ after: 0 })) {
    if (message.kind === "tool_call_started") calls++;
    if (seq >= last) break;
  }
  return calls;
}

say("A tree of agents counts the lines in a folder. They call no model, and may only read.");
const first = startWorker();
sealbox("enqueue", "survey", process.argv[2] ?? ".", "--id", "survey");
let [request] = await client.inbox.list({ status: "pending" });
while (!request) {
  const failed = (await session.snapshot()).tree.agents.find(
    ({ id, status }) => id === "survey" && status === "failed",
  );
  if (failed || first.exitCode !== null) {
    console.error(failed?.summary ?? "The worker has ended. Run it by hand to see why.");
    process.exit(1);
  }
  await setTimeout(200);
  [request] = await client.inbox.list({ status: "pending" });
}
sealbox("ls", "survey");

say(
  `After ${await toolCalls()} tool calls, the top agent wants to save its report. That waits for a person.`,
);
sealbox("inbox");

say("A person may take a day, and a process may not last that long.");
console.log(`$ kill -9 ${first.pid}`);
first.kill("SIGKILL");
await once(first, "exit");
startWorker();

sealbox(await askPerson(), request.id);
sealbox("wait", "survey");
say(
  `The new worker went on where the first had stopped. The run made ${await toolCalls()} tool calls in all.`,
);
console.log(`See the run in a browser: npx sealbox serve --store ${STORE}`);
await store.close();
process.exit();
