import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Envelope, MessageOf } from "../mailbox/schema.ts";
import { CLIENT_OUTPUT } from "../util/chat-marks.ts";
import { defined } from "../util/json.ts";
import { blocks } from "../views/requests.ts";
import { CUT_OFF, ToolRuns } from "../views/tool-runs.ts";
import { clientCallOf } from "./answers.ts";
import type { ToolEnd, ToolItem } from "./items.ts";

function inputOf(request: InboxRequest, forStaff: boolean): unknown {
  const { kind, input, title, body, questions, path, writable, options } = request;
  if (kind === "approval") return input;
  if (forStaff) return undefined;
  return defined({ title, body, questions, path, writable, modes: kind === "plan" ? options : undefined });
}

/** Someone may have typed it in the inbox. */
function outputOf(answered: unknown): unknown {
  try {
    return JSON.parse(answered as string);
  } catch {
    return answered;
  }
}

/** Whether a request is put to the person who chats. */
export type MayAnswer = (request: InboxRequest) => boolean;

/** Joins one agent's requests, and the starts, ends and denials of its tools, into one item for each call. */
export class ToolCalls {
  readonly #agentId: string;
  readonly #mayAnswer: MayAnswer;
  /** The calls that wait for an answer, or were allowed and have not started. */
  readonly #byRequest = new Map<string, ToolItem>();
  readonly #runs = new ToolRuns<ToolItem>();

  constructor(agentId: string, mayAnswer: MayAnswer) {
    this.#agentId = agentId;
    this.#mayAnswer = mayAnswer;
  }

  /** Gives the calls that the envelope begins or changes. */
  apply(envelope: Envelope): ToolItem[] {
    const cutOff = this.#runs
      .cutOffBy(envelope)
      .flatMap((item) => end(item, { status: "failed", why: CUT_OFF }));
    return [...cutOff, ...this.#changedBy(envelope)];
  }

  #changedBy({ seq, message }: Envelope): ToolItem[] {
    const begin = (name: string, input: unknown): ToolItem => ({
      kind: "tool",
      id: `call-${seq}`,
      seq,
      agentId: this.#agentId,
      name,
      input,
      asking: false,
    });
    switch (message.kind) {
      case "request_opened": {
        const { request } = message;
        if (!blocks(request)) return [];
        const call = clientCallOf(request);
        const forStaff = !this.#mayAnswer(request);
        const begun = call
          ? begin(call.name, call.input)
          : begin(request.tool ?? request.kind, inputOf(request, forStaff));
        const item = { ...begun, request, forStaff, asking: true, byClient: call !== undefined };
        this.#byRequest.set(request.id, item);
        return [item];
      }
      case "request_settled":
        return this.#settle(message);
      case "tool_call_started": {
        const item = this.#take(message.request_id) ?? begin(message.tool_name, message.input);
        this.#runs.start(message, item);
        return [item];
      }
      case "tool_call_completed": {
        const item = this.#runs.complete(message);
        const why = message.error?.[0]?.message ?? "The call failed.";
        return end(
          item,
          message.ok ? { status: "succeeded", result: message.result } : { status: "failed", why },
        );
      }
      case "tool_call_denied": {
        const item = this.#take(message.request_id) ?? begin(message.tool_name, message.input);
        return end(item, { status: "denied", why: message.why });
      }
      case "mail_replied":
        return this.#endAllowed((request) => request.execution === undefined);
      case "completed":
      case "failed":
      case "cancelled":
        return this.#endAllowed(() => true);
      default:
        return [];
    }
  }

  #take(requestId = ""): ToolItem | undefined {
    const item = this.#byRequest.get(requestId);
    this.#byRequest.delete(requestId);
    return item;
  }

  #settle({ request_id, status, answer, reason, execution }: MessageOf<"request_settled">): ToolItem[] {
    const item = this.#byRequest.get(request_id);
    if (!item?.request) return [];
    const { kind, call_id } = item.request;
    const finish = (how: ToolEnd): ToolItem[] => end(this.#take(request_id), how);
    const shown = item.forStaff ? undefined : answer;
    item.asking = false;
    if (answer?.behavior !== "allow") {
      const fallback = status === "resolved" ? "It was denied." : `The request was ${status}.`;
      return finish({ status: "denied", why: shown?.message ?? reason ?? fallback });
    }
    if (item.byClient)
      return finish({ status: "succeeded", result: outputOf(answer.answers?.[CLIENT_OUTPUT]) });
    if (kind !== "approval") return finish({ status: "allowed", result: shown });
    if (answer.updatedInput !== undefined) item.input = answer.updatedInput;
    // Another program may announce a call before it asks about it, and that item then shows the run.
    const announced =
      call_id && !execution && this.#runs.open.some(({ callId, shown }) => callId === call_id && !shown.end);
    return announced ? finish({ status: "allowed" }) : [item];
  }

  /** A request has an `execution` if the runtime itself runs the call. After a `ctx.permit`, nobody need report it. */
  #endAllowed(over: (request: InboxRequest) => boolean): ToolItem[] {
    const why = "The agent stopped before the call ran.";
    return [...this.#byRequest.values()].flatMap(({ request, asking }) =>
      request && !asking && over(request)
        ? end(this.#take(request.id), request.execution ? { status: "failed", why } : { status: "allowed" })
        : [],
    );
  }
}

function end(item: ToolItem | undefined, how: ToolEnd): ToolItem[] {
  if (!item) return [];
  item.end = how;
  return [item];
}
