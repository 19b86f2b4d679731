import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { DefaultChatTransport, readUIMessageStream } from "ai";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { blocksOf } from "../../../scripts/markdown.js";
import { CLI, ROOT } from "../../../test/support/cli.ts";
import { scratch } from "../../../test/support/files.ts";

const GUIDE = readFileSync(path.join(ROOT, "docs/guides/chat-agent.md"), "utf8");
const ROUTE = /`(app\/\S+\/route\.ts)`/.exec(GUIDE)[1];
const NEXT = path.join(ROOT, "integrations/node_modules/next/dist/bin/next");
const SIGNED_IN = 'const signedIn = async (_: Request) => ({ id: "default", name: "Ada" });';

const run = (cwd, ...args) => promisify(execFile)(process.execPath, args, { cwd, env: envIn(cwd) });
const envIn = (cwd) => ({
  PATH: process.env.PATH,
  HOME: scratch(),
  SEALBOX_STORE: `${cwd}/.sealbox`,
  NEXT_TELEMETRY_DISABLED: "1",
});

function write(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), text);
  }
}

/** The guide's files and a copy of the built package. It is in this repository, since Turbopack follows no link out of a project. */
function project(files) {
  const folder = mkdtempSync(path.join(ROOT, "integrations/.project-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const name of ["dist", "package.json"])
    cpSync(path.join(ROOT, name), path.join(folder, "node_modules/sealbox", name), { recursive: true });
  symlinkSync(path.join(ROOT, "node_modules"), path.join(folder, "node_modules/sealbox/node_modules"));
  for (const { file, text } of blocksOf(GUIDE).filter(({ file }) => file))
    write(folder, {
      [file === "route.ts" ? ROUTE : file]: text.replace(/^declare function signedIn.*/m, SIGNED_IN),
    });
  // Without its own, the repository's tsconfig.json would lead imports to the source. Next.js fills in its other defaults.
  const tsconfig = JSON.stringify({
    compilerOptions: { strict: true, module: "esnext", moduleResolution: "bundler" },
  });
  write(folder, { "package.json": '{ "private": true }', "tsconfig.json": tsconfig, ...files });
  return folder;
}

function start(cwd, ...args) {
  const child = spawn(process.execPath, args, { cwd, env: envIn(cwd), stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  onTestFinished(() => child.kill("SIGKILL") && closed);
  return child;
}

/** Has one turn with the server, which prints its address, and reads it back by each of the other routes. */
async function expectChat(folder, server) {
  start(folder, CLI.replace(ROOT, path.join(folder, "node_modules/sealbox")), "worker", "support.ts");
  let printed = "";
  server.stdout.on("data", (chunk) => (printed += chunk));
  await expect.poll(() => printed, { timeout: 60_000 }).toMatch(/:\d+\s/);
  const api = `http://localhost:${/:(\d+)\s/.exec(printed)[1]}/api/chat`;
  const transport = new DefaultChatTransport({ api });
  const textOf = ({ parts }) => parts.map(({ text }) => text ?? "").join("");
  const replyIn = async (stream) => {
    let last;
    for await (last of readUIMessageStream({ stream: await stream, terminateOnError: true }));
    return textOf(last);
  };
  const [asked, reply] = ["Where is order 7?", "Order 7 is in the warehouse."];
  const messages = [{ id: "m1", role: "user", parts: [{ type: "text", text: asked }] }];
  expect(await replyIn(transport.sendMessages({ chatId: "c1", trigger: "submit-message", messages }))).toBe(
    reply,
  );
  expect((await (await fetch(`${api}/c1/messages`)).json()).map(textOf)).toEqual([asked, reply]);
  expect(await replyIn(transport.reconnectToStream({ chatId: "c1" }))).toBe(reply);
}

test("the chat guide's route builds and runs in a Next.js app with no configuration", async () => {
  const folder = project({});
  const { stdout, stderr } = await run(folder, NEXT, "build");
  expect(stdout + stderr).not.toMatch(/encountered \d+ warning/i);
  await expectChat(folder, start(folder, NEXT, "start", "--port", "0", "--hostname", "localhost"));
}, 400_000);

async function bundle(folder, entry, outfile) {
  const options = { bundle: true, platform: "node", format: "cjs", logLevel: "silent" };
  const { warnings } = await build({ ...options, entryPoints: [path.join(folder, entry)], outfile });
  expect(warnings).toEqual([]);
  return outfile;
}

test("the chat guide's route runs in a CommonJS bundle of esbuild's", async () => {
  const folder = project({
    "server.ts": `import { serve } from "@hono/node-server";
      import { POST } from "./${ROUTE}";
      serve({ fetch: POST, port: 0, hostname: "localhost" }, ({ port }) => console.log(":" + port));`,
  });
  await expectChat(
    folder,
    start(folder, await bundle(folder, "server.ts", path.join(folder, "out/server.cjs"))),
  );
}, 120_000);

test("a bundle says whether the driver is missing, or is there and does not load", async () => {
  const folder = project({ "open.ts": 'import { sqliteStore } from "sealbox/sqlite"; sqliteStore("s.db");' });
  const deployed = scratch();
  const file = await bundle(folder, "open.ts", path.join(deployed, "open.cjs"));
  await expect(run(deployed, file)).rejects.toThrow(
    /SealboxError: .*is in no node_modules.*npm install @photostructure\/sqlite/,
  );
  write(deployed, { "node_modules/@photostructure/sqlite/index.js": 'throw new Error("wrong ELF class");' });
  await expect(run(deployed, file)).rejects.toThrow(
    /SealboxError: .*is installed at \S+index\.js, but did not load on Node.*wrong ELF class/,
  );
}, 120_000);
