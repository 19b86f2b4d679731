// One run of a hook. A coding agent waits for it at every tool call, so it loads no parser, policy or store.
import path from "node:path";
import { parseArgs } from "node:util";
import { addressOf, exchange, type HookMessage } from "../../adapters/hooks/channel.ts";
import { PROGRAMS, type ProgramName } from "../../adapters/hooks/programs/index.ts";
import {
  type EventKind,
  type Fields,
  type HookOutcome,
  isGate,
} from "../../adapters/hooks/programs/types.ts";
import { projectOf } from "../../adapters/hooks/project.ts";
import { messageOf } from "../../util/errors.ts";
import { isRecord, own } from "../../util/json.ts";
import { plainText, safeJson } from "../../util/text.ts";
import { parseDuration } from "../input/duration.ts";
import { withoutPasswords } from "../output/print.ts";
import { readStoreFile } from "./store-file.ts";

const EVENT_BYTES = 8 * 1024 * 1024;
const READ_MS = 10_000;
/** How long the host may take over an event, beyond any wait for a person. */
export const HOST_MS = 10_000;
const PARENT_CHECK_MS = 500;
/** All three programs block a call if its hook ends with this code and a reason on stderr. */
export const BLOCK = 2;

const text = { type: "string" } as const;
const list = { type: "string", multiple: true } as const;
const flag = { type: "boolean" } as const;
const OPTIONS = {
  policy: list,
  allow: list,
  deny: list,
  store: text,
  "store-file": text,
  scope: text,
  timeout: text,
  record: flag,
  json: flag,
};

function readEvent(): Promise<Fields> {
  return new Promise<string>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    setTimeout(() => reject(new Error("its input did not end")), READ_MS);
    process.stdin
      .on("error", reject)
      .on("end", () => resolve(new TextDecoder().decode(Buffer.concat(chunks))));
    process.stdin.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > EVENT_BYTES) reject(new Error(`it is over ${EVENT_BYTES} bytes`));
      else chunks.push(chunk);
    });
  }).then((json) => {
    const event: unknown = JSON.parse(json);
    if (isRecord(event) && typeof event.hook_event_name === "string") return event;
    throw new Error("it is no JSON object with a hook_event_name");
  });
}

function required(event: Fields, key: string): string {
  const value = event[key];
  if (typeof value === "string" && value !== "") return value;
  throw new Error(`The event has no ${key}.`);
}

/** Rejects after `ms`, or once whoever started this process has gone and would never read its answer. */
function giveUp(ms: number): Promise<never> {
  const { ppid } = process;
  return new Promise((_, reject) => {
    setTimeout(() => reject(new Error("The process that hosts this session did not answer in time.")), ms);
    setInterval(() => process.ppid !== ppid && reject(new Error("Its caller has ended.")), PARENT_CHECK_MS);
  });
}

async function ask(
  program: ProgramName,
  args: string[],
  kind: EventKind,
  event: Fields,
): Promise<HookOutcome> {
  const { values } = parseArgs({ args, options: OPTIONS });
  const waitMs =
    values.timeout === undefined ? PROGRAMS[program].defaultWaitMs : parseDuration(values.timeout);
  if (waitMs === undefined || waitMs > 7 * 86_400_000)
    throw new Error("--timeout takes a time of up to 7d, such as 90s or 30m.");
  const sessionId = required(event, "session_id");
  const cwd = required(event, "cwd");
  if (isGate(kind)) required(event, "tool_name");
  const { scope = process.env.SEALBOX_SCOPE, allow, deny, "store-file": storeFile } = values;
  const store = storeFile ? readStoreFile(storeFile) : (values.store ?? process.env.SEALBOX_STORE);
  const address = addressOf([program, sessionId, store, scope]);
  const project = projectOf(program, kind, path.resolve(cwd), address);
  const rules = { policy: values.policy?.map((file) => path.resolve(project, file)), allow, deny };
  const message: HookMessage = { kind, event, rules, expiresAt: performance.timeOrigin + waitMs };
  const send = async (): Promise<HookOutcome> =>
    (await exchange(address, message)) ??
    (await import("./start-host.ts")).startHost(
      { program, sessionId, address, store, scope, record: values.record === true, cwd: project },
      message,
    );
  return Promise.race([send(), giveUp((isGate(kind) ? waitMs : 0) + HOST_MS)]);
}

function exit(code: number, stream: NodeJS.WriteStream, output: string): Promise<never> {
  return new Promise(() => stream.on("error", () => {}).write(output, () => process.exit(code)));
}

const block = (why: string): Promise<never> => exit(BLOCK, process.stderr, `sealbox: ${plainText(why)}\n`);

/**
 * Answers the event on stdin, and ends the process. A failure is told in the program's own form. It blocks only
 * what may be a tool call: blocking the end of a turn, say, would make the model go on.
 */
export async function answerHook(name: ProgramName, args: string[]): Promise<never> {
  const program = PROGRAMS[name];
  const event = await readEvent().catch((error) =>
    block(`Cannot read the hook's event: ${messageOf(error)}.`),
  );
  const eventName = event.hook_event_name as string;
  const kind = own(program.events, eventName);
  if (!kind) {
    const meant = Object.entries(PROGRAMS).find(([, { events }]) => isGate(own(events, eventName) ?? "end"));
    if (meant)
      return block(`${program.title} sends no ${eventName}. Did you mean "sealbox hook ${meant[0]}"?`);
    return process.exit(0);
  }
  const outcome = await ask(name, args, kind, event).catch(
    (error): HookOutcome => ({
      decision: "undecided",
      why: `sealbox failed: ${messageOf(error)}`,
    }),
  );
  const shown =
    outcome.decision === "undecided" ? { ...outcome, why: withoutPasswords(outcome.why) } : outcome;
  const reply = program.reply(eventName, kind, shown);
  return reply ? exit(0, process.stdout, `${safeJson(reply)}\n`) : process.exit(0);
}
