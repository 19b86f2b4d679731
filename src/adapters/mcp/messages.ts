import { isRecord } from "../../util/json.ts";

export type Id = string | number;
export type Fields = Record<string, unknown>;

/** A JSON-RPC request, notification or response. */
export interface Message {
  readonly jsonrpc: "2.0";
  readonly id?: Id | undefined;
  readonly method?: string;
  readonly params?: Fields;
  readonly result?: Fields;
  readonly error?: { readonly code: number; readonly message: string; readonly data?: unknown };
}

export type Request = Message & { readonly id: Id; readonly method: string };

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

const KEYS: ReadonlySet<string> = new Set(["jsonrpc", "id", "method", "params", "result", "error"]);

export const isId = (value: unknown): value is Id => typeof value === "string" || typeof value === "number";

export const isRequest = (message: Message): message is Request =>
  message.method !== undefined && message.id !== undefined;

/** The value as an object, or an empty one, for reading fields that the other side may have got wrong. */
export const fieldsOf = (value: unknown): Fields => (isRecord(value) ? value : {});

export const itemsOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const metaOf = ({ params }: Message): Fields => fieldsOf(params?._meta);

/** Since revision 2026-07-28 there is no handshake, and each request names the revision itself. */
export const isStateless = (request: Message): boolean =>
  metaOf(request)["io.modelcontextprotocol/protocolVersion"] !== undefined;

/** An error for a message whose id is not known has none, as MCP's schema has it. */
export const errorResponse = (id: Id | undefined, code: number, message: string): Message => ({
  jsonrpc: "2.0",
  ...(id !== undefined && { id }),
  error: { code, message },
});

/** Why a client's value is not a message that the gate and the server are sure to read alike. */
export function faultOf(value: unknown): string | undefined {
  if (Array.isArray(value)) return "Batches are not supported. Send one message at a time.";
  if (!isRecord(value) || value.jsonrpc !== "2.0") return 'A message is an object with "jsonrpc": "2.0".';
  // Some parsers ignore the case of keys, and would take "Method" for the method.
  if (!Object.keys(value).every((key) => KEYS.has(key)))
    return `A message has no other keys than ${[...KEYS].join(", ")}.`;
  const { id, method, params } = value;
  if (method === undefined)
    return "result" in value || "error" in value
      ? undefined
      : "A message needs a method, a result or an error.";
  if (typeof method !== "string") return "The method must be a string.";
  if ("result" in value || "error" in value) return "A message with a method has no result and no error.";
  // A lenient server might run it, and the gate would have passed it on unjudged.
  if (method !== "tools/call" && /^\s*tools\/call\s*$/iu.test(method))
    return 'Write the method as "tools/call".';
  if (id !== undefined && !isId(id)) return "The id must be a string or a number.";
  return params === undefined || isRecord(params) ? undefined : "The params must be an object.";
}
