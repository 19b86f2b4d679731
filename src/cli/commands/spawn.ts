import { rmSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { StoredSession } from "../../client/stored-session.ts";
import { readShell } from "../../policy/shell.ts";
import { spawnOptionsSchema } from "../../runtime/kernel/options.ts";
import type { SpawnOptions } from "../../runtime/kernel/types.ts";
import { hasCode } from "../../util/errors.ts";
import { randomIds } from "../../util/ids.ts";
import { VALUE_BYTES } from "../../util/limits.ts";
import { validate } from "../../util/validate.ts";
import { launch } from "../hosting/launch.ts";
import type { StartFlags, WaitFlags } from "../input/flags.ts";
import { limitsOf, policyOf } from "../input/policy-flags.ts";
import { pricesOf } from "../input/prices-flag.ts";
import { readAgentInput, readInput } from "../input/stdin.ts";
import { hint, note, printJson, printText, usage } from "../output/print.ts";
import type { Target } from "../workspace/ids.ts";
import { logFileOf } from "../workspace/store-location.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";
import { finishWaiting } from "./waiting.ts";

interface SpawnFlags extends StartFlags, WaitFlags {
  readonly acp?: string;
  readonly await?: boolean;
  readonly detached?: boolean;
}

interface Work {
  readonly file: string;
  readonly options: SpawnOptions;
}

/** The words of a command line. No shell runs it, so nothing in it is expanded. */
function wordsOf(commandLine: string): string[] {
  const { commands, unsafe, unreadable } = readShell(commandLine);
  const words = commands[0]?.words ?? [];
  if (
    commands.length === 1 &&
    !unsafe &&
    !unreadable?.why.includes("parse") &&
    words.every(({ expands }) => !expands)
  )
    return words.map(({ value }) => value);
  return usage(
    '--acp takes one program and its arguments, such as "gemini --acp", without pipes, variables or globs. Put those in a script.',
  );
}

async function workOf(
  first: string | undefined,
  second: string | undefined,
  flags: SpawnFlags,
): Promise<Work> {
  const options = { ...validate(spawnOptionsSchema, limitsOf(flags), "limits"), detached: flags.detached };
  if (flags.acp === undefined) {
    if (first === undefined) usage('Name the file of an agent, or give --acp "COMMAND".');
    const file = path.resolve(first);
    const label = flags.agent ?? path.parse(file).name;
    return {
      file,
      options: { ...options, label, type: label, input: await readAgentInput(second, flags.input) },
    };
  }
  if (second !== undefined || flags.agent || flags.input !== undefined)
    usage("With --acp, give only the prompt, in quotes.");
  const [command = "", ...args] = wordsOf(flags.acp);
  const prompt =
    (await readInput(first, "prompt", VALUE_BYTES)) ?? usage("Give the prompt, as an argument or on stdin.");
  const file = fileURLToPath(new URL("../cli/acp-agent.js", import.meta.url));
  return {
    file,
    options: {
      ...options,
      label: path.basename(command),
      type: "acp",
      input: { command, args, cwd: process.cwd(), prompt },
    },
  };
}

async function start(
  { store, scope, location, actor, host }: Workspace,
  { file, options }: Work,
  flags: SpawnFlags,
): Promise<Target> {
  const { agent: name, approve } = flags;
  const policy = policyOf(flags);
  const prices = pricesOf(flags);
  if (actor) {
    if (prices)
      note("--prices has no effect here: the new agent joins a running session, and has its prices.");
    if (flags.record)
      note("--record has no effect here: the new agent joins a running session, whose own setting holds.");
    const own = approve === "never" ? { ...policy, mode: "deny" as const } : policy;
    const command = {
      op: "spawn",
      as: actor,
      file,
      name: name ?? "",
      options: { ...options, policy: Object.keys(own).length > 0 ? own : undefined },
    } as const;
    return {
      session: actor.session,
      agent: await new StoredSession(store, { scope, session: actor.session }).post<string>(command),
    };
  }
  const session = randomIds("agent");
  try {
    await launch({
      location,
      session,
      launch: { file, others: [], cwd: process.cwd(), policy, approve, record: flags.record, prices },
      start: { name, options },
    });
  } catch (error) {
    if (hasCode(error, "agent_failed")) throw error;
    rmSync(logFileOf(location, session), { force: true });
    if ((await store.sessions(scope, session))[0]?.seq === 0) await host.session(session).delete();
    throw error;
  }
  return { session, agent: session };
}

export async function spawn(
  first: string | undefined,
  second: string | undefined,
  flags: SpawnFlags,
): Promise<number> {
  const work = await workOf(first, second, flags);
  return inWorkspace(
    flags,
    async (workspace) => {
      const target = await start(workspace, work, flags);
      const { session, agent } = target;
      if (flags.await) {
        note(`Started ${agent}.`);
        return finishWaiting(workspace, target, flags);
      }
      if (flags.json) printJson({ agent_id: agent, session });
      else printText(agent);
      hint(`sealbox wait ${agent}, or sealbox watch ${agent}`);
      return 0;
    },
    true,
  );
}
