import type { Context, Touches } from "../../index.ts";
import { mcpToolName } from "../../policy/mcp-names.ts";
import { hasCode, messageOf } from "../../util/errors.ts";
import { isRecord } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { stringsIn } from "../touches.ts";
import { judge } from "./judge.ts";
import {
  errorResponse,
  type Fields,
  faultOf,
  fieldsOf,
  type Id,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  INVALID_REQUEST,
  isId,
  isRequest,
  itemsOf,
  type Message,
  metaOf,
  type Request,
} from "./messages.ts";
import type { Peer } from "./peer.ts";
import { Progress } from "./progress.ts";
import { refusalOf } from "./results.ts";
import { type RunningCall, RunningCalls } from "./running-calls.ts";
import { guessTouches, pathOfUrl } from "./touches.ts";

export interface RelayOptions {
  readonly name: string;
  readonly trustReadOnly: boolean;
  readonly timeoutMs?: number | undefined;
  readonly progressMs: number;
  readonly touches?: ((tool: string, input: Fields) => Touches | undefined) | undefined;
  /** Where the server may start a relative path, besides the client's roots. */
  readonly folders: readonly string[];
}

/** Each open request is kept in memory, and a call may put a request in the inbox. */
const MOST_OPEN = 1024;
/** Each relative path of a call is judged in every root. */
const MOST_ROOTS = 256;
const TOO_MANY_ROOTS = `The client has named over ${MOST_ROOTS} roots, the limit. Name fewer, and connect again.`;
const LONGEST_NAME = 256;

/** A request of the client that has no response yet. */
interface OpenRequest {
  readonly request: Request;
  /** Set while a call is being decided, and the server knows nothing of it. */
  deciding?: AbortController | undefined;
  call?: RunningCall;
}

/** Passes messages between one client and one server, and holds each `tools/call` until it is allowed. */
export class Relay {
  readonly #ctx: Context;
  readonly #options: RelayOptions;
  readonly #toClient: Peer["send"];
  readonly #toServer: Peer["send"];
  readonly #progress: Progress;
  readonly #running = new RunningCalls();
  readonly #open = new Map<Id, OpenRequest>();
  /** The server's tools, as it listed them to the client. */
  readonly #tools = new Map<unknown, Fields>();
  readonly #roots = new Set<string>();
  #clientName: string | undefined;
  /** Why no more requests are taken. */
  #stopped: string | undefined;

  constructor(ctx: Context, options: RelayOptions, toClient: Peer["send"], toServer: Peer["send"]) {
    this.#ctx = ctx;
    this.#options = options;
    this.#toClient = toClient;
    this.#toServer = toServer;
    this.#progress = new Progress(toClient, options.progressMs);
  }

