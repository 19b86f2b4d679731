import type { Context, ExternalAgent, Runtime } from "../../../runtime/api/types.ts";
import type { SpawnOptions } from "../../../runtime/kernel/types.ts";
import { noop } from "../../../util/errors.ts";

interface Subagent {
  readonly agent: ExternalAgent;
  readonly parent: Context;
  /** Set once the program has ended it, while sub-agents of its own work on. */
  ending?: { readonly value: unknown } | undefined;
}

/**
 * A coding agent's work on one prompt, as a top-level agent with the program's sub-agents below it. Between
 * turns no agent is live, so the session reads as idle.
 */
export class Turn {
  readonly ctx: Context;
  /** Resolves once its agent has ended. */
  readonly ended: Promise<unknown>;
  readonly #subagents = new Map<string, Subagent>();
  readonly #finish: (result: () => unknown) => void;
  readonly #cancel: (reason: string) => void;
  /** Set while the program is back at its prompt. */
  #result: (() => unknown) | undefined;
  #over = false;

  static start(runtime: Runtime, options: SpawnOptions): Promise<Turn> {
    return new Promise((started, failed) => {
      const body = async (ctx: Context): Promise<unknown> => {
        const result = await new Promise<() => unknown>((finish) => {
          ctx.signal.addEventListener("abort", () => finish(noop));
          started(new Turn(ctx, handle.wait(), finish, (reason) => handle.cancel(reason)));
        });
        return result();
      };
      const handle = runtime.spawn(body, options);
      handle.wait().then(() => failed(new Error("The session was closed.")));
    });
  }

  private constructor(
    ctx: Context,
    ended: Promise<unknown>,
    finish: (result: () => unknown) => void,
    cancel: (reason: string) => void,
  ) {
    this.ctx = ctx;
    this.ended = ended;
    this.#finish = finish;
    this.#cancel = cancel;
  }

  /** Whether the program has ended it. One that was cancelled in sealbox is never over: a new prompt replaces it. */
  get over(): boolean {
    return this.#over;
  }

  contextOf(subagentId: string | undefined): Context | undefined {
    return subagentId === undefined ? this.ctx : this.#subagents.get(subagentId)?.agent.ctx;
  }

  /** Whether someone cancelled this agent in sealbox, as opposed to its having ended in the program. */
  wasCancelled(ctx: Context): boolean {
    const known = ctx === this.ctx || [...this.#subagents.values()].some(({ agent }) => agent.ctx === ctx);
    return known && !this.#over && ctx.signal.aborted;
  }

  addSubagent(id: string, parentId: string | undefined, options: SpawnOptions): Context {
    const parent = this.contextOf(parentId) ?? this.ctx;
    // Below an agent that was cancelled nothing can start, and the sub-agent's calls are denied as that agent's.
    if (parent.signal.aborted) return parent;
    const agent = parent.external.agent(options);
    this.#subagents.set(id, { agent, parent });
    return agent.ctx;
  }

  completeSubagent(id: string, value: unknown): void {
    const subagent = this.#subagents.get(id);
    if (subagent) subagent.ending = { value };
    this.#endWhatIsDone();
  }

  /**
   * Cancels each sub-agent of the turn that neither is `running` nor has one below it that is. Claude Code sends
   * no event for one that it stops, and lists only those in the background.
   */
  keepSubagents(running: readonly unknown[]): void {
    const isListed = ([id, { agent }]: [string, Subagent]): boolean =>
      running.includes(id) || this.#childrenOf(agent.ctx).some(isListed);
    const drop = ([id, { agent }]: [string, Subagent]): void => {
      this.#subagents.delete(id);
      agent.cancel("The program stopped it.");
      this.#childrenOf(agent.ctx).forEach(drop);
    };
    for (const child of this.#childrenOf(this.ctx)) if (!isListed(child)) drop(child);
  }

  /** The program is back at its prompt. The turn ends with what `result` gives or throws, once no sub-agent works on. */
  stop(result: () => unknown): void {
    this.#result = result;
    this.#endWhatIsDone();
  }

  /** The turn's agent, or a sub-agent, works again after it had stopped, while those below it kept it open. */
  goOn(subagentId?: string): void {
    const subagent = this.#subagents.get(subagentId ?? "");
    if (subagent) subagent.ending = undefined;
    if (subagentId === undefined) this.#result = undefined;
  }

  cancel(reason: string): void {
    this.#over ||= !this.ctx.signal.aborted;
    this.#cancel(reason);
  }

  #childrenOf(ctx: Context): [string, Subagent][] {
    return [...this.#subagents].filter(([, { parent }]) => parent === ctx);
  }

  /** An agent that ended here would cancel its children, so each waits for its own, which started later. */
  #endWhatIsDone(): void {
    for (const [id, { agent, ending }] of [...this.#subagents].reverse()) {
      if (!ending || this.#childrenOf(agent.ctx).length > 0) continue;
      this.#subagents.delete(id);
      agent.complete(ending.value);
    }
    if (!this.#result || this.#subagents.size > 0 || this.ctx.signal.aborted) return;
    this.#over = true;
    this.#finish(this.#result);
  }
}
