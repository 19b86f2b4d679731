import type { Context } from "../../../runtime/api/types.ts";
import type { ToolEnd } from "../../../runtime/verbs/record.ts";
import { canonicalJson } from "../../../util/json.ts";
import type { RunningTool } from "../../running-tool.ts";
import type { Fields } from "../programs/types.ts";
import { fieldsOf, textOf } from "./fields.ts";

export interface OpenCall {
  readonly id: string;
  readonly ctx: Context;
  readonly tool: unknown;
  readonly inputKey: string;
  /** Aborted when the call ends, which withdraws a request that was answered in the program's own terminal. */
  readonly ended: AbortController;
  running?: RunningTool;
  /** A request has its id. A second one, such as Codex's to leave its sandbox, needs an answer of its own. */
  asked?: boolean;
  /** What the person said or changed with their allow. */
  note?: string | undefined;
}

/** Codex adds a `description` to the input of a call when it prompts for it. */
const inputKeyOf = (event: Fields): string =>
  canonicalJson({ ...fieldsOf(event.tool_input), description: null });

/** The tool calls that have begun and not ended. */
export class OpenCalls {
  readonly #calls = new Set<OpenCall>();

  add(ctx: Context, event: Fields): OpenCall {
    const id = textOf(event.tool_use_id) ?? crypto.randomUUID();
    const call = {
      id,
      ctx,
      tool: event.tool_name,
      inputKey: inputKeyOf(event),
      ended: new AbortController(),
    };
    this.#calls.add(call);
    return call;
  }

  /** The call that an event is about. Prompts, and all of Gemini CLI's events, have no call id, and are matched by their input. */
  find(ctx: Context, event: Fields): OpenCall | undefined {
    const calls = [...this.#calls].filter((call) => call.ctx === ctx && call.tool === event.tool_name);
    const named = calls.find(({ id }) => id === event.tool_use_id);
    if (named) return named;
    const key = inputKeyOf(event);
    const alike = calls.filter(({ inputKey }) => inputKey === key);
    // Another hook may have changed the input.
    const sole = calls.length === 1 && !calls[0]?.asked && !event.tool_use_id ? calls[0] : undefined;
    return alike.find(({ asked }) => !asked) ?? alike[0] ?? sole;
  }

  end(call: OpenCall, ok: boolean, end: ToolEnd): void {
    this.#calls.delete(call);
    call.ended.abort();
    call.running?.complete(ok, end);
  }

  /** Ends the calls of an agent that has stopped working. No program reports a call that was denied at its own prompt. */
  endAllOf(ctx: Context | undefined): void {
    for (const call of this.#calls) {
      if (call.ctx === ctx || call.ctx.signal.aborted)
        this.end(call, false, { error: "The program reported no result." });
    }
  }
}
