import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { isolated } from "../isolated.js";

const INSIDE = path.join(import.meta.dirname, "inside.js");

/**
 * Query options that run the Claude program under bubblewrap and in no other way: loopback alone, a
 * cleared environment, a scratch home, a dummy key, and nothing writable but `folder`. It can also read the paths in `readable`.
 */
export function sandbox(folder, script, readable = []) {
  const [home, cwd, calls] = ["home", "work", "calls"].map((name) => path.join(folder, name));
  for (const each of [home, cwd]) mkdirSync(each, { recursive: true });
  writeFileSync(path.join(folder, "script.json"), JSON.stringify(script));
  const children = [];
  const options = {
    cwd,
    model: "claude-sonnet-4-5",
    settingSources: [],
    env: {
      HOME: home,
      PATH: "/usr/bin:/bin",
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    },
    spawnClaudeCodeProcess({ command, args, env }) {
      const child = isolated(INSIDE, [folder, command, ...args], {
        ...{ folder, cwd, env, readable: [command, ...readable] },
        stdio: ["pipe", "pipe", "inherit", "pipe"],
      });
      child.stdio[3].on("error", () => {});
      child.kill = (name = "SIGTERM") => child.stdio[3].write(`${name}\n`);
      children.push(child);
      return child;
    },
  };
  return {
    options,
    calls: () =>
      existsSync(calls)
        ? readFileSync(calls, "utf8")
            .trim()
            .split("\n")
            .map((line) => JSON.parse(line))
        : [],
    alive: () => children.filter(({ exitCode, signalCode }) => exitCode === null && signalCode === null),
  };
}
