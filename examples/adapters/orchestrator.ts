// A model leads sub-agents that read a repository, and you are asked before they write to it.
//
//   ANTHROPIC_API_KEY=... npx jiti orchestrator.ts DIRECTORY "Fix the typos in the docs"
//
// It stops at $1. What the agents read is sent to the provider.
import { existsSync, realpathSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import { anthropic } from "@ai-sdk/anthropic";
import { generateText, type LanguageModel, stepCountIs, tool } from "ai";
import { type Answer, type Context, createRuntime, type InboxRequest, type Outcome } from "sealbox";
import { askUserTool, delegateTool, withContext } from "sealbox/ai-sdk";
import { z } from "zod";

const LEAD = `You lead work on a repository that you cannot see. Split the task into parts that touch different
files, give each to a worker, all in one reply, and then report what they did. Ask the user if the task is unclear.`;
const WORKER = `Do this task in the repository. Paths are relative to its root. Read a file before you replace it.
If a write is denied, follow the user's message. End with a short report.`;
const MOST_CHARACTERS = 100_000;

function fileTools(root: string) {
  // Not path.join, which drops ".." before a symlink is followed: the file opened must be the one that was judged.
  const at = (file: string) => (path.isAbsolute(file) ? file : `${root}${path.sep}${file}`);
  return {
    List: tool({
      description: "List a directory.",
      inputSchema: z.object({ directory: z.string() }),
      execute: async ({ directory }) =>
        (await readdir(at(directory), { withFileTypes: true })).map((entry) =>
          entry.isDirectory() ? `${entry.name}/` : entry.name,
        ),
    }),
    Read: tool({
      description: "Read a text file.",
      inputSchema: z.object({ file_path: z.string() }),
      execute: async ({ file_path }, { abortSignal: signal }) => {
        const text = await readFile(at(file_path), { encoding: "utf8", signal });
        if (text.length > MOST_CHARACTERS)
          throw new Error(`${file_path} is too long to read. Leave it as it is.`);
        return text;
      },
    }),
    Write: tool({
      description: "Create or replace a text file. The user is asked first.",
      inputSchema: z.object({ file_path: z.string(), content: z.string() }),
      execute: async ({ file_path, content }) => {
        await mkdir(path.dirname(at(file_path)), { recursive: true });
        await writeFile(at(file_path), content);
        return "written";
      },
    }),
  };
}

function team(model: LanguageModel, root: string) {
  const stopWhen = stepCountIs(20);
  return {
    async lead(ctx: Context<string>) {
      const tools = { worker: delegateTool("worker", { budget: { toolCalls: 50 } }), ask: askUserTool() };
      const settings = withContext(ctx, { model, tools });
      return (await generateText({ ...settings, instructions: LEAD, prompt: ctx.input, stopWhen })).text;
    },
    async worker(ctx: Context<string>) {
      const settings = withContext(ctx, { model, tools: fileTools(root) });
      return (await generateText({ ...settings, instructions: WORKER, prompt: ctx.input, stopWhen })).text;
    },
  };
}

/** A model wrote this text, so control characters are shown and not sent to the terminal. */
const visible = (text: string) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

function promptFor({ agent_id, tool, input, questions }: InboxRequest): string {
  const [question] = questions ?? [];
  if (question)
    return [question.text, ...(question.options ?? []).map(({ label }) => `- ${label}`)].join("\n");
  const fields = Object.entries(input as object).map(([name, value]) => `${name}: ${value}`);
  return [`${agent_id} wants to ${tool}`, ...fields, "Type y to allow, or say what to do instead."].join(
    "\n",
  );
}

function answerTo({ kind }: InboxRequest, line: string): Answer {
  if (kind === "question" && line) return { behavior: "allow", answers: { answer: line } };
  return /^y(es)?$/i.test(line)
    ? { behavior: "allow" }
    : { behavior: "deny", message: line || "The user said no." };
}

export interface Job {
  readonly model: LanguageModel;
  readonly root: string;
  readonly task: string;
  readonly input: Readable;
  readonly output: Writable;
  readonly signal?: AbortSignal;
}

export async function orchestrate({ model, root, task, input, output, signal }: Job): Promise<Outcome> {
  const print = (text: string) => output.write(`${visible(text)}\n`);
  const runtime = createRuntime({
    agents: team(model, root),
    budget: { usd: 1 },
    // Whatever is not allowed here is asked: every write, and every read outside the repository.
    policy: {
      cwd: root,
      tools: { List: { path: "directory" } },
      allow: ["List(.)", "List(./**)", "Read(./**)"],
      deny: ["Read(.env*)", "Read(.git/**)", "Write(.git/**)"],
    },
    signal,
  });
  runtime.mailbox.subscribe(({ message }) => print(`${message.child_id}: ${message.label}`), {
    kinds: ["child_spawned"],
  });
  const terminal = createInterface({ input });
  const lines = terminal[Symbol.asyncIterator]();
  const attend = async () => {
    for await (const request of runtime.inbox.pending()) {
      print(promptFor(request));
      const { value = "" } = await lines.next();
      await runtime.inbox.answer(request.id, answerTo(request, value.trim()));
    }
  };
  const attending = attend();
  const outcome = await runtime.spawn("lead", { input: task, label: task }).wait();
  await runtime.close();
  terminal.close();
  await attending;
  const { calls, usd } = runtime.meter.total();
  print(`${outcome.error ?? outcome.reason ?? outcome.value}\n${calls} model calls, $${usd.toFixed(4)}`);
  return outcome;
}

const [, script = "", root, task] = process.argv;
if (existsSync(script) && realpathSync(script) === realpathSync(fileURLToPath(import.meta.url))) {
  if (!root || !task || !process.env.ANTHROPIC_API_KEY) {
    console.error('Usage: ANTHROPIC_API_KEY=... npx jiti orchestrator.ts DIRECTORY "TASK"');
    process.exit(2);
  }
  const stop = new AbortController();
  process.once("SIGINT", () => stop.abort("Interrupted."));
  const { status } = await orchestrate({
    model: anthropic(process.env.MODEL ?? "claude-sonnet-4-5"),
    root: path.resolve(root),
    task,
    input: process.stdin,
    output: process.stdout,
    signal: stop.signal,
  });
  process.exitCode = status === "completed" ? 0 : 1;
}
