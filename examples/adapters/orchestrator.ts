// A model leads a team that reads a repository, and you are asked before a member writes to it. In the repository:
//
//   ANTHROPIC_API_KEY=... npx sealbox run orchestrator.ts "Fix the typos in the docs"
//
// It stops at $1. What the agents read is sent to the provider.
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { anthropic } from "@ai-sdk/anthropic";
import { tool } from "ai";
import type { RuntimeOptions } from "sealbox";
import { askUserTool, taskAgent, teamTools } from "sealbox/ai-sdk";
import { z } from "zod";

const model = anthropic(process.env.MODEL ?? "claude-sonnet-4-5");

const files = {
  List: tool({
    description: "List a directory.",
    inputSchema: z.object({ directory: z.string() }),
    execute: async ({ directory }) =>
      (await readdir(directory, { withFileTypes: true })).map(
        (it) => it.name + (it.isDirectory() ? "/" : ""),
      ),
  }),
  Read: tool({
    description: "Read a text file.",
    inputSchema: z.object({ file_path: z.string() }),
    execute: async ({ file_path }) => {
      const text = await readFile(file_path, "utf8");
      if (text.length > 100_000) throw new Error(`${file_path} is too long to read. Leave it as it is.`);
      return text;
    },
  }),
  Write: tool({
    description: "Create or replace a text file. The user is asked first.",
    inputSchema: z.object({ file_path: z.string(), content: z.string() }),
    execute: async ({ file_path, content }) => {
      await mkdir(path.dirname(file_path), { recursive: true });
      await writeFile(file_path, content);
      return "written";
    },
  }),
};

const worker = taskAgent({
  name: "worker",
  description: "Reads and changes files of the repository.",
  model,
  instructions: "Read a file before you replace it. If a write is denied, follow the user's message.",
  tools: { ...files, ...teamTools() },
});

export default taskAgent({
  name: "lead",
  model,
  instructions: "You lead work on a repository. Give each worker its own files, and report what they did.",
  tools: { ...teamTools({ agents: [worker], budget: { toolCalls: 50 } }), ask: askUserTool() },
});

export const options: RuntimeOptions = {
  budget: { usd: 1 },
  // Whatever is not allowed here is asked: every write, and every read outside the repository.
  policy: {
    tools: { List: { path: "directory" } },
    allow: ["List(.)", "List(./**)", "Read(./**)"],
    deny: ["Read(.env*)", "Read(.git/**)", "Write(.git/**)", "Read(.sealbox/**)", "Write(.sealbox/**)"],
  },
};
