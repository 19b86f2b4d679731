#!/usr/bin/env node
import { createRequire } from "node:module";
import { isatty } from "node:tty";
import { isProgramName } from "../adapters/hooks/programs/index.ts";

const [verb, name, ...flags] = process.argv.slice(2);
const forPerson = (): boolean =>
  flags.some((flag) => ["--print", "--help", "-h"].includes(flag)) || isatty(0);

// A coding agent runs its hook at every tool call, so a hook call skips the parser and loads none of the other verbs.
if (verb === "hook" && isProgramName(name) && !forPerson()) {
  const { answerHook }: typeof import("./hook/call.ts") = createRequire(import.meta.url)("./hook-call.cjs");
  await answerHook(name, flags);
} else {
  await import("./run-verb.ts");
}
