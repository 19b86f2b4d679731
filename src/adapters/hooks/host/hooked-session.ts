import path from "node:path";
import type { Context, Runtime } from "../../../runtime/api/types.ts";
import type { Clock } from "../../../util/clock.ts";
import { noop } from "../../../util/errors.ts";
import { clip, plainLine } from "../../../util/text.ts";
import { userName } from "../../../util/user-name.ts";
import { Todos } from "../../claude/todos.ts";
import type { HookMessage, HostJob } from "../channel.ts";
import { fieldsOf, textOf } from "../fields.ts";
import { PROGRAMS } from "../programs/index.ts";
import { type Fields, type HookOutcome, isGate } from "../programs/types.ts";
import { Gate, WITHDRAWN } from "./gate.ts";
import { OpenCalls } from "./open-calls.ts";
import { TranscriptSpend } from "./spend.ts";
import { subagentFile, subagentNotes } from "./subagent-files.ts";
import { Turn } from "./turn.ts";

type Job = Pick<HostJob, "program" | "cwd" | "record">;

const NONE: HookOutcome = { decision: "none" };
const PROMPT_IN_LABEL = 80;
/** Claude Code writes a sub-agent's notes only once the hooks of its start have ended. */
const NOTES_MS = 500;

/** Mirrors one session of a coding agent in a runtime, from its hook events. */
export class HookedSession {
  readonly #runtime: Runtime;
  readonly #job: Job;
  readonly #calls = new OpenCalls();
  readonly #todos = new Todos();
  readonly #gate: Gate;
  readonly #spend: TranscriptSpend;
  readonly #clock: Clock;
  /** The start events of sub-agents that are not in the tree yet, because their notes are awaited. */
  readonly #announced = new Map<unknown, Fields>();
  #turn: Turn | undefined;
  /** Events change the tree one at a time. Only a wait for a person happens outside this queue. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(runtime: Runtime, job: Job, clock: Clock, onError: (error: unknown) => void) {
    this.#runtime = runtime;
    this.#job = job;
    this.#clock = clock;
    this.#gate = new Gate(runtime, job, this.#calls, () => clock.now());
    this.#spend = new TranscriptSpend(onError);
  }

  /** `signal` aborts when the hook's process has gone, which withdraws its request. */
  async handle(message: HookMessage, signal: AbortSignal): Promise<HookOutcome> {
    const { kind, event } = message;
    const refusal = kind === "prompt" ? this.#gate.beforePrompt(message) : undefined;
    if (refusal) return refusal;
    if (!isGate(kind)) return this.#inOrder(() => this.#observe(message));
    const ctx = await this.#inOrder(() => this.#agentAtWork(event));
    const turn = this.#turn;
    const decide = kind === "tool" ? "beforeTool" : "atPrompt";
    const outcome = ctx.signal.aborted ? undefined : await this.#gate[decide](ctx, message, signal);
    if (outcome && !ctx.signal.aborted) return outcome;
    if (!turn?.wasCancelled(ctx)) return WITHDRAWN;
    const why = outcome?.decision === "deny" ? outcome.why : "This agent was cancelled in sealbox.";
    return { decision: "deny", why, stop: event.agent_id === undefined };
  }

  /** Whether the program is between turns. */
  get idle(): boolean {
    return this.#turn?.over ?? true;
  }

  readSpend(): Promise<void> {
    return this.#spend.read();
  }