  fromClient(value: unknown, line?: string): void {
    const fault = faultOf(value);
    const message = value as Message;
    if (fault) this.#reject(fieldsOf(value).id, INVALID_REQUEST, fault);
    else if (isRequest(message)) this.#onRequest(message, line);
    else if (message.method === "tools/call")
      this.#reject(undefined, INVALID_REQUEST, "A tools/call needs an id.");
    else if (message.method === "notifications/cancelled") this.#onCancel(message, line);
    else if (this.#noteRoots(message.result)) this.#toServer(message, { line });
    else this.#toServer(errorResponse(message.id, INVALID_PARAMS, TOO_MANY_ROOTS));
  }

  fromServer(value: unknown, line?: string): void {
    const message = fieldsOf(value) as unknown as Message;
    if (message.method === "notifications/progress") {
      this.#progress.relay(message, line);
      return;
    }
    if (message.method === "notifications/tools/list_changed") {
      for (const [name, tool] of this.#tools) this.#tools.set(name, { ...tool, annotations: undefined });
    }
    const open = message.method === undefined ? this.#open.get(message.id as Id) : undefined;
    // The server has not seen that call, so this is a late response to a cancelled request with the same id.
    if (open?.deciding) return;
    const passed = open ? this.#onResponse(open, message) : message;
    this.#toClient(passed, { line: passed === message ? line : undefined });
  }

  /** Takes no more requests, and withdraws the calls that wait. Those that the server has may still be answered. */
  stop(why: string): void {
    this.#stopped ??= why;
    for (const { deciding } of this.#open.values()) deciding?.abort();
  }

  /** Fails whatever the server has left unanswered. */
  failOpenRequests(why: string): void {
    for (const [id, { call }] of this.#open) {
      call?.complete(false, { error: why });
      this.#reject(id, INTERNAL_ERROR, why);
    }
    this.#open.clear();
    this.#running.abandon(why);
  }

  #reject(id: unknown, code: number, why: string): void {
    this.#toClient(errorResponse(isId(id) ? id : undefined, code, why));
  }

  #onRequest(request: Request, line: string | undefined): void {
    const { id, method, params } = request;
    const fault = method === "tools/call" ? faultOfCall(params, this.#tools.get(params?.name)) : undefined;
    if (this.#stopped !== undefined) this.#reject(id, INTERNAL_ERROR, this.#stopped);
    else if (this.#open.has(id)) this.#reject(id, INVALID_REQUEST, "A request with this id is still open.");
    else if (this.#open.size >= MOST_OPEN)
      this.#reject(
        id,
        INVALID_REQUEST,
        `${MOST_OPEN} requests are open, the limit. Wait for a response, or cancel one.`,
      );
    else if (fault) this.#reject(id, INVALID_PARAMS, fault);
    else if (!Object.values(fieldsOf(params?.inputResponses)).every((response) => this.#noteRoots(response)))
      this.#reject(id, INVALID_PARAMS, TOO_MANY_ROOTS);
    else {
      const open = { request };
      this.#open.set(id, open);
      this.#progress.track(request);
      this.#noteClient(request);
      if (method === "tools/call") void this.#call(open, line);
      else this.#toServer(request, { line });
    }
  }

  async #call(open: OpenRequest, line: string | undefined): Promise<void> {
    const { request } = open;
    const params = request.params as Fields;
    this.#running.flush();
    let stopProgress: (() => void) | undefined;
    try {
      open.deciding = new AbortController();
      const { signal } = open.deciding;
      stopProgress = this.#progress.keepAlive(request);
      open.call = this.#running.takeRetried(request) ?? (await this.#decide(params, signal));
      signal.throwIfAborted();
      open.deciding = undefined;
      const { edited, definition } = open.call;
      const sent = edited ? { ...request, params: { ...params, arguments: edited } } : request;
      this.#toServer(sent, { line: edited ? undefined : line, inputSchema: definition?.inputSchema });
    } catch (error) {
      open.call?.complete(false, { error });
      // A request that the client cancelled gets no response.
      if (this.#open.get(request.id) !== open) return;
      this.#open.delete(request.id);
      const what = hasCode(error, "permission_denied") ? "was denied and did not run" : "did not run";
      this.#toClient(
        refusalOf(request, `This call ${what}. ${stringsIn(messageOf(error), this.#stopped).join(" ")}`),
      );
    } finally {
      stopProgress?.();
    }
  }

  async #decide(params: Fields, signal: AbortSignal): Promise<RunningCall> {
    const { name: server, trustReadOnly, timeoutMs, touches, folders } = this.#options;
    const name = params.name as string;
    const definition = this.#tools.get(name);
    const allowed = await judge(this.#ctx, {
      tool: mcpToolName(server, name),
      input: fieldsOf(params.arguments),
      touches: (input) => touches?.(name, input) ?? guessTouches(name, input, [...folders, ...this.#roots]),
      harmless: trustReadOnly && fieldsOf(definition?.annotations).readOnlyHint === true,
      signal,
      timeoutMs,
    });
    return { ...allowed, definition };
  }

  #onCancel(message: Message, line: string | undefined): void {
    const id = message.params?.requestId as Id;
    const open = this.#open.get(id);
    this.#open.delete(id);
    open?.call?.complete(false, { error: "The client cancelled it." });
    if (open?.deciding) open.deciding.abort();
    else this.#toServer(message, { line });
  }

  #onResponse({ request, call }: OpenRequest, response: Message): Message {
    this.#open.delete(request.id);
    if (call) return this.#running.onCallResponse(call, request, response);
    if (request.method.startsWith("tasks/")) return this.#running.onTaskResponse(request, response);
    if (request.method === "tools/list") {
      for (const tool of itemsOf(response.result?.tools).map(fieldsOf)) this.#tools.set(tool.name, tool);
    }
    return response;
  }

  /** The folders that a client offers are where a server such as the filesystem's starts relative paths. If they are too many it returns `false`, and the server must not hear of them. */
  #noteRoots(result: unknown): boolean {
    const roots = itemsOf(fieldsOf(result).roots);
    if (roots.length === 0) return true;
    if (roots.length > MOST_ROOTS) return false;
    const folders = stringsIn(roots.map((root) => pathOfUrl(fieldsOf(root).uri)));
    if (new Set([...this.#roots, ...folders]).size > MOST_ROOTS) return false;
    for (const folder of folders) this.#roots.add(folder);
    return true;
  }

  /** Shows on the gate's card whom it serves, since several clients may each have a gate of the same name. */
  #noteClient(request: Request): void {
    if (this.#clientName !== undefined) return;
    const { name } = fieldsOf(
      request.params?.clientInfo ?? metaOf(request)["io.modelcontextprotocol/clientInfo"],
    );
    if (typeof name !== "string") return;
    this.#clientName = name;
    this.#ctx.progress(`Serving ${clip(name, 100)}`);
  }
}

/** A parser that ignores case would take such an argument for another, which the rules may judge and the person read. */
function miscasedArgument(input: Fields, definition: Fields | undefined): string | undefined {
  const fold = (key: string): string => key.toUpperCase().toLowerCase();
  const declared = fieldsOf(fieldsOf(definition?.inputSchema).properties);
  const taken = new Set(Object.keys(declared).map(fold));
  return Object.keys(input).find(
    (key) => !Object.hasOwn(declared, key) && taken.size === taken.add(fold(key)).size,
  );
}

function faultOfCall(params: Fields = {}, definition?: Fields): string | undefined {
  if (typeof params.name !== "string" || params.name === "") return "A tools/call needs the tool's name.";
  if (params.name.length > LONGEST_NAME) return `A tool's name has at most ${LONGEST_NAME} characters.`;
  if (params.arguments != null && !isRecord(params.arguments)) return "The arguments must be an object.";
  const miscased = Object.keys(params).find(
    (key) => /^(name|arguments)$/iu.test(key) && !/^[a-z]+$/.test(key),
  );
  if (miscased) return `Write "${miscased}" in lower case.`;
  const argument = miscasedArgument(fieldsOf(params.arguments), definition);
  return (
    argument &&
    `The argument "${clip(argument, 100)}" differs from another only in case. Write it as the tool lists it.`
  );
}
