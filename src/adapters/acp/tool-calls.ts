import { randomUUID } from "node:crypto";
import type { ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import type { Context } from "../../index.ts";
import { handled } from "../../util/errors.ts";
import type { ProgramRecord } from "../restarts.ts";
import type { RunningTool } from "../running-tool.ts";
import { hasSubject, mergeFields } from "./call-fields.ts";
import { inputOf, nameOf } from "./judged-call.ts";

/** The raw output, or failing that what the program shows of the result. */
function resultOf({ rawOutput, content }: ToolCallUpdate): unknown {
  const shown = content?.map((part) => {
    if (part.type !== "content") return part;
    return part.content.type === "text" ? part.content.text : { type: part.content.type };
  });
  return rawOutput ?? (shown?.length === 1 ? shown[0] : shown);
}

interface ToolCall {
  fields: ToolCallUpdate;
  state: "announced" | "over" | RunningTool;
  /** Its id in the record. The program's own may come again. */
  noted?: string;
}

/** One session's tool calls. A call counts from when it is allowed or seen to run, so a denied one never does. */
export class ToolCalls {
  readonly #ctx: Context;
  readonly #record: ProgramRecord;
  readonly #calls = new Map<string, ToolCall>();

  constructor(ctx: Context, record: ProgramRecord) {
    this.#ctx = ctx;
    this.#record = record;
  }

  /** Takes in the fields of a permission request, and returns all that is known of its call. */
  ask(patch: ToolCallUpdate): ToolCallUpdate {
    const known = this.#calls.get(patch.toolCallId);
    // A program may ask again about a call that was denied or failed, or use its id for another.
    if (known?.state === "over") {
      known.state = "announced";
      if (hasSubject(patch)) known.fields = { toolCallId: patch.toolCallId, kind: known.fields.kind ?? null };
    }
    return this.#merge(patch);
  }

  /** A program may use an id again for a later call, and may announce one call twice. */
  announce(call: ToolCallUpdate): void {
    const state = this.#calls.get(call.toolCallId)?.state;
    const fresh = call.status !== "completed" && call.status !== "failed";
    if (fresh && state === "over") this.#calls.delete(call.toolCallId);
    this.update(call);
  }

  update(patch: ToolCallUpdate): void {
    const { toolCallId, status } = patch;
    this.#merge(patch);
    if (!status || status === "pending") return;
    this.begin(toolCallId);
    if (status !== "in_progress") {
      const { noted: ended, state } = this.#calls.get(toolCallId) as ToolCall;
      if (typeof state === "object") this.#record.note({ ended });
      this.end(toolCallId, status === "completed");
    }
  }

  /**
   * Counts the call as started. If that exceeds a tool-call budget, the agent's signal is aborted on
   * return. What it gives resolves once a restart would know of the call.
   */
  begin(callId: string, askedAs?: string): Promise<void> | undefined {
    const call = this.#calls.get(callId);
    if (call?.state !== "announced") return undefined;
    try {
      call.state = this.#ctx.external.tool(nameOf(call.fields), {
        callId,
        askedAs,
        recordInput: inputOf(call.fields),
      });
      call.noted = randomUUID();
      return handled(this.#record.noteCall(call.noted, nameOf(call.fields), inputOf(call.fields)));
    } catch {
      // `external.tool` throws only for an agent that has stopped or ended, which its signal already
      // reports.
      call.state = "over";
      return undefined;
    }
  }

  end(callId: string, ok: boolean): void {
    const call = this.#calls.get(callId);
    if (!call) return;
    if (typeof call.state === "object") call.state.complete(ok, { result: resultOf(call.fields) });
    const { rawOutput: _, content, ...rest } = call.fields;
    // Only a call that did not succeed may be asked about again.
    const diffs = content?.filter(({ type }) => type === "diff") ?? null;
    call.fields = ok ? { toolCallId: callId } : { ...rest, content: diffs };
    call.state = "over";
  }

  /** Ends the calls whose end the program never reported. */
  abandon(): void {
    for (const callId of this.#calls.keys()) this.end(callId, false);
  }

  #merge(patch: ToolCallUpdate): ToolCallUpdate {
    const { toolCallId } = patch;
    const call = this.#calls.get(toolCallId) ?? { fields: { toolCallId }, state: "announced" };
    call.fields = mergeFields(call.fields, patch);
    this.#calls.set(toolCallId, call);
    return call.fields;
  }
}
