import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFinished } from "vitest";
import { blocksOf } from "../../scripts/markdown.js";
import { scratch } from "./files.ts";

const ROOT = path.resolve(import.meta.dirname, "../..");
const RANDOM_ID = /\b(?:(?:agent|req|mail|event)_[0-9a-z]{12,}|\w+-\d{8}T\d{6}Z-\w{6})\b/g;
/** These only look, so they are repeated until the agents in the background have come as far as the page shows. */
const LOOKS = /^(sealbox (inbox|stats|ls)|grep)\b/;
const PATIENCE = { timeout: 25_000, interval: 50 };

/** Output without its hints, and without what differs from run to run: ids, times, links, the folder, and the padding that follows from them. */
function masked(text, folder) {
  return text
    .replace(/^(Next: |The price list is from ).*\n?/gm, "")
    .replaceAll(folder, "/home/you/refunds")
    .replace(/((Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?\d{4}-\d\d-\d\d/g, "DATE")
    .replace(RANDOM_ID, "ID")
    .replace(/http:\/\/127\S+/g, "LINK")
    .replace(/\b(\d+m)?\d+(\.\d+)?(ms|s)\b/g, "TIME")
    .replace(/ +/g, " ")
    .replace(/ $/gm, "")
    .trim();
}

/** A line `…` in the page stands for any lines. */
function matches(shown, printed) {
  const parts = shown.split(/\n?^…$\n?/m).map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(`^${parts.join(".*")}$`, "s").test(printed);
}

/** A project with the built package and the given ones installed. */
export function install(packages) {
  const folder = scratch();
  const link = (target, name) => {
    const place = path.join(folder, "node_modules", name);
    mkdirSync(path.dirname(place), { recursive: true });
    symlinkSync(target, place);
  };
  mkdirSync(path.join(folder, "node_modules/.bin"), { recursive: true });
  // A copy, so that its adapters find the project's frameworks.
  for (const name of ["package.json", "dist"])
    cpSync(path.join(ROOT, name), path.join(folder, "node_modules/sealbox", name), { recursive: true });
  link(path.join(ROOT, "node_modules"), "sealbox/node_modules");
  link("../sealbox/dist/cli/main.js", ".bin/sealbox");
  link(path.join(ROOT, "node_modules/.bin/jiti"), ".bin/jiti");
  for (const where of ["node_modules/zod", "node_modules/jiti", ...packages]) {
    const target = path.join(ROOT, where);
    link(target, JSON.parse(readFileSync(path.join(target, "package.json"), "utf8")).name);
  }
  writeFileSync(path.join(folder, "package.json"), '{ "type": "module" }');
  return folder;
}

/** One Bash for a whole page, so that `&` and `$!` work. Its jobs end with the test. */
function openShell(cwd) {
  const PATH = [path.join(cwd, "node_modules/.bin"), path.dirname(process.execPath), process.env.PATH];
  const env = {
    PATH: PATH.join(path.delimiter),
    HOME: cwd,
    TMPDIR: cwd,
    SEALBOX_STORE: `${cwd}/.sealbox`,
    SEALBOX_BY: "root",
  };
  const bash = spawn("bash", { cwd, env, detached: true, stdio: ["pipe", "pipe", "ignore"] });
  onTestFinished(async () => {
    process.kill(-bash.pid, "SIGKILL");
    await once(bash, "close");
  });
  const output = path.join(cwd, ".output");
  let commands = 0;
  /** Gives a function that reads what the command has printed so far. */
  return async (command) => {
    const file = `${output}-${++commands}`;
    bash.stdin.write(`{ ${command}\n} < /dev/null > '${file}' 2>&1; echo\n`);
    await once(bash.stdout, "data");
    // Bash reports a killed job in the middle of whichever command comes next.
    return () => readFileSync(file, "utf8").replace(/^bash: line \d+: +\d+ (Killed|Terminated).*\n/gm, "");
  };
}

/**
 * Does what a reader of a page would: saves each block that names a file, types each `$` line of a `console` block, and
 * expects the output that stands under it. At an HTML comment it calls `byHand` with the last command's output.
 */
export async function follow(page, { packages = [], byHand } = {}) {
  const folder = install(packages);
  const run = openShell(folder);
  const realIds = new Map();
  let printed = "";
  for (const { language, file, text } of blocksOf(readFileSync(path.join(ROOT, page), "utf8"))) {
    if (file) writeFileSync(path.join(folder, file), text);
    if (language === "comment") await byHand(printed);
    if (language !== "console") continue;
    for (const [, typed, shown] of text.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm)) {
      const command = typed.replace(RANDOM_ID, (id) => realIds.get(id) ?? id);
      const wanted = masked(shown, folder);
      let read;
      const look = async () => {
        if (!read || LOOKS.test(command)) read = await run(command);
        printed = read();
        return matches(wanted, masked(printed, folder)) ? wanted : masked(printed, folder);
      };
      if (LOOKS.test(command) || command.endsWith("&"))
        await expect.poll(look, { ...PATIENCE, message: typed }).toBe(wanted);
      else expect(await look(), typed).toBe(wanted);
      const found = printed.match(RANDOM_ID) ?? [];
      for (const [i, id] of (shown.match(RANDOM_ID) ?? []).entries()) realIds.set(id, found[i]);
    }
  }
}
