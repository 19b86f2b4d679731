import { AsyncLocalStorage } from "node:async_hooks";
import { basename } from "node:path";
import {
  type AgentCapabilities,
  type ClientConnection,
  type ContentBlock,
  client,
  type LoadSessionRequest,
  PROTOCOL_VERSION,
  RequestError,
  type SessionConfigOption,
} from "@agentclientprotocol/sdk/unstable";
import type { Context, ModelMessage } from "../../index.ts";
import { withTimeout } from "../../util/timeout.ts";
import { GRACE_MS, type LaunchOptions, launch, type Program } from "../program.ts";
import type { ProgramRecord } from "../restarts.ts";
import { askForm } from "./form.ts";
import { askPermission } from "./permission.ts";
import { type Session, Sessions } from "./sessions.ts";
import { createTransport } from "./transport.ts";
import { UsageTracker } from "./usage.ts";

const AUTH_REQUIRED = -32000;

const STOP_REASONS: Readonly<Record<string, string>> = {
  max_tokens: "reached its limit of tokens. Give it less to do.",
  max_turn_requests: "reached its limit of model calls for one prompt. Give it less to do.",
  refusal: "refused to go on. Change the prompt.",
  cancelled: "cancelled the prompt by itself. Some programs do so when a permission is denied.",
};

/** The ACP connection to one running program, which it launches and ends. */
export class AcpConnection {
  readonly #ctx: Context;
  readonly #record: ProgramRecord;
  readonly #program: Program;
  readonly #connection: ClientConnection;
  readonly #usage: UsageTracker;
  readonly #sessions: Sessions;
  readonly #cwd: string;
  readonly #name: string;
  /** The prompts and answers so far, with `record`. */
  readonly #conversation: ModelMessage[] = [];
  #top: { readonly id: string; readonly session: Session } | undefined;
  #turn: Promise<unknown> | undefined;
  /** Runs a function as part of the latest prompt's operation, so that a replay skips it with that. */
  #inPrompt = AsyncLocalStorage.snapshot();

