import path from "node:path";
import type { Context } from "../../../runtime/api/types.ts";
import type { ToolEnd } from "../../../runtime/verbs/record.ts";
import { canonicalJson } from "../../../util/json.ts";
import type { RunningTool } from "../../running-tool.ts";
import { fieldsOf, textOf } from "../fields.ts";
import type { Fields } from "../programs/types.ts";

export interface OpenCall {
  readonly id: string;
  readonly ctx: Context;
  readonly tool: unknown;
  readonly inputKey: string;
  /** Where it runs, if the event before the call was seen. */
  readonly cwd: string | undefined;
  /** Aborted when the call ends, which withdraws a request that was answered in the program's own terminal. */
  readonly ended: AbortController;
  running?: RunningTool;
  /** A request has its id. A second one, such as Codex's to leave its sandbox, needs an answer of its own. */
  asked?: boolean;
  /** The key of the input that the people of `policy.approvals` allowed before the tool. */
  allowedByPeople?: string | undefined;
  /** What the person said or changed with their allow. */
  note?: string | undefined;
}

/** When Codex prompts for a call, it adds a `description` to the input, and trims a patch. */
export function inputKeyOf(event: Fields): string {
  const input = fieldsOf(event.tool_input);
  return canonicalJson({
    ...input,
    description: null,
    command: textOf(input.command)?.trim() ?? input.command,
  });
}

/** The tool calls that have begun and not ended. */
export class OpenCalls {
  readonly #calls = new Set<OpenCall>();

  add(ctx: Context, event: Fields, isBeforeTool: boolean): OpenCall {
    const id = textOf(event.tool_use_id) ?? crypto.randomUUID();
    const call = {
      id,
      ctx,
      tool: event.tool_name,
      inputKey: inputKeyOf(event),
      cwd: isBeforeTool ? path.resolve(String(event.cwd)) : undefined,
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

  /** Whether the event is about a part of a call that a person has allowed, as a patch is of the line that applies it. */
  isPartOfAllowed({ parent_tool_use_id: parent }: Fields): boolean {
    return [...this.#calls].some(({ id, asked, running }) => id === parent && asked && running);
  }

  /** Where the open calls run that a prompt may be about. */
  foldersOf(ctx: Context, event: Fields): string[] {
    const key = inputKeyOf(event);
    return [...this.#calls].flatMap((call) => (call.ctx === ctx && call.inputKey === key && call.cwd) || []);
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
