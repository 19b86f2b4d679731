import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { scratch } from "../../../test/support/files.ts";

const ROOT = path.resolve(import.meta.dirname, "../../..");
const SDK = "@agentclientprotocol";
const COMMAND = `'${process.execPath}' '${path.join(import.meta.dirname, "program.js")}'`;

/** A copy of the built package, because Node looks for the SDK from the real path of the file that imports it. */
function install({ sdk = true } = {}) {
  const [home, cwd] = [scratch(), scratch()];
  for (const name of ["dist", "package.json"])
    cpSync(path.join(ROOT, name), path.join(home, name), { recursive: true });
  mkdirSync(path.join(home, "node_modules"));
  const link = (from, name) =>
    symlinkSync(path.join(from, "node_modules", name), path.join(home, "node_modules", name));
  for (const name of readdirSync(path.join(ROOT, "node_modules"))) if (name !== SDK) link(ROOT, name);
  if (sdk) link(path.join(ROOT, "integrations"), SDK);
  const env = { PATH: process.env.PATH, SEALBOX_STORE: path.join(cwd, ".sealbox"), GREETING: "hello" };
  const acp = async (command, ...args) => {
    const words = ["spawn", "--acp", command, ...args, "--await", "--deadline", "30s"];
    const child = spawn(process.execPath, [path.join(home, "dist/cli/main.js"), ...words], {
      cwd,
      env,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const [out, err, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { out, err, code };
  };
  return { cwd, acp };
}

test("it prompts the program and prints the reply", async () => {
  expect(await install().acp(COMMAND, "echo two words")).toMatchObject({ code: 0, out: "1: two words\n" });
});

test("the program runs in the caller's folder, with its environment", async () => {
  const { acp, cwd } = install();
  expect(JSON.parse((await acp(COMMAND, "where")).out)).toEqual([cwd, "hello", true]);
});

test("the policy flags answer the program's requests", async () => {
  const { acp } = install();
  expect((await acp(COMMAND, "ask", "--approve", "always")).out).toBe("allow_once\n");
  expect((await acp(COMMAND, "ask", "--approve", "always", "--deny", "*")).out).toBe("reject_once\n");
});

test("a program that fails or does not exist gives its reason and a failing code", async () => {
  const { acp, cwd } = install();
  expect(await acp(`${COMMAND} future`, "echo hi")).toMatchObject({
    code: 1,
    err: expect.stringContaining("99"),
  });
  expect(await acp(path.join(cwd, "absent"), "echo hi")).toMatchObject({
    code: 1,
    err: expect.stringContaining("absent"),
  });
});

test("a command that needs a shell, or no prompt, is a usage error", async () => {
  const { acp } = install();
  expect(await acp(`${COMMAND} | cat`, "echo hi")).toMatchObject({
    code: 2,
    err: expect.stringContaining("without pipes"),
  });
  expect(await acp(COMMAND)).toMatchObject({ code: 2, err: expect.stringContaining("Give the prompt") });
});

test("without the SDK it says what to install", async () => {
  const { code, err } = await install({ sdk: false }).acp(COMMAND, "echo hi");
  expect(err).toContain("npm install @agentclientprotocol/sdk");
  expect(code).not.toBe(0);
});
