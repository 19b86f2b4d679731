// What `record` adds to the log. All of it calls the host's redactor, so none of it is for use in the middle of a change.

import type { ErrorInfo, ModelMessage } from "../../mailbox/record-schema.ts";
import type { MessageOf } from "../../mailbox/schema.ts";
import { causesOf, errorChain } from "../../record/error-chain.ts";
import type { RecordSource } from "../../record/recorder.ts";
import { readFields, reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { isRepeat } from "../journal/frame.ts";
import type { Agent } from "../kernel/agent.ts";
import { report } from "./reports.ts";

export interface ModelCallSpec {
  /** The model's name, for the transcript. */
  readonly model?: string | undefined;
  /** The whole prompt, with its instructions as a `system` message. */
  readonly prompt: readonly ModelMessage[];
}

export interface ModelReply {
  readonly reply: ModelMessage["content"];
  /** The `source_id` that `ctx.usage` gets for this call, earlier or later, which gives the call its cost. */
  readonly source_id?: string | undefined;
  readonly finish_reason?: string | undefined;
}

/** A model call that has begun. Only the first `complete` or `fail` counts. */
export interface ModelCall {
  complete(reply: ModelReply): void;
  fail(error: unknown): void;
}

/** What is recorded of the end of a tool call, with `record`. */
export interface ToolEnd {
  readonly result?: unknown;
  /** What it threw. */
  readonly error?: unknown;
}

const REPLY_FIELDS = { reply: "any", source_id: "any", finish_reason: "any" } as const;

const NOT_RECORDED: ModelCall = { complete() {}, fail() {} };

const nameOr = (name: unknown): string | undefined =>
  typeof name === "string" ? clip(name, 512) : undefined;

/** What is recorded of `value`, or `undefined`, as always without `record`. */
export function entryOf(agent: Agent, type: RecordSource["type"], value: unknown, name?: string): unknown {
  return agent.session.recorder?.entry(value, { agent_id: agent.id, type, name });
}

function errorOf(agent: Agent, thrown: unknown, name?: string): readonly ErrorInfo[] | undefined {
  return agent.session.recorder?.error(thrown, { agent_id: agent.id, name });
}

export function recordedToolEnd(
  agent: Agent,
  tool: string,
  { result, error }: ToolEnd = {},
  type: "tool_result" | "step" = "tool_result",
): Pick<MessageOf<"tool_call_completed">, "result" | "error"> {
  return {
    result: entryOf(agent, type, result, tool),
    error: error === undefined ? undefined : errorOf(agent, error, tool),
  };
}

/** Records the agent's input, or the value that its body returned. */
export function recordValue(agent: Agent, type: "input" | "value", value: unknown): void {
  const data = entryOf(agent, type, value);
  // A body that has returned runs again if its process ends while it waits for its children.
  const repeated = type === "value" && agent.hasChildren && isRepeat(agent, [type]);
  if (data !== undefined && !repeated) report(agent, { kind: "recorded", agent_id: agent.id, type, data });
}

/** Records what the body threw, and gives the causes that its failure shows. With `record` they are the redacted ones. */
export function recordFailure(agent: Agent, thrown: unknown): ErrorInfo[] | undefined {
  if (!agent.session.recorder) return causesOf(errorChain(thrown));
  const error = errorOf(agent, thrown);
  if (error) report(agent, { kind: "recorded", agent_id: agent.id, type: "error", error });
  return causesOf(error);
}

export function beginModelCall(agent: Agent, given: ModelCallSpec): ModelCall {
  const spec = readFields(given, { model: "any", prompt: "any" }, "A model call");
  const messages = reading("The prompt", () => Array.isArray(spec.prompt) && [...spec.prompt]);
  if (!messages) {
    throw new SealboxError(
      "invalid",
      'A prompt is a list of messages, as in { prompt: [{ role: "user", content: "Hello" }] }.',
    );
  }
  const { session, id: agent_id } = agent;
  if (!session.recorder || agent.ended) return NOT_RECORDED;
  const model = nameOr(spec.model);
  const prompt = agent.prompts.add(messages, (message) => entryOf(agent, "prompt", message, model));
  const started_seq = session.atomically(() => {
    report(agent, defined({ kind: "model_call_started", agent_id, model, prompt } as const));
    return session.seq;
  });
  let open = true;
  const end = (fields: () => object): void => {
    if (!open) return;
    open = false;
    report(agent, defined({ kind: "model_call_completed", agent_id, started_seq, ok: true, ...fields() }));
  };
  return {
    complete(answer) {
      const { reply, source_id, finish_reason } = readFields(answer, REPLY_FIELDS, "A model's reply");
      end(() => ({
        reply: entryOf(agent, "reply", reply, model),
        source_id: nameOr(source_id),
        finish_reason: nameOr(finish_reason),
      }));
    },
    fail: (error) => end(() => ({ ok: false, error: errorOf(agent, error, model) })),
  };
}
