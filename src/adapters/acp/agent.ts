import { resolve } from "node:path";
import { type AgentBody, type Context, type Mail, SealboxError } from "../../index.ts";
import { promptOf } from "../prompt.ts";
import { GO_ON, ProgramRecord } from "../restarts.ts";
import { promptOfMail } from "../team-mail.ts";
import { AcpConnection } from "./connection.ts";

export interface AcpAgentOptions {
  /** The program to run. No shell reads it. */
  readonly command: string;
  /** The program's arguments, each passed as it is. Default: none. */
  readonly args?: readonly string[] | undefined;
  /** Where the program and its session work. By default, where the host does. */
  readonly cwd?: string | undefined;
  /** Added to the host's environment. `undefined` removes a variable. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** How long to wait for mail after an answer. Default 0: it ends once no mail is unread. */
  readonly idleMs?: number | undefined;
  /** How long the program may take to open its session. Default 60,000. */
  readonly startTimeoutMs?: number | undefined;
}

async function nextMail(ctx: Context, idleMs: number, disconnected?: AbortSignal): Promise<Mail | undefined> {
  // With an aborted signal, `receive` gives what is unread and does not wait.
  const limits = idleMs === 0 ? { signal: AbortSignal.abort() } : { timeoutMs: idleMs, signal: disconnected };
  try {
    for await (const mail of ctx.receive(limits)) return mail;
  } catch (error) {
    if (idleMs > 0 && !(error instanceof SealboxError && error.code === "timeout")) throw error;
  }
  return undefined;
}

/**
 * An agent body that runs an Agent Client Protocol program. Its input is the first prompt, each mail
 * is a further one whose answer is the reply, and its value is the last answer.
 * However the agent ends, the process and its group have been ended first. A crash, an error or
 * output that is not ACP fails it with `agent_failed`. After a restart it resumes the program's session where that
 * can be done, and asks before it repeats a tool.
 */
export function acpAgent(options: AcpAgentOptions): AgentBody<string> {
  const { command, args = [], idleMs = 0, startTimeoutMs = 60_000 } = options;
  if (typeof command !== "string" || command === "") {
    throw new SealboxError(
      "invalid",
      'acpAgent needs a command, as in { command: "opencode", args: ["acp"] }.',
    );
  }
  if (!(idleMs >= 0 && startTimeoutMs > 0)) {
    throw new SealboxError("invalid", "acpAgent takes an idleMs of 0 or more, and a startTimeoutMs above 0.");
  }
  return async (ctx) => {
    const prompt = promptOf(ctx);
    ctx.signal.throwIfAborted();
    ctx.external.hold("Its program is running.");
    const launch = {
      command,
      args,
      cwd: resolve(options.cwd ?? "."),
      env: { ...process.env, ...options.env },
    };
    const record = new ProgramRecord(ctx);
    /** The prompts that were answered before the program was started. */
    const past: { prompt: string; answer: string }[] = [];
    let connection: AcpConnection | undefined;
    const send = async (text: string, again: boolean): Promise<string> => {
      if (connection) return connection.prompt(text);
      connection = new AcpConnection(ctx, launch, record);
      await connection.open(startTimeoutMs);
      if (record.resumed) return connection.prompt(text, again ? GO_ON : undefined);
      const told = `You were restarted, and have lost this conversation. It came before the request above: ${JSON.stringify(past)}`;
      return connection.prompt(text, past.length > 0 ? told : undefined);
    };
    const answerTo = async (text: string): Promise<string> => {
      const answer = await record.answer(text, (again) => send(text, again));
      if (!connection) past.push({ prompt: text, answer });
      return answer;
    };
    try {
      let answer = await answerTo(prompt);
      for (;;) {
        const mail = await nextMail(ctx, idleMs, connection?.signal);
        if (!mail) break;
        answer = await answerTo(await promptOfMail(ctx, mail));
        mail.reply(answer);
      }
      connection?.finish();
      return answer;
    } finally {
      await connection?.close();
    }
  };
}