  /** Ends the turn if one is open, and counts the last of the spend. */
  end(reason: string): Promise<void> {
    return this.#inOrder(async () => {
      this.#announced.clear();
      if (!this.#turn?.over) this.#turn?.cancel(reason);
      await this.#turn?.ended;
      await this.#spend.read();
    });
  }

  #inOrder<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(noop);
    return result;
  }

  async #observe({ kind, event }: HookMessage): Promise<HookOutcome> {
    const subagent = textOf(event.agent_id);
    for (const id of kind.startsWith("stop") ? this.#announced.keys() : [subagent]) await this.#admit(id);
    const turn = this.#turn?.over ? undefined : this.#turn;
    const ctx = turn?.contextOf(subagent);
    if (kind === "start" || kind === "end") await this.#begin(event);
    else if (kind === "subagent_start" && this.#job.program === "claude") this.#announce(event);
    else if (kind === "subagent_start" || (kind === "prompt" && subagent)) await this.#agentAtWork(event);
    else if (kind === "prompt") await this.#prompted(event);
    else if (!turn || !ctx) return NONE;
    else if (kind === "tool_done" || kind === "tool_failed")
      return this.#toolEnded(ctx, event, kind === "tool_done");
    else {
      const text = textOf(event.last_assistant_message ?? event.prompt_response);
      if (kind === "interrupt") {
        this.#announced.clear();
        turn.cancel(`It was interrupted in ${PROGRAMS[this.#job.program].title}.`);
      }
      this.#calls.endAllOf(ctx);
      if (subagent) turn.completeSubagent(subagent, text);
      else this.#stopped(turn, event, kind === "stop_failed", text);
    }
    return NONE;
  }

  #announce(event: Fields): void {
    this.#announced.set(event.agent_id, event);
    this.#clock.setTimer(NOTES_MS, () => void this.#inOrder(() => this.#admit(event.agent_id)).catch(noop));
  }

  async #admit(id: unknown): Promise<void> {
    const event = this.#announced.get(id);
    if (event) await this.#agentAtWork(event);
  }

  #stopped(
    turn: Turn,
    { background_tasks, error, error_details }: Fields,
    failed: boolean,
    text: string | undefined,
  ): void {
    if (Array.isArray(background_tasks))
      turn.keepSubagents(background_tasks.map((task) => fieldsOf(task).id));
    turn.stop(() => {
      if (failed) throw new Error(textOf(error_details) ?? text ?? String(error));
      return text;
    });
  }

  #toolEnded(ctx: Context, event: Fields, done: boolean): HookOutcome {
    const { tool_name, tool_input, tool_response: result } = event;
    const error = done
      ? this.#job.program === "gemini" && fieldsOf(result).error
      : (event.error ?? "It failed.");
    const call = this.#calls.find(ctx, event);
    if (call) this.#calls.end(call, !error, error ? { error } : { result });
    if (!error && this.#job.program === "claude")
      this.#todos.apply(ctx, String(tool_name), fieldsOf(tool_input), fieldsOf(result));
    return { decision: "none", note: call?.note };
  }

  /** Gives a new session a first agent, which ends at once. It names the session, and has the spend from before the hooks. */
  async #begin(event: Fields): Promise<void> {
    if (this.#runtime.tree.children().length > 0) return;
    const turn = await this.#startTurn(event, event.source === "fork" ? "fork" : "start", "");
    turn.stop(() => "The session began.");
    await turn.ended;
  }

  async #prompted(event: Fields): Promise<Turn> {
    if (this.#turn && !this.#turn.over && !this.#turn.ctx.signal.aborted) {
      this.#turn.goOn();
      return this.#turn;
    }
    await this.#begin(event);
    await this.#turn?.ended;
    await this.#spend.read();
    const number = this.#runtime.tree.children().length;
    const prompt = this.#job.record ? textOf(event.prompt) : undefined;
    const suffix = prompt ? `: ${clip(plainLine(prompt), PROMPT_IN_LABEL)}` : `, turn ${number}`;
    return this.#startTurn(event, String(number), suffix, prompt);
  }

  async #startTurn(event: Fields, name: string, suffix: string, input?: string): Promise<Turn> {
    const { program, cwd } = this.#job;
    const label = `${PROGRAMS[program].title} in ${path.basename(cwd) || cwd}${suffix}`;
    const id = `${this.#runtime.session}.${name}`;
    this.#turn = await Turn.start(this.#runtime, { id, type: program, label, input, by: userName() });
    this.#follow(textOf(event.transcript_path), this.#turn.ctx);
    return this.#turn;
  }

  /** The agent that an event comes from. It is started here if its own start was missed, as when hooks are added midway. */
  async #agentAtWork(event: Fields): Promise<Context> {
    const id = textOf(event.agent_id);
    this.#announced.delete(id);
    const open = this.#turn?.over ? undefined : this.#turn;
    const turn = open ?? (await this.#prompted({ ...event, prompt: undefined }));
    const known = turn.contextOf(id);
    turn.goOn(id);
    if (id === undefined || known) return known ?? turn.ctx;
    const { description, parentAgentId } =
      this.#job.program === "claude" ? subagentNotes(event) : ({} as Fields);
    const type = textOf(event.agent_type) ?? "sub-agent";
    const ctx = turn.addSubagent(id, textOf(parentAgentId), { type, label: textOf(description) ?? type });
    this.#follow(subagentFile(event, ".jsonl"), ctx);
    // No prompt began this turn, so no event will end it: it ends with the sub-agent.
    if (!open) turn.stop(noop);
    return ctx;
  }

  #follow(transcript: string | undefined, ctx: Context): void {
    if (this.#job.program !== "claude" || !transcript) return;
    // A fork's transcript begins with a copy of another session's, whose calls were paid for there.
    const fork = this.#runtime.tree.get(`${this.#runtime.session}.fork`);
    this.#spend.follow(transcript, ctx, fork?.spawned_at ?? 0);
  }
}
