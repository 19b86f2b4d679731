// Surveys a folder with one agent for each folder in it: sealbox run examples/survey.ts DIR
// It calls no model. It reports the tokens that a model would have been sent, at 4 bytes a token.
import { createReadStream, statSync } from "node:fs";
import { readdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { type Context, listPrice, type RuntimeOptions, SealboxError } from "sealbox";

export const options: RuntimeOptions = { maxDepth: 512, maxAgents: 1e6, policy: { allow: ["List", "Read"] } };
export const agents = { folder };

const route = { provider: "anthropic", model: "claude-haiku-4-5" };
const NOTHING = { folders: 0, text: 0, binary: 0, skipped: 0, unreadable: 0, tokens: 0 };
type Tally = typeof NOTHING;

function add(tally: Tally, more: Partial<Tally>): void {
  for (const key of Object.keys(more) as (keyof Tally)[]) tally[key] += more[key] ?? 0;
}

async function measure({ file_path }: { file_path: string }, signal: AbortSignal): Promise<Partial<Tally>> {
  let bytes = 0;
  for await (const chunk of createReadStream(file_path, { signal }) as AsyncIterable<Buffer>) {
    if (chunk.includes(0)) return { binary: 1 };
    bytes += chunk.length;
  }
  return { text: 1, tokens: Math.ceil(bytes / 4) };
}

/** Reads a folder's own files while its children read the folders in it. Links are never followed. */
async function survey(ctx: Context, dir: string): Promise<[total: Tally, parts: [string, Tally][]]> {
  const steps = ["list the folder", "read its files", "collect its folders"];
  const reach = (now: number): void =>
    ctx.todo(
      steps.map((content, id) => ({
        id,
        content,
        status: id < now ? "completed" : id > now ? "pending" : "in_progress",
      })),
    );
  const unreadable = (): Partial<Tally> => {
    ctx.signal.throwIfAborted();
    return { unreadable: 1 };
  };
  const total = { ...NOTHING, folders: 1 };

  reach(0);
  const entries = await ctx.tool("List", { path: dir }, (input) =>
    readdir(input.path, { withFileTypes: true }),
  );
  const ignored = [
    ".git",
    ".sealbox",
    ...(dir.split(path.sep).includes("node_modules") ? [] : ["node_modules"]),
  ];
  const folders = entries.filter((entry) => entry.isDirectory() && !ignored.includes(entry.name));
  const files = entries.filter((entry) => entry.isFile());
  const children = folders.map(({ name }) => ({
    name,
    agent: ctx.spawn<Tally>("folder", { label: name, input: path.join(dir, name) }),
  }));
  total.skipped = entries.length - folders.length - files.length;

  reach(1);
  for (const { name } of files) {
    const found = await ctx.tool("Read", { file_path: path.join(dir, name) }, measure).catch(unreadable);
    if (found.tokens) ctx.usage({ route, usage: { input_tokens: found.tokens, output_tokens: 0 } });
    add(total, found);
  }

  reach(2);
  ctx.progress(`read ${total.text} text files, waiting for ${children.length} folders`);
  const parts: [string, Tally][] = [];
  for (const { name, agent } of children) {
    const { value = { ...NOTHING, unreadable: 1 } } = await agent.wait();
    parts.push([name, value]);
    add(total, value);
  }
  reach(3);
  return [total, parts];
}

async function folder(ctx: Context<string>): Promise<Tally> {
  return (await survey(ctx, ctx.input))[0];
}

function reportOf(dir: string, total: Tally, parts: [string, Tally][]): string {
  const text = (name: string): string => name.replace(/\p{Cc}/gu, " ").replace(/[\\`*[\]<>|&]/g, "\\$&");
  const dollars = (listPrice(route, { input_tokens: total.tokens, output_tokens: 0 }) ?? Number.NaN).toFixed(
    4,
  );
  const largest = parts.sort(([, a], [, b]) => b.tokens - a.tokens).slice(0, 10);
  return [
    `# Survey of ${text(dir)}\n`,
    `${total.folders} folders, ${total.text} text files, ${total.binary} binary, ${total.unreadable} unreadable, ${total.skipped} skipped.`,
    `About ${total.tokens} tokens. Estimated cost to send them to ${route.model}: $${dollars}. No model was called.\n`,
    ...(largest.length > 0 ? ["| folder | text files | tokens |", "|---|---|---|"] : []),
    ...largest.map(([name, tally]) => `| ${text(name)} | ${tally.text} | ${tally.tokens} |`),
    "",
  ].join("\n");
}

export default async function main(ctx: Context<string[] | string | undefined>): Promise<string> {
  const dir = path.resolve([ctx.input ?? []].flat()[0] ?? ".");
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`There is no folder ${dir}. Give the path of the folder to survey.`);
  const content = reportOf(dir, ...(await survey(ctx, dir)));
  const file_path = path.resolve("survey-report.md");
  try {
    await ctx.tool("Write", { file_path, content }, (input) => writeFile(input.file_path, input.content), {
      reason: "Save the report. If you deny this, it is printed instead.",
    });
    return `Wrote ${file_path}. The cost in it is an estimate: no model was called.`;
  } catch (error) {
    if (error instanceof SealboxError && error.code === "permission_denied") return content;
    throw error;
  }
}