  constructor(ctx: Context, options: LaunchOptions, record: ProgramRecord) {
    this.#ctx = ctx;
    this.#record = record;
    this.#cwd = options.cwd;
    this.#name = basename(options.command);
    this.#usage = new UsageTracker(ctx, this.#name, (spent) => record.note({ spent }));
    const sessions = new Sessions(this.#usage, record, (sessionId) => this.#cancel(sessionId));
    this.#sessions = sessions;
    this.#program = launch(options, { protocol: "ACP", noun: "program" });
    this.#connection = client({ name: "sealbox" })
      .onNotification("session/update", ({ params }) => {
        try {
          // A session that is loaded tells its past first.
          if (this.#top) this.#inPrompt(() => sessions.apply(params));
        } catch (error) {
          // The SDK would only log it, and a cost that was dropped would go past every budget.
          const why = `sent a ${params.update.sessionUpdate} that cannot be recorded. ${(error as Error).message}`;
          this.#connection.close(this.#program.failure(why, error));
        }
      })
      .onRequest("session/request_permission", ({ params, signal }) =>
        this.#inPrompt(askPermission, sessions.get(params.sessionId), record, params, signal),
      )
      .onRequest("elicitation/create", ({ params, signal }) =>
        this.#inPrompt(
          askForm,
          "sessionId" in params ? sessions.get(String(params.sessionId))?.ctx : ctx,
          params,
          signal,
        ),
      )
      .connect(createTransport(this.#program));
    ctx.signal.addEventListener("abort", this.#onAbort, { once: true });
  }

  /** Aborted, with the cause, once the program can no longer be spoken to. */
  get signal(): AbortSignal {
    return this.#connection.signal;
  }

  async open(timeoutMs: number): Promise<void> {
    const { agent } = this.#connection;
    const silent = `did not open a session within ${timeoutMs} ms. Start it in its ACP mode, or raise startTimeoutMs.`;
    const giveUp = (): void => this.#connection.close(this.#program.failure(silent));
    const timer = setTimeout(giveUp, Math.min(timeoutMs, 2 ** 31 - 1));
    try {
      const { protocolVersion, agentCapabilities } = await agent.request("initialize", {
        protocolVersion: PROTOCOL_VERSION,
        clientCapabilities: { subagents: {}, elicitation: { form: {} } },
      });
      if (protocolVersion !== PROTOCOL_VERSION) {
        throw this.#program.failure(
          `speaks protocol version ${protocolVersion}. Use a release that speaks version ${PROTOCOL_VERSION}.`,
        );
      }
      const resumed = await this.#resume(agentCapabilities);
      const { sessionId, configOptions } =
        resumed ?? (await agent.request("session/new", { cwd: this.#cwd, mcpServers: [] }));
      this.#record.resumed = resumed !== undefined;
      if (resumed) this.#usage.startFrom(this.#record.spent);
      else this.#record.note({ session: sessionId });
      this.#usage.configure(configOptions);
      this.#top = { id: sessionId, session: this.#sessions.openTop(sessionId, this.#ctx) };
    } catch (error) {
      throw this.#explain(error);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Opens the session from before a restart, if the program can and still has it. */
  async #resume(
    can: AgentCapabilities | undefined,
  ): Promise<{ sessionId: string; configOptions?: SessionConfigOption[] | null | undefined } | undefined> {
    const { agent } = this.#connection;
    const { session: sessionId } = this.#record;
    if (sessionId === undefined || !(can?.sessionCapabilities?.resume || can?.loadSession)) return undefined;
    const session: LoadSessionRequest = { sessionId, cwd: this.#cwd, mcpServers: [] };
    try {
      const opened: { configOptions?: SessionConfigOption[] | null } | undefined = can.sessionCapabilities
        ?.resume
        ? await agent.request("session/resume", session)
        : await agent.request("session/load", session);
      return { sessionId, configOptions: opened?.configOptions };
    } catch (error) {
      if (error instanceof RequestError) return undefined;
      throw error;
    }
  }

  /**
   * Resolves with the program's answer, once it and its sub-agents are done. The protocol does not show
   * the program's model calls, so the whole prompt is recorded as one. `note` follows the text.
   */
  async prompt(text: string, note?: string): Promise<string> {
    this.#inPrompt = AsyncLocalStorage.snapshot();
    await this.#ctx.ready();
    const { external } = this.#ctx;
    if (!external.recording) return this.#answer(text, note);
    this.#conversation.push({ role: "user", content: text });
    const call = external.model({ model: this.#name, prompt: this.#conversation });
    try {
      const reply = await this.#answer(text, note);
      this.#conversation.push({ role: "assistant", content: reply });
      call.complete({ reply });
      return reply;
    } catch (error) {
      call.fail(error);
      throw error;
    }
  }

  async #answer(text: string, note: string | undefined): Promise<string> {
    const { id, session } = this.#top as { id: string; session: Session };
    session.text = "";
    this.#usage.nextPrompt();
    const prompt: ContentBlock[] = (note ? [text, note] : [text]).map((each) => ({
      type: "text",
      text: each,
    }));
    let answered = false;
    try {
      const turn = this.#connection.agent.request("session/prompt", {
        sessionId: id,
        prompt,
      });
      this.#turn = turn;
      const { stopReason, usage } = await turn;
      answered = stopReason !== "cancelled";
      this.#usage.recordTokens(id, usage);
      if (stopReason !== "end_turn") {
        throw this.#program.failure(
          STOP_REASONS[stopReason] ?? `stopped for an unknown reason, "${stopReason}".`,
        );
      }
    } catch (error) {
      // A prompt that the program refuses with an error of its own reached no model.
      if (answered || this.signal.aborted) this.#usage.endPrompt(answered);
      throw this.#explain(error);
    }
    await this.#sessions.waitForSubagents(this.signal).finally(() => this.#usage.endPrompt(true));
    return session.text;
  }

  finish(): void {
    this.#sessions.finish();
  }

  async close(): Promise<void> {
    this.#ctx.signal.removeEventListener("abort", this.#onAbort);
    this.#connection.close();
    await this.#program.stop();
  }

  /** The program gets a moment to stop its tools and report what it spent. */
  readonly #onAbort = (): void => {
    if (this.#top) this.#cancel(this.#top.id);
    void withTimeout(GRACE_MS, this.#turn ?? Promise.resolve()).then(() =>
      this.#connection.close(this.#ctx.signal.reason),
    );
  };

  #cancel(sessionId: string): void {
    // It fails only once the connection is closed, and then the process is ended anyway.
    this.#connection.agent.notify("session/cancel", { sessionId }).catch(() => {});
  }

  #explain(error: unknown): unknown {
    if (!(error instanceof RequestError)) return error;
    const data = error.data === undefined ? "" : ` ${JSON.stringify(error.data).slice(0, 500)}`;
    const remedy =
      error.code === AUTH_REQUIRED ? " Sign in with the program itself, or give it a key in env." : "";
    return this.#program.failure(
      `answered with error ${error.code}: ${error.message}${data}.${remedy}`,
      error,
    );
  }
}
