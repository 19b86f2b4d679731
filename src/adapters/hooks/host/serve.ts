import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { hostAccess } from "../../../runtime/api/host-access.ts";
import type { Runtime } from "../../../runtime/api/types.ts";
import { openRuntime } from "../../../runtime/host/open.ts";
import type { Store } from "../../../store/store.ts";
import { sleep, systemClock } from "../../../util/clock.ts";
import { hasCode, messageOf } from "../../../util/errors.ts";
import { exchange, type HookMessage, type HostJob, isListening, readLine } from "../channel.ts";
import { isAlive, watchTerminals } from "../processes.ts";
import { PROGRAMS } from "../programs/index.ts";
import type { HookOutcome } from "../programs/types.ts";
import { HookedSession } from "./hooked-session.ts";

interface HostPlace {
  readonly store: Store;
  readonly scope: string;
  readonly onError: (error: unknown) => void;
}

/** How often it reads the transcripts, and looks whether the program still runs. */
const CHECK_MS = 1000;
const RETRY_MS = 50;
const TAKE_OVER_MS = 9000;

/**
 * A short name, such as `claude-3f9a1c20b7e4`. Of a UUID it keeps the last part, since the first of Codex's
 * is the time, which sessions may share.
 */
export function sessionName({ program, sessionId }: HostJob): string {
  return `${program}-${sessionId.replace(/^([\da-f]{4,8}-){4}(?=[\da-f]{12}$)/, "")}`;
}

/** Answers hooks until the session ends, its program does, or the runtime closes. */
async function serve(runtime: Runtime, job: HostJob, onError: (error: unknown) => void): Promise<void> {
  const { title } = PROGRAMS[job.program];
  const session = new HookedSession(runtime, job, systemClock, onError);
  const stopping = new AbortController();
  const stopped = once(stopping.signal, "abort");
  const stop = (reason: string): void => stopping.abort(reason);
  const answer = async (message: HookMessage, signal: AbortSignal): Promise<HookOutcome> => {
    try {
      const outcome = await session.handle(message, signal);
      if (message.kind === "end") stop(`The session ended in ${title}.`);
      if (hostAccess(runtime).storeFailed) throw new Error("The store has failed.");
      return outcome;
    } catch (error) {
      return { decision: "undecided", why: `sealbox failed: ${messageOf(error)}` };
    }
  };
  const replies = new Set<Promise<void>>();
  const reply = async (socket: Socket): Promise<void> => {
    const gone = new AbortController();
    socket.on("close", () => gone.abort());
    const message = await readLine(socket);
    if (!message) return;
    const outcome = await answer(message as HookMessage, AbortSignal.any([gone.signal, stopping.signal]));
    socket.end(`${JSON.stringify(outcome)}\n`);
  };
  const server = createServer((socket) => {
    const replied: Promise<void> = reply(socket)
      .catch(() => void socket.destroy())
      .finally(() => replies.delete(replied));
    replies.add(replied);
  });
  // This process owns the session, so a socket that is there already is a dead host's.
  rmSync(job.address, { force: true });
  if (job.message) await answer(job.message, stopping.signal);
  await once(server.listen(job.address), "listening");
  const hasTerminal = watchTerminals(job.pid);
  const check = setInterval(() => {
    if (!isAlive(job.pid)) stop(`${title} has ended.`);
    else if (session.idle && replies.size === 0 && !hasTerminal()) stop(`${title} was closed.`);
    else if (!existsSync(job.address)) stop("Its socket was removed.");
    else void session.readSpend();
  }, CHECK_MS);
  runtime.mailbox.signal.addEventListener("abort", () => stop("The session was closed."));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"])
    process.on(signal, () => stop("Its host was stopped."));
  await stopped;
  clearInterval(check);
  server.close();
  await Promise.race([Promise.all(replies), sleep(systemClock, CHECK_MS)]);
  await session.end(stopping.signal.reason);
  // Claude Code may write the last of its transcript on its way out.
  if (job.program !== "claude") return;
  for (let waited = 0; waited < CHECK_MS && isAlive(job.pid); waited += RETRY_MS)
    await sleep(systemClock, RETRY_MS);
  await session.readSpend();
}

/** Owns the job's session and answers its hooks. If another process owns it, hands that one the job's message. */
export async function hostSession(job: HostJob, place: HostPlace): Promise<void> {
  const options = { ...place, session: sessionName(job), record: job.record, maxDepth: Infinity };
  for (const until = Date.now() + TAKE_OVER_MS; ; await sleep(systemClock, RETRY_MS)) {
    const runtime = await openRuntime(options).catch((error: unknown) => {
      if (!hasCode(error, "session_busy") || Date.now() > until) throw error;
    });
    if (runtime) return await serve(runtime, job, place.onError).finally(() => runtime.close());
    // An owner that does not listen is still starting, or is about to end.
    if (job.message ? await exchange(job.address, job.message) : await isListening(job.address)) return;
  }
}
