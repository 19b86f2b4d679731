// Counts the lines in a folder, with one agent for each folder in it: sealbox run examples/survey.ts DIR
// Its agents are plain functions, and call no model.
import { createReadStream, statSync } from "node:fs";
import { readdir, writeFile } from "node:fs/promises";
import path from "node:path";
import type { Context, RuntimeOptions } from "sealbox";

export const options: RuntimeOptions = { maxAgents: 100_000, policy: { allow: ["List", "Read"] } };

const IGNORED = /^(\..*|node_modules|dist)$/;
const SAFE_TO_REPEAT = { idempotent: true };

interface Tally {
  readonly files: number;
  readonly lines: number;
}

const NOTHING: Tally = { files: 0, lines: 0 };
const add = (a: Tally, b: Tally): Tally => ({ files: a.files + b.files, lines: a.lines + b.lines });

/** Links are neither files nor folders here, so they are never followed. */
async function list(input: { path: string }): Promise<{ files: string[]; folders: string[] }> {
  const entries = await readdir(input.path, { withFileTypes: true });
  const kept = entries.filter(({ name }) => !IGNORED.test(name));
  return {
    files: kept.filter((entry) => entry.isFile()).map(({ name }) => name),
    folders: kept.filter((entry) => entry.isDirectory()).map(({ name }) => name),
  };
}

async function read({ file_path }: { file_path: string }, signal: AbortSignal): Promise<Tally> {
  let lines = 0;
  for await (const chunk of createReadStream(file_path, { signal }) as AsyncIterable<Buffer>) {
    if (chunk.includes(0)) return NOTHING;
    lines += chunk.toString("latin1").split("\n").length - 1;
  }
  return { files: 1, lines };
}

async function readAll(ctx: Context, dir: string, names: string[]): Promise<Tally> {
  let total = NOTHING;
  for (const name of names)
    total = add(total, await ctx.tool("Read", { file_path: path.join(dir, name) }, read, SAFE_TO_REPEAT));
  return total;
}

async function count(ctx: Context, dir: string): Promise<Tally> {
  const { files, folders } = await ctx.tool("List", { path: dir }, list, SAFE_TO_REPEAT);
  let total = await readAll(ctx, dir, files);
  for (const name of folders) total = add(total, await count(ctx, path.join(dir, name)));
  return total;
}

function reportOf(dir: string, rows: [name: string, Tally | undefined][]): string {
  const text = (name: string): string => name.replace(/\p{Cc}/gu, " ").replace(/[\\`*[\]<>|&]/g, "\\$&");
  const cells = (tally?: Tally): string => (tally ? `${tally.files} | ${tally.lines}` : "not readable |");
  return [
    `# Survey of ${text(path.basename(dir))}\n`,
    "| folder | text files | lines |",
    "|---|---|---|",
    ...rows.map(([name, tally]) => `| ${text(name)} | ${cells(tally)} |`),
    "",
  ].join("\n");
}

export default async function survey(ctx: Context<string[] | string | undefined>): Promise<string> {
  const dir = path.resolve([ctx.input ?? []].flat()[0] ?? ".");
  if (!(await ctx.step("check", () => statSync(dir, { throwIfNoEntry: false })?.isDirectory())))
    throw new Error(`There is no folder ${dir}. Give the path of the folder to survey.`);

  const { files, folders } = await ctx.tool("List", { path: dir }, list, SAFE_TO_REPEAT);
  const children = folders.map((name) => ({
    name,
    agent: ctx.spawn((child: Context<string>) => count(child, child.input), {
      label: name,
      input: path.join(dir, name),
    }),
  }));
  const rows: [string, Tally | undefined][] = [[".", await readAll(ctx, dir, files)]];
  for (const { name, agent } of children) rows.push([name, (await agent.wait()).value]);

  const report = { file_path: path.resolve("survey-report.md"), content: reportOf(dir, rows) };
  const reason = "Save the report. If you deny this, it is printed instead.";
  try {
    await ctx.tool("Write", report, (input) => writeFile(input.file_path, input.content), { reason });
    return `Wrote ${report.file_path}.`;
  } catch (error) {
    if ((error as { code?: string }).code === "permission_denied") return report.content;
    throw error;
  }
}

export const agents = { survey };
