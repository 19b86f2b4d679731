import type { Context } from "../../index.ts";

interface Call {
  readonly ctx: Context;
  readonly tool: string;
  readonly planning: boolean;
  running?: { complete(ok: boolean): void };
}

/** Tool calls that have not ended. One counts from when it may run, so a denied one never does. */
export class Calls {
  readonly #calls = new Map<string, Call>();

  announce(callId: string, call: Call): void {
    this.#calls.set(callId, call);
  }

  inPlanMode(callId: string): boolean {
    return this.#calls.get(callId)?.planning ?? false;
  }

  /** Afterwards the agent's signal is aborted if the call went past a budget. */
  begin(callId: string): void {
    const call = this.#calls.get(callId);
    if (!call) return;
    try {
      call.running ??= call.ctx.external.tool(call.tool, { callId });
    } catch {
      // It throws only for an agent that has stopped or ended, and that is acted on elsewhere.
    }
  }

  end(callId: string, ok: boolean): void {
    if (ok) this.begin(callId);
    this.#calls.get(callId)?.running?.complete(ok);
    this.#calls.delete(callId);
  }
}
